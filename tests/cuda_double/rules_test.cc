// Each case runs on the double and on the real driver, and expects the same of both.
#include <thread>

#include "tests/cuda_double/rig.h"

namespace test {
namespace {

class Rules : public Rig, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { GetParam() ? OpenDriver() : OpenDouble(Hardware::Switched(2)); }

  void ExpectInvalidated() {
    EXPECT_EQ(Status(0), cudaStreamCaptureStatusInvalidated);
    EXPECT_CODE(Touch(0), cudaErrorStreamCaptureInvalidated);
    EXPECT_CODE(End(0), cudaErrorStreamCaptureInvalidated);
    EXPECT_EQ(Status(0), cudaStreamCaptureStatusNone);
  }

  // Begins a capture on device 0 that device 1 joins.
  void Fork() {
    EXPECT_OK(Begin(0));
    EXPECT_OK(Touch(0));
    EXPECT_OK(Record(0));
    EXPECT_OK(Wait(1, 0));
  }

  cudaGraphExec_t CaptureSender() {
    return Capture(0, [&] {
      Dawdle(0);
      Pass(0, sent, mailbox);
      EXPECT_OK(Record(0, cudaEventRecordExternal));
    });
  }

  cudaGraphExec_t CaptureReceiver() {
    return Capture(1, [&] {
      EXPECT_OK(Wait(1, 0, cudaEventWaitExternal));
      Pass(1, mailbox, seen);
    });
  }
};

INSTANTIATE_TEST_SUITE_P(On, Rules, testing::Bool(),
                         [](const auto &test) { return test.param ? "Driver" : "CpuDouble"; });

// Ownership.

TEST_P(Rules, AnEventIsRecordedOnlyOnAStreamOfItsContext) {
  for (int current = 0; current < 2; current++) {
    Use(current);
    EXPECT_CODE(cuda->cudaEventRecordWithFlags(devices[0].event, devices[1].stream, 0),
                cudaErrorInvalidResourceHandle);
    EXPECT_OK(cuda->cudaEventRecordWithFlags(devices[1].event, devices[1].stream, 0));
  }
}

TEST_P(Rules, AnyDeviceMayWaitForAnEvent) {
  EXPECT_OK(Record(0));
  EXPECT_OK(Wait(1, 0));
  EXPECT_OK(cuda->cudaEventSynchronize(devices[0].event));
  EXPECT_OK(cuda->cudaEventQuery(devices[0].event));
}

TEST_P(Rules, ALibrarysKernelRunsInEveryContext) {
  cudaKernel_t kernel = GetKernel();
  for (int d = 0; d < 2; d++) {
    Device &device = Use(d);
    Load(kernel);
    EXPECT_OK(LaunchKernel(kernel, device.memory, device.stream));
  }
}

TEST_P(Rules, AnErrorIsKeptUntilItIsAskedFor) {
  void *memory = nullptr;
  EXPECT_CODE(cuda->cudaMalloc(&memory, size_t{1} << 42), cudaErrorMemoryAllocation);
  EXPECT_OK(Touch(0));
  EXPECT_CODE(cuda->cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_OK(cuda->cudaGetLastError());
}

TEST_P(Rules, ACopyStaysWithinItsAllocationAndItsPitch) {
  Device &device = Use(0);
  EXPECT_CODE(cuda->cudaMemcpyAsync(device.memory, ballast, 2 * kBallastBytes, cudaMemcpyDefault,
                                    device.stream),
              cudaErrorInvalidValue);
  EXPECT_CODE(cuda->cudaMemcpy2DAsync(device.memory, 8, ballast, 16, 16, 2, cudaMemcpyDefault,
                                      device.stream),
              cudaErrorInvalidPitchValue);
}

// Event binding.

TEST_P(Rules, AMemsetReachesPinnedMemoryInItsTurn) {
  Dawdle(0);
  Pass(0, sent, mailbox);
  EXPECT_OK(
      cuda->cuMemsetD32Async(reinterpret_cast<CUdeviceptr>(mailbox), 7, 1, devices[0].stream));
  Finish(0);
  EXPECT_EQ(*mailbox, 7);
}

TEST_P(Rules, AWaitFollowsTheRecordBeforeIt) {
  Dawdle(0);
  Pass(0, sent, mailbox);
  EXPECT_OK(Record(0));
  EXPECT_OK(Wait(1, 0));
  Pass(1, mailbox, seen);
  Finish(1);
  EXPECT_EQ(*seen, kMessage);
}

TEST_P(Rules, ALaterRecordDoesNotMoveAWait) {
  Dawdle(0);
  Pass(0, sent, mailbox);
  EXPECT_OK(Record(0));
  EXPECT_OK(Wait(1, 0));
  EXPECT_OK(cuda->cudaEventRecordWithFlags(devices[0].event, Use(0).spare_stream, 0));
  Pass(1, mailbox, seen);
  Finish(1);
  EXPECT_EQ(*seen, kMessage);
}

TEST_P(Rules, AWaitWithNoRecordBeforeItDoesNotWait) {
  EXPECT_OK(Wait(1, 0));
  Pass(1, sent, seen);
  Finish(1);
  EXPECT_EQ(*seen, kMessage);
}

TEST_P(Rules, AWaitNodeFollowsTheRecordNodeLaunchedBeforeIt) {
  cudaGraphExec_t receiver = CaptureReceiver(), sender = CaptureSender();
  for (int round = 1; round <= 3; round++) {
    *sent = round;
    Launch(0, sender);
    Launch(1, receiver);
    Finish(1);
    EXPECT_EQ(*seen, round);
  }
}

// This is why one graph for each device is not enough.
TEST_P(Rules, AWaitNodeIgnoresARecordNodeLaunchedAfterIt) {
  cudaGraphExec_t sender = CaptureSender(), receiver = CaptureReceiver();
  for (int round = 1; round <= 3; round++) {
    *sent = round;
    Launch(1, receiver);
    Launch(0, sender);
    Finish(1);
    Finish(0);
    EXPECT_EQ(*seen, round - 1);
  }
}

// Capture.

TEST_P(Rules, CapturedWorkRunsOnlyWhenItsGraphIsLaunched) {
  cudaGraphExec_t exec = Capture(0, [&] { Pass(0, sent, seen); });
  EXPECT_EQ(CountNodes(), 2);
  Finish(0);
  EXPECT_EQ(*seen, 0);
  Launch(0, exec);
  Finish(0);
  EXPECT_EQ(*seen, kMessage);
}

TEST_P(Rules, ACaptureBeginsOnceAndEndsOnce) {
  EXPECT_CODE(End(0), cudaErrorIllegalState);
  EXPECT_OK(Begin(0));
  EXPECT_CODE(Begin(0), cudaErrorIllegalState);
}

TEST_P(Rules, AllocatingInvalidatesACapture) {
  void *memory = nullptr;
  EXPECT_OK(Begin(0));
  EXPECT_CODE(cuda->cudaMalloc(&memory, 256), cudaErrorStreamCaptureUnsupported);
  ExpectInvalidated();
}

TEST_P(Rules, PinningInvalidatesACapture) {
  void *memory = nullptr;
  EXPECT_OK(Begin(0));
  EXPECT_CODE(cuda->cudaHostAlloc(&memory, 256, 0), cudaErrorStreamCaptureUnsupported);
  ExpectInvalidated();
}

TEST_P(Rules, SynchronisingItsStreamInvalidatesACapture) {
  EXPECT_OK(Begin(0));
  EXPECT_CODE(cuda->cudaStreamSynchronize(devices[0].stream), cudaErrorStreamCaptureUnsupported);
  ExpectInvalidated();
}

TEST_P(Rules, SynchronisingAnotherStreamInvalidatesACapture) {
  EXPECT_OK(Begin(0));
  EXPECT_CODE(cuda->cudaStreamSynchronize(devices[0].spare_stream),
              cudaErrorStreamCaptureUnsupported);
  ExpectInvalidated();
}

TEST_P(Rules, AnotherThreadMayAllocateAndSynchroniseDuringACapture) {
  EXPECT_OK(Begin(0));
  std::thread([&] {
    void *memory = nullptr;
    EXPECT_OK(cuda->cudaStreamSynchronize(Use(0).spare_stream));
    EXPECT_OK(cuda->cudaMalloc(&memory, 256));
    AtEnd([this, memory] { EXPECT_OK(cuda->cudaFree(memory)); });
  }).join();
  EXPECT_OK(Touch(0));
  EXPECT_OK(End(0));
}

TEST_P(Rules, ACopyThatIsRefusedLeavesTheCaptureValidWithoutIt) {
  EXPECT_OK(Begin(0));
  EXPECT_CODE(cuda->cudaMemcpy2DAsync(devices[0].memory, 8, ballast, 16, 16, 2, cudaMemcpyDefault,
                                      devices[0].stream),
              cudaErrorInvalidPitchValue);
  EXPECT_OK(Touch(0));
  EXPECT_OK(End(0));
  EXPECT_EQ(CountNodes(), 1);
}

TEST_P(Rules, DependenciesCanBeSetAndNodesLeftOutNeedNoJoin) {
  EXPECT_OK(Begin(0));
  EXPECT_THAT(Dependencies(0), testing::IsEmpty());
  std::vector<cudaGraphNode_t> roots;
  for (int i = 0; i < 3; i++) {
    EXPECT_OK(SetDependencies(0, {}));
    EXPECT_OK(Touch(0));
    ASSERT_EQ(Dependencies(0).size(), 1);
    roots.push_back(Dependencies(0)[0]);
  }
  cudaGraphNode_t join = nullptr;
  EXPECT_OK(cuda->cudaGraphAddEmptyNode(&join, graph, &roots[1], 2));
  EXPECT_OK(SetDependencies(0, {join}));
  EXPECT_THAT(Dependencies(0), testing::ElementsAre(join));
  EXPECT_OK(End(0));
  EXPECT_EQ(CountNodes(), 4);
}

TEST_P(Rules, OnlyExternalRecordsAndWaitsAreNodes) {
  EXPECT_OK(Begin(0));
  EXPECT_OK(Wait(0, 1, cudaEventWaitExternal));
  EXPECT_OK(Record(0, cudaEventRecordExternal));
  EXPECT_OK(Record(0));
  EXPECT_OK(Wait(0, 0));
  EXPECT_OK(End(0));
  EXPECT_EQ(CountNodes(), 2);
}

TEST_P(Rules, ARecordIsExternalOnlyInACapture) {
  EXPECT_CODE(Record(0, cudaEventRecordExternal), cudaErrorIllegalState);
}

TEST_P(Rules, ACaptureCannotWaitForWorkOutsideIt) {
  EXPECT_OK(Touch(1));
  EXPECT_OK(Record(1));
  EXPECT_OK(Begin(0));
  EXPECT_CODE(Wait(0, 1), cudaErrorStreamCaptureIsolation);
  ExpectInvalidated();
}

TEST_P(Rules, TheHostCannotAskAboutACapturedEvent) {
  EXPECT_OK(Begin(0));
  EXPECT_OK(Touch(0));
  EXPECT_OK(Record(0));
  EXPECT_CODE(cuda->cudaEventQuery(devices[0].event), cudaErrorCapturedEvent);
  ExpectInvalidated();
}

TEST_P(Rules, OneCaptureSpansDevicesThroughEvents) {
  cudaGraphExec_t exec = Capture(0, [&] {
    Pass(0, sent, mailbox);
    EXPECT_OK(Record(0));
    EXPECT_OK(Wait(1, 0));
    EXPECT_EQ(Status(1), cudaStreamCaptureStatusActive);
    Pass(1, mailbox, seen);
    EXPECT_OK(Record(1));
    EXPECT_OK(Wait(0, 1));
  });
  EXPECT_EQ(Status(1), cudaStreamCaptureStatusNone);
  EXPECT_EQ(CountNodes(), 4);
  Launch(0, exec);
  Finish(0);
  EXPECT_EQ(*seen, kMessage);
}

TEST_P(Rules, AForkWithWorkMustBeJoined) {
  Fork();
  EXPECT_OK(Touch(1));
  EXPECT_CODE(End(0), cudaErrorStreamCaptureUnjoined);
  EXPECT_EQ(Status(0), cudaStreamCaptureStatusNone);
  EXPECT_EQ(Status(1), cudaStreamCaptureStatusNone);
}

TEST_P(Rules, ACaptureEndsOnTheStreamThatBeganIt) {
  Fork();
  EXPECT_CODE(End(1), cudaErrorStreamCaptureUnmatched);
}

TEST_P(Rules, TwoCapturesCannotMerge) {
  for (int d = 0; d < 2; d++) {
    EXPECT_OK(Begin(d));
    EXPECT_OK(Touch(d));
  }
  EXPECT_OK(Record(0));
  EXPECT_CODE(Wait(1, 0), cudaErrorStreamCaptureMerge);
}

TEST_P(Rules, AGraphWithAConditionalNodeHasOneInstance) {
  cudaGraphExec_t exec;
  CaptureBody(0, [&] { EXPECT_OK(Touch(0)); });
  EXPECT_OK(Instantiate(&exec));
  EXPECT_NE(Instantiate(&exec), cudaSuccess);
}

// The capture is begun on a thread of its own, which the driver may still count as capturing.
TEST_P(Rules, ACaptureEndsOnTheThreadThatBeganIt) {
  std::thread([&] {
    EXPECT_OK(Begin(0));
    std::thread([&] { EXPECT_CODE(End(0), cudaErrorStreamCaptureWrongThread); }).join();
    (void)End(0);
  }).join();
}

}  // namespace
}  // namespace test
