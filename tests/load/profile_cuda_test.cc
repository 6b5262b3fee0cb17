// Tuning through the real CUDA backend, on the double.
#include "tests/cuda_double/cuda_double.h"
#include "tests/support/session.h"

namespace test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

const std::string kGraph = R"(
heddle: 1
kernels:
  first: {args: [in f32 x, inout i32 n], code: "__global__ void first(const float *x, int *n) {}"}
  second: {args: [out f32 y], code: "__global__ void second(float *y) {}"}
inputs: {x: "f32[64]"}
outputs: {n: "i32[4]", y: "f32[64]"}
nodes:
  - {name: count, kernel: first, args: ["x[8:]", "n[1]"], threads: 1}
  - {name: pinned, kernel: second, args: [y], threads: 1, device: 1}
  - {name: add, map: y = y + x}
)";

std::string Tune(const char *devices) {
  heddle_error *err;
  heddle_graph *graph;
  heddle_machine *machine;
  char *text;
  Check(heddle_graph_parse(kGraph.data(), kGraph.size(), nullptr, &graph, &err), &err);
  Handle<heddle_graph> own_graph(graph, heddle_graph_destroy);
  Check(heddle_machine_open(devices, nullptr, &machine, &err), &err);
  Handle<heddle_machine> own_machine(machine, heddle_machine_destroy);
  Check(heddle_tune(graph, machine, nullptr, &text, &err), &err);
  return Handle<char>(text, heddle_text_destroy).get();
}

int Count(const std::string &text, const std::string &part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) count++;
  return count;
}

TEST(TuneOnTheDouble, TimesEachKindOfGpuOnce) {
  Hardware hardware = Hardware::Switched(3);
  hardware.gpus[1].name = "Other";
  CudaDouble cuda(hardware);
  std::string profile = Tune("auto");
  EXPECT_EQ(Count(profile, "backend: cuda"), 2);
  EXPECT_EQ(Count(profile, "\"count\""), 2);
  EXPECT_EQ(Count(profile, "\"add\""), 2);
  EXPECT_EQ(Count(profile, "\"pinned\""), 1);
  EXPECT_THAT(cuda.violations(), IsEmpty());
  EXPECT_THAT(cuda.Leaks(), IsEmpty());
}

TEST(TuneOnTheDouble, TimesEachSizeOfPart) {
  CudaDouble cuda(Hardware(1));
  std::string profile = Tune("split:56,8,16,8");
  EXPECT_EQ(Count(profile, "\"count\""), 3);
  EXPECT_THAT(profile, HasSubstr("sm_count: 56"));
  EXPECT_THAT(cuda.violations(), IsEmpty());
  EXPECT_THAT(cuda.Leaks(), IsEmpty());
}

TEST(TuneOnTheDouble, AFaultNamesTheNodeAndLeaksNothing) {
  CudaDouble cuda(Hardware(2));
  cuda.FailNext("cudaGraphLaunch", cudaErrorIllegalAddress);
  Failure failure = FailureOf([] { Tune("auto"); });
  EXPECT_EQ(failure.status, HEDDLE_FAULT);
  EXPECT_THAT(failure.what(), HasSubstr("cannot time 'count'"));
  EXPECT_THAT(cuda.Leaks(), IsEmpty());
}

}  // namespace
}  // namespace test
