// What the double checks that one real GPU cannot show, or that the driver lets pass.
#include <random>

#include "tests/cuda_double/rig.h"

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Strictness : public Rig {
 protected:
  void ExpectViolation(const char *words) {
    EXPECT_THAT(fake->violations(), ElementsAre(HasSubstr(words)));
  }

  // Sends `sent` to `seen` by a copy from one GPU's memory to the other's.
  void SendAcross() {
    cudaStream_t stream = Use(0).stream;
    void *stops[] = {sent, devices[0].memory, devices[1].memory, seen};
    for (int i = 0; i < 3; i++)
      EXPECT_OK(
          cuda->cudaMemcpyAsync(stops[i + 1], stops[i], sizeof(int), cudaMemcpyDefault, stream));
    Finish(0);
  }
};

TEST_F(Strictness, WorkGoesOnAStreamOfTheCurrentContext) {
  OpenDouble(Hardware(2));
  EXPECT_OK(
      cuda->cudaMemcpyAsync(devices[1].memory, sent, 4, cudaMemcpyDefault, devices[1].stream));
  ExpectViolation("not the current context's");
}

TEST_F(Strictness, AKernelIsLoadedInEachContextBeforeItsLaunch) {
  OpenDouble(Hardware(2));
  cudaKernel_t kernel = GetKernel();
  Load(kernel);
  EXPECT_OK(LaunchKernel(kernel, nullptr, Use(0).stream));
  EXPECT_OK(LaunchKernel(kernel, nullptr, Use(1).stream));
  ExpectViolation("not loaded");
}

TEST_F(Strictness, NoCodeIsLoadedDuringACapture) {
  OpenDouble(Hardware(2));
  Capture(0, [&] { GetKernel(); });
  ExpectViolation("cudaLibraryLoadData: this thread is capturing");
}

TEST_F(Strictness, AKernelNeedsPeerAccessToAnotherGpusMemory) {
  OpenDouble(Hardware::Switched(2));
  cudaKernel_t kernel = GetKernel();
  Load(kernel);
  EXPECT_OK(LaunchKernel(kernel, devices[1].memory + 100, devices[0].stream));
  EXPECT_OK(cuda->cudaDeviceEnablePeerAccess(1, 0));
  EXPECT_OK(LaunchKernel(kernel, devices[1].memory + 100, devices[0].stream));
  ExpectViolation("without peer access");
}

TEST_F(Strictness, PeerAccessIsEnabledOnceAndOnlyWherePossible) {
  OpenDouble(Hardware::CubeMesh());
  EXPECT_OK(cuda->cudaDeviceEnablePeerAccess(4, 0));
  EXPECT_CODE(cuda->cudaDeviceEnablePeerAccess(4, 0), cudaErrorPeerAccessAlreadyEnabled);
  EXPECT_CODE(cuda->cudaDeviceEnablePeerAccess(5, 0), cudaErrorPeerAccessUnsupported);
  ExpectViolation("cannot be peers");
}

TEST_F(Strictness, AGpuHasEightPeersWithoutASwitch) {
  OpenDouble(Hardware::OneRoot(16));
  for (int peer = 2; peer < 10; peer++) EXPECT_OK(cuda->cudaDeviceEnablePeerAccess(peer, 0));
  EXPECT_CODE(cuda->cudaDeviceEnablePeerAccess(10, 0), cudaErrorTooManyPeers);
  Use(1);
  EXPECT_CODE(cuda->cudaDeviceEnablePeerAccess(0, 0), cudaErrorTooManyPeers);
}

TEST_F(Strictness, ASwitchLiftsTheLimitOnPeers) {
  OpenDouble(Hardware::Switched(16));
  for (int peer = 1; peer < 16; peer++) EXPECT_OK(cuda->cudaDeviceEnablePeerAccess(peer, 0));
}

TEST_F(Strictness, ABrokenPairLosesDataOncePeerAccessIsOn) {
  Hardware hardware = Hardware::OneRoot(2);
  hardware.pair(0, 1).loses_data = true;
  OpenDouble(hardware);
  SendAcross();
  EXPECT_EQ(*seen, kMessage);
  EXPECT_OK(cuda->cudaDeviceEnablePeerAccess(1, 0));
  *sent = 7;
  SendAcross();
  EXPECT_EQ(*seen, kMessage);
}

TEST_F(Strictness, AMissingWaitGivesStaleDataAndARace) {
  OpenDouble(Hardware(2));
  Pass(0, sent, mailbox);
  Pass(1, mailbox, seen);
  Finish(1);
  EXPECT_EQ(*seen, 0);
  EXPECT_THAT(fake->history().Races(), ElementsAre(HasSubstr("GPU 0) races with copy")));
}

TEST_F(Strictness, EventsAndTheHostsWaitsOrderWork) {
  OpenDouble(Hardware(2));
  Pass(0, sent, mailbox);
  EXPECT_OK(Record(0));
  EXPECT_OK(Wait(1, 0));
  Pass(1, mailbox, seen);
  Finish(1);
  Pass(0, sent, mailbox);
  EXPECT_THAT(fake->history().Races(), IsEmpty());
}

