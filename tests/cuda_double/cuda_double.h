// A strict stand-in for CUDA, cuBLAS, cuFFT, NVML and sysfs, behind the real CUDA backend.
//
// It refuses what the driver refuses, with the driver's code; rules_test.cc holds the two against
// each other. It also objects to some things that the driver lets pass but Heddle must never do,
// such as loading code during a capture. Both kinds are listed as violations. It performs copies
// and runs no kernels.
#ifndef TESTS_CUDA_DOUBLE_CUDA_DOUBLE_H
#define TESTS_CUDA_DOUBLE_CUDA_DOUBLE_H

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <set>
#include <string_view>

#include "tests/cuda_double/hardware.h"
#include "tests/cuda_double/history.h"
#include "tests/cuda_double/libraries.h"

extern "C" {
#include "engine/backend/cuda/table.h"
}

namespace test {

namespace fake {
struct State;
class System;
}  // namespace fake

// Heddle uses it for as long as it lives. There is one at a time, which any thread may call through
// the table; the other methods are for times when no call is running.
class CudaDouble {
 public:
  explicit CudaDouble(const Hardware &hardware);
  ~CudaDouble();

  const hd_cuda_table &table() const;
  History &history();
  Libraries &libraries();

  const std::vector<std::string> &violations() const;
  // The handles and memory that are still held, and the captures that are still open.
  std::vector<std::string> Leaks() const;
  // The name of each call from number `first` on, but for cudaGetLastError and cudaGetErrorString.
  std::vector<std::string> calls(size_t first = 0) const;
  size_t call_count() const;
  // By GPU: how many graphs have been instantiated there, and not destroyed.
  std::vector<int> CountGraphs() const;
  // Each GPU that was given access to another's memory, with that other.
  const std::set<std::pair<int, int>> &enabled_peers() const;
  // Each pinned allocation: the NUMA node of the GPU that was current, and its bytes.
  const std::vector<std::pair<int, size_t>> &pinned() const;

  // A larger copy is checked and ordered, but moves nothing, which spares the test's time and
  // memory. The limit starts at 16 MiB.
  void LimitCopies(size_t bytes);

  // One failure can be waiting at a time. A call that is made to fail has no effect and leaves any
  // capture valid, except that one that releases something, or ends a capture, still does.
  void FailCall(size_t index, cudaError_t code);  // An index in calls().
  void FailNext(const char *name, cudaError_t code);
  // Every call from now on fails, as after a kernel's illegal access.
  void Poison(cudaError_t code);
  // The op faults. Its GPU's streams and events say so; what others wait for it to do never ends.
  void FaultAt(OpId op, cudaError_t code);
  // After `skipped` more captured kernels and copies, the next succeeds and adds no node.
  void DropCapturedCall(size_t skipped);
  // As synchronising the device on another thread would.
  void InvalidateCaptures();
  // Says what each test of a condition finds, in the order of their launches. By default that is
  // random, but no loop has more than two rounds.
  void Decide(std::function<bool()> decide);
  // As a driver might, when it instantiates a conditional node.
  void RefuseEarlyLaunchesInBodies();
  // `hook` is given the name of each call before it is made, and may use the double.
  void BeforeEachCall(std::function<void(std::string_view)> hook);

 private:
  std::unique_ptr<fake::State> state_;
  std::unique_ptr<fake::System> system_;
};

}  // namespace test

#endif
