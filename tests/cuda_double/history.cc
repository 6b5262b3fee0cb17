#include "tests/cuda_double/history.h"

#include <algorithm>
#include <cstdlib>
#include <deque>

namespace test {
namespace {

// The ops that the latest op must come after, each once.
struct Rivals {
  std::vector<OpId> ops;
  std::vector<OpId> listed_for;  // By op.

  void Add(OpId id, OpId rival) {
    if (rival != id && listed_for[rival] != id) ops.push_back(rival);
    listed_for[rival] = id;
  }
};

// Who last used each stretch of memory. One touch may cover thousands of stretches, and tests are
// not optimised, so the inner loops use plain arrays and the C library.
class Shadow {
 public:
  // `cuts` has both ends of every touch that will be applied.
  explicit Shadow(std::vector<uintptr_t> cuts) : cuts_(std::move(cuts)) {
    if (!cuts_.empty()) qsort(cuts_.data(), cuts_.size(), sizeof(uintptr_t), Compare);
    cuts_.resize(std::unique(cuts_.data(), cuts_.data() + cuts_.size()) - cuts_.data());
    users_.resize(cuts_.size());
  }

  // Notes the touch, and adds the ops that it must come after to `rivals`.
  void Apply(OpId id, const Touch &touch, Rivals &rivals) {
    for (const User **at = Find(touch.first), **end = Find(touch.end); at != end; at++) {
      // Neighbouring stretches mostly have the same list of users, and then get the same one.
      if (!latest_ || latest_->op != id || latest_->writes != touch.writes ||
          latest_->earlier != *at)
        latest_ = Follow({id, touch.writes, *at}, rivals);
      *at = latest_;
    }
  }

 private:
  // The latest user of a stretch, at the head of a list of those before it.
  struct User {
    OpId op;
    bool writes;
    const User *earlier;
  };

  static int Compare(const void *a, const void *b) {
    uintptr_t x = *static_cast<const uintptr_t *>(a), y = *static_cast<const uintptr_t *>(b);
    return (x > y) - (x < y);
  }

  // For the stretch that starts at the cut.
  const User **Find(uintptr_t cut) {
    const void *found = bsearch(&cut, cuts_.data(), cuts_.size(), sizeof cut, Compare);
    return users_.data() + (static_cast<const uintptr_t *>(found) - cuts_.data());
  }

  // A user comes after the latest writer; and a writer also after the readers since then.
  const User *Follow(User user, Rivals &rivals) {
    for (const User *other = user.earlier; other; other = other->earlier) {
      if (user.writes || other->writes) rivals.Add(user.op, other->op);
      if (other->writes) break;
    }
    return &all_users_.emplace_back(user);
  }

  std::vector<uintptr_t> cuts_;
  std::vector<const User *> users_;  // By stretch.
  std::deque<User> all_users_;
  const User *latest_ = nullptr;
};

}  // namespace

OpId History::Add(Op op, const std::vector<OpId> &preds) {
  Entry entry{std::move(op), {}};
  for (OpId pred : preds)
    if (pred != kNoOp) entry.preds.push_back(pred);
  entries_.push_back(std::move(entry));
  return size() - 1;
}

void History::Finish(OpId id) {
  std::vector<OpId> due, stack;
  if (id != kNoOp) stack.push_back(id);
  while (!stack.empty()) {
    OpId next = stack.back();
    stack.pop_back();
    if (IsFinished(next)) continue;
    entries_[next].finished_before = size();
    if (entries_[next].op.effect) due.push_back(next);
    for (OpId pred : entries_[next].preds) stack.push_back(pred);
  }
  std::sort(due.begin(), due.end());
  for (OpId next : due) {
    entries_[next].op.effect();
    entries_[next].op.effect = nullptr;
  }
}

void History::Hold(OpId id) {
  held_ = id;
  for (OpId other = 0; other < size(); other++)
    if (!IsHeld(other)) Finish(other);
}

bool History::IsHeld(OpId id) {
  return id != kNoOp && held_ != kNoOp && !IsFinished(held_) &&
         (id == held_ || HappensBefore(held_, id));
}

std::vector<OpId> History::Select(Op::Kind kind, OpId first) const {
  std::vector<OpId> found;
  for (OpId id = first; id < size(); id++)
    if (entries_[id].op.kind == kind) found.push_back(id);
  return found;
}

void History::ExtendAncestors() {
  OpId id = ancestors_.size();
  uint64_t *bits = ancestors_.emplace_back(id / 64 + 1).data();
  for (OpId pred : entries_[id].preds) {
    const uint64_t *inherited = ancestors_[pred].data();
    for (size_t word = 0; word <= pred / 64; word++) bits[word] |= inherited[word];
    bits[pred / 64] |= uint64_t{1} << pred % 64;
  }
}

bool History::HappensBefore(OpId a, OpId b) {
  if (a >= b) return false;
  if (entries_[a].finished_before <= b) return true;
  while (ancestors_.size() <= b) ExtendAncestors();
  return ancestors_[b][a / 64] >> a % 64 & 1;
}

std::string History::Describe(OpId id) const {
  const Op &op = entries_[id].op;
  return (op.kind == Op::kCopy ? "copy" : op.symbol) + " (op " + std::to_string(id) + ", GPU " +
         std::to_string(op.gpu) + ")";
}

std::vector<std::string> History::Races() {
  std::vector<uintptr_t> cuts;
  for (const Entry &entry : entries_) {
    for (const Touch &touch : entry.op.touches) {
      cuts.push_back(touch.first);
      cuts.push_back(touch.end);
    }
  }
  Shadow shadow(std::move(cuts));
  Rivals rivals = {{}, std::vector<OpId>(size(), kNoOp)};
  std::vector<std::string> races;
  for (OpId id = 0; id < size(); id++) {
    rivals.ops.clear();
    for (const Touch &touch : entries_[id].op.touches) shadow.Apply(id, touch, rivals);
    for (OpId rival : rivals.ops)
      if (!HappensBefore(rival, id))
        races.push_back(Describe(rival) + " races with " + Describe(id));
  }
  return races;
}

}  // namespace test