TEST_F(Strictness, BranchesOfAGraphAreUnordered) {
  OpenDouble(Hardware(2));
  Launch(0, Capture(0, [&] {
           EXPECT_OK(Touch(0));
           EXPECT_OK(SetDependencies(0, {}));
           EXPECT_OK(Touch(0));
         }));
  EXPECT_EQ(fake->history().Races().size(), 1);
}

TEST(Races, AreFoundWhereverAComparisonOfAllPairsFindsOne) {
  std::mt19937 random;
  int racy_count = 0;
  for (int trial = 0; trial < 500; trial++) {
    History history;
    bool has_race = false;
    for (OpId id = 0; id < 5; id++) {
      Op op;
      for (int i = 0; i < 2; i++) {
        uintptr_t first = random() % 12;
        op.touches.push_back({first, first + 1 + random() % 6, random() % 3 == 0});
      }
      history.Add(op, {id ? id - 1 - random() % std::min<OpId>(id, 2) : kNoOp});
      for (OpId earlier = 0; earlier < id; earlier++)
        for (const Touch &a : history[earlier].touches)
          for (const Touch &b : op.touches)
            has_race |= a.first < b.end && b.first < a.end && (a.writes || b.writes) &&
                        !history.HappensBefore(earlier, id);
    }
    ASSERT_EQ(history.Races().empty(), !has_race) << "trial " << trial;
    racy_count += has_race;
  }
  EXPECT_THAT(racy_count, testing::AllOf(testing::Gt(50), testing::Lt(450)));
}

TEST_F(Strictness, MemoryIsCountedAndCannotBeUsedOnceFreed) {
  OpenDouble(Hardware(2));
  size_t held = fake->Leaks().size(), bytes = size_t{50} << 30;
  void *first = nullptr, *second = nullptr;
  EXPECT_OK(cuda->cudaMalloc(&first, bytes));
  EXPECT_CODE(cuda->cudaMalloc(&second, bytes), cudaErrorMemoryAllocation);
  EXPECT_EQ(fake->Leaks().size(), held + 1);
  cudaGraphExec_t exec = Capture(0, [&] {
    EXPECT_OK(cuda->cudaMemcpyAsync(first, sent, 4, cudaMemcpyDefault, devices[0].stream));
  });
  EXPECT_OK(cuda->cudaFree(first));
  EXPECT_CODE(cuda->cudaGraphLaunch(exec, devices[0].stream), cudaErrorInvalidValue);
  ExpectViolation("released");
}

TEST_F(Strictness, AChosenCallFailsOnceWithNoEffect) {
  OpenDouble(Hardware(2));
  fake->FailNext("cudaMemcpyAsync", cudaErrorUnknown);
  EXPECT_CODE(Touch(0), cudaErrorUnknown);
  EXPECT_EQ(fake->history().size(), 0);
  fake->FailCall(fake->call_count(), cudaErrorNotReady);
  EXPECT_CODE(cuda->cudaStreamQuery(devices[0].stream), cudaErrorNotReady);
  EXPECT_OK(Touch(0));
  EXPECT_THAT(fake->violations(), IsEmpty());
}

class Body : public Strictness {
 protected:
  void SetUp() override { OpenDouble(Hardware(2)); }

  void ExpectRefusal(int device, const std::function<void()> &work, const char *words) {
    CaptureBody(device, work);
    EXPECT_CODE(Instantiate(&exec), cudaErrorInvalidValue);
    ExpectViolation(words);
  }

  cudaGraphExec_t exec = nullptr;
};

TEST_F(Body, HoldsNoEventNode) {
  ExpectRefusal(
      0, [&] { EXPECT_OK(Record(0, cudaEventRecordExternal)); }, "event node");
}

TEST_F(Body, HoldsNoWorkOfAnotherContext) {
  ExpectRefusal(
      1, [&] { EXPECT_OK(Touch(1)); }, "another context");
}

TEST_F(Body, CopiesNoManagedMemory) {
  void *managed = nullptr;
  EXPECT_OK(cuda->cudaMallocManaged(&managed, sizeof(int), cudaMemAttachGlobal));
  AtEnd([=] { cuda->cudaFree(managed); });
  ExpectRefusal(
      0, [&] { Pass(0, sent, static_cast<int *>(managed)); }, "managed");
}

TEST_F(Body, CopiesNoMemoryThatItsGpuCannotReach) {
  ExpectRefusal(
      0, [&] { Pass(0, sent, reinterpret_cast<int *>(devices[1].memory)); }, "cannot reach");
}

TEST_F(Body, FollowsTheKernelThatSetsItsCondition) {
  CaptureBody(0, [&] { EXPECT_OK(Touch(0)); });
  EXPECT_OK(Instantiate(&exec));
  Launch(0, exec);
  ExpectViolation("sets its condition");
}

TEST_F(Strictness, ADroppedCallSucceedsAndAddsNoNode) {
  OpenDouble(Hardware(2));
  fake->DropCapturedCall(1);
  Capture(0, [&] {
    for (int i = 0; i < 3; i++) EXPECT_OK(Touch(0));
  });
  EXPECT_EQ(CountNodes(), 2);
}

}  // namespace
}  // namespace test
