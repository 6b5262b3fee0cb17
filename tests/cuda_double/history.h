// All the work that was launched on the double, and what CUDA promises about its order.
//
// Work runs as late as CUDA allows: only when the host waits for it, or for something that it is
// ordered before. So a missing wait gives stale data every time.
#ifndef TESTS_CUDA_DOUBLE_HISTORY_H
#define TESTS_CUDA_DOUBLE_HISTORY_H

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace test {

// An index in the order of launches.
using OpId = size_t;
constexpr OpId kNoOp = SIZE_MAX;
constexpr int kHost = -1;

struct Touch {
  uintptr_t first, end;
  bool writes;
};

struct Op {
  enum Kind { kMarker, kCopy, kKernel };

  Kind kind = kMarker;
  int gpu = 0;                           // Of its stream.
  int from_gpu = kHost, to_gpu = kHost;  // Whose memory a copy reads and writes.
  std::string symbol;                    // Of a kernel...
  std::vector<uint64_t> arguments;       // ...and up to 8 bytes of each argument.
  bool holds = false;                    // What a test found.
  // The double knows these for copies. A test may add them for kernels.
  std::vector<Touch> touches;
  std::function<void()> effect;
};

class History {
 public:
  // `preds` may hold kNoOp.
  OpId Add(Op op, const std::vector<OpId> &preds);
  // The host waits for `id`, which may be kNoOp.
  void Finish(OpId id);

  // As if the op never ended, until the host blocks for it or polls for long: all that is not
  // ordered after it finishes now, and queries for the rest find it not ready.
  void Hold(OpId id);
  bool IsHeld(OpId id);

  size_t size() const { return entries_.size(); }
  Op &operator[](OpId id) { return entries_[id].op; }
  bool IsFinished(OpId id) const { return entries_[id].finished_before != kNoOp; }
  std::vector<OpId> Select(Op::Kind kind, OpId first = 0) const;

  // Whether `a` must end before `b` starts.
  bool HappensBefore(OpId a, OpId b);
  // Describes the ops that touch the same bytes, one of them writing, in no promised order.
  std::vector<std::string> Races();

 private:
  struct Entry {
    Op op;
    std::vector<OpId> preds;
    OpId finished_before = kNoOp;  // The first op to be launched after the host saw it end.
  };

  void ExtendAncestors();
  std::string Describe(OpId id) const;

  OpId held_ = kNoOp;
  std::vector<Entry> entries_;
  std::vector<std::vector<uint64_t>> ancestors_;  // Bit sets, made when first asked for.
};

}  // namespace test

#endif
