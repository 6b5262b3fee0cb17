// What belongs to the program that embeds Heddle: its floating-point modes and its forks.
#include <fenv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfloat>
#include <cmath>

#include "tests/support/session.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace test {
namespace {

// The param and `init` are computed on the caller's thread, and the map on a device's.
const char kGraph[] = R"(heddle: 1
params: {third: 1.0 / 3}
inputs:
  x: f32[2]
  c: {type: f32, init: third}
outputs: {y: "f32[3]"}
nodes: [map: "y[:2] = x / 3", map: "y[2] = c"]
)";

std::vector<float> Compute() {
  Session session(kGraph, "cpu:2");
  session.Write<float>("x", {1, 0x3p-140F});
  session.Replay();
  return session.Read<float>("y");
}

const std::vector<float> kRight = {0x1.555556p-2F, 0x1p-140F, 0x1.555556p-2F};

class Modes : public testing::Test {
  void TearDown() override { fesetenv(FE_DFL_ENV); }
};

TEST_F(Modes, OfRoundingChangeNoResultAndAreKept) {
  for (int mode : {FE_TONEAREST, FE_DOWNWARD, FE_TOWARDZERO, FE_UPWARD}) {
    fesetround(mode);
    EXPECT_EQ(Compute(), kRight);
    EXPECT_EQ(fegetround(), mode);
  }
}

TEST_F(Modes, ThatFlushToZeroChangeNoResultAndAreKept) {
#ifdef __SSE__
  constexpr unsigned kFlushBoth = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushBoth);
  std::vector<float> result = Compute();
  EXPECT_EQ(_mm_getcsr() & kFlushBoth, kFlushBoth);
  fesetenv(FE_DFL_ENV);
  EXPECT_EQ(result, kRight);
#else
  GTEST_SKIP() << "not x86";
#endif
}

TEST_F(Modes, ThatTrapStopNothing) {
  feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
  Session session(
      "heddle: 1\ninputs: {x: {type: f32, init: 0}}\noutputs: {y: f32}\nnodes: [map: y = 1 / x]");
  session.Replay();
  EXPECT_EQ(session.Read<float>("y")[0], INFINITY);
}

// The exit status of a child that runs `action`. One that hangs is killed.
template <typename Action>
int InChild(Action action) {
  pid_t child = fork();
  if (!child) {
    alarm(60);
    _exit(action());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(Fork, LeavesAnExecToTheParent) {
  Session session(kGraph, "cpu:2");
  session.Write<float>("x", {1, 0x3p-140F});
  heddle_ticket ticket = session.Launch();
  heddle_exec *exec = session.exec();
  float y[3];
  EXPECT_EQ(InChild([&] { return heddle_launch(exec, 0, nullptr, nullptr, nullptr); }),
            HEDDLE_INVALID);
  EXPECT_EQ(InChild([&] { return heddle_wait(exec, ticket, HEDDLE_FOREVER, nullptr); }),
            HEDDLE_INVALID);
  EXPECT_EQ(
      InChild([&] { return heddle_read(exec, 0, session.Buffer("y"), y, sizeof y, nullptr); }),
      HEDDLE_INVALID);
  EXPECT_EQ(InChild([&] { return session.DestroyExec(), 0; }), 0);
  EXPECT_EQ(session.Read<float>("y"), kRight);
}

TEST(Fork, LeavesAPlanOfUseToTheChild) {
  Session session(kGraph, "cpu:2");
  EXPECT_EQ(InChild([&] {
              session.Write<float>("x", {1, 0x3p-140F});
              session.Replay();
              return session.Read<float>("y") != kRight;
            }),
            0);
}

}  // namespace
}  // namespace test
