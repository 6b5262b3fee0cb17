// The interpreter behind the C API. The kernels are PTX, so these need no toolkit.
#include <sched.h>

#include <numeric>

#include "tests/support/heap.h"
#include "tests/support/session.h"

namespace test {
namespace {

// `body` has the thread's index in the grid in `i`, and the address of `u` in `u`.
std::string Graph(const std::string &body, const std::string &launch) {
  WriteFile("k.ptx", R"(.version 8.0 .target sm_90 .address_size 64
.visible .entry k(.param .u64 p) {
.reg .b32 i, a, b; .reg .b64 u, at; .reg .pred q;
ld.param.u64 u, [p]; mov.u32 i, %ctaid.x; mov.u32 a, %ntid.x; mov.u32 b, %tid.x; mad.lo.u32 i, i, a, b;
)" + body + "}");
  return "heddle: 1\nstate: {u: 'u32[1 << 18]'}\nkernels: {k: {file: k.ptx, args: [inout u32 u]}}\n"
         "nodes: [{kernel: k, args: [u], " +
         launch + "}]";
}

constexpr char kAddIndex[] =
    "mad.wide.u32 at, i, 4, u; ld.global.u32 a, [at]; add.u32 a, a, i; st.global.u32 [at], a;";
constexpr char kEndless[] = "again: bra again;";

TEST(Interpreter, SharesALargeLaunchAndLosesNoAtomic) {
  Session session(Graph("red.global.add.u32 [u], 1; and.b32 a, i, 7; mad.wide.u32 at, a, 4, u; "
                        "atom.global.max.u32 b, [at+4], i;",
                        "threads: 1 << 17"),
                  "cpu:2");
  session.Launch();
  session.Replay();
  std::vector<uint32_t> u = session.Read<uint32_t>("u");
  EXPECT_EQ(u[0], 2U << 17);
  for (uint32_t k = 0; k < 8; k++) EXPECT_EQ(u[1 + k], (1U << 17) - 8 + k);
}

// Block 0 never reads again what could make it yield, so only another host thread can run block 1.
TEST(Interpreter, RunsBlocksOnSeveralThreads) {
  cpu_set_t cores;
  ASSERT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
  if (CPU_COUNT(&cores) < 2) GTEST_SKIP() << "one core";
  Session session(Graph(
      "setp.ne.u32 q, i, 0; @q red.global.add.u32 [u], 1; @q exit;"
      "again: atom.global.add.u32 a, [u], 2; and.b32 a, a, 1; setp.eq.u32 q, a, 0; @q bra again;",
      "grid: 2, block: 1"));
  session.Replay();
  EXPECT_EQ(session.Read<uint32_t>("u")[0] % 2, 1U);
}

TEST(Interpreter, AllocatesOnlyInTheFirstReplay) {
  Session session(Graph(kAddIndex, "grid: 1, block: 256"));
  session.Replay();
  size_t before = AllocationCount();
  for (int replay = 0; replay < 9; replay++) session.Replay();
  EXPECT_EQ(AllocationCount(), before);
  EXPECT_EQ(session.Read<uint32_t>("u")[255], 2550U);
}

TEST(Interpreter, FollowsTheCallersMemory) {
  Config config;
  config.buffer_flags = {{"u", HEDDLE_BUFFER_IN_PLACE}};
  Session session(Graph(kAddIndex, "threads: 1 << 18"), config);
  for (uint32_t first : {5, 77}) {
    Handle<heddle_memory> memory = TakeMemory("cpu:1", HEDDLE_MEMORY_DEVICE, 4 << 18);
    auto *u = static_cast<uint32_t *>(heddle_memory_data(memory.get()));
    std::iota(u, u + (1 << 18), first);
    session.Bind("u", u);
    session.Replay();
    for (uint32_t i = 0; i < 1 << 18; i++) ASSERT_EQ(u[i], first + 2 * i);
  }
}

TEST(Interpreter, StopsAnEndlessKernelWhenItsExecIsDestroyedAfterATimeOut) {
  for (const char *body : {kEndless, "again: ld.volatile.global.u32 a, [u]; bra again;"}) {
    Session session(Graph(body, "grid: 9, block: 64"));
    session.Launch();
    EXPECT_EQ(heddle_wait(session.exec(), session.Launch(), 2000000, nullptr), HEDDLE_TIMEOUT);
    EXPECT_THAT(session.Pending(), testing::HasSubstr("replay 1 of 2 has not finished"));
    session.DestroyExec();
  }
}

TEST(Interpreter, GivesTheFaultOfTheLowestBlock) {
  for (int round = 0; round < 5; round++) {
    Session session(Graph(std::string("ld.global.u32 b, [u]; add.u32 i, i, b;") + kAddIndex,
                          "threads: 1 << 19"));
    EXPECT_THAT(
        FailureOf([&] { session.Replay(); }).what(),
        testing::HasSubstr("thread 0 of block 1024 reads element 262144 of 'u', which has 262144"));
  }
}

}  // namespace
}  // namespace test
