// From heddle_tune to the times that the planner is given: with host functions as the kernels and a
// made-up clock, and through the CUDA backend on the double.
#include <atomic>

#include "tests/support/session.h"
#ifdef HAS_DOUBLE
#include "tests/cuda_double/cuda_double.h"
#endif

namespace test {
namespace {

// Time passes only as the kernels say, and by 50 us for each look at the clock from the test's
// thread, which stands for what a replay costs.
std::atomic<uint64_t> now_ns;
const pthread_t kTestThread = pthread_self();

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for the stand-in.
extern "C" uint64_t __wrap_hd_now_ns() {
  return now_ns += pthread_equal(pthread_self(), kTestThread) ? 50000 : 0;
}

using testing::HasSubstr;

std::string Graph(const std::string &rest) {
  return R"(
heddle: 1
kernels:
  work:
    args: [in i32 x, inout i32 count, i32 us, i32 seed]
    code: "__global__ void work(const int *x, int *count, int us, int seed) {}"
inputs: {x: {type: "i32[8]", init: index()}}
state: {count: {type: "i32[300]", init: 7}}
)" + rest;
}

std::string Tasks(int count, const std::string &us) {
  return Graph("nodes:\n  - for: i in range(" + std::to_string(count) +
               ")\n    nodes: [{kernel: work, args: ['x[5:]', 'count[i]', '" + us +
               "', i], grid: 1, block: 1}]\n");
}

// Fails unless it finds its buffers' initial values.
int Work(const heddle_host_call *call) {
  ++*static_cast<int *>(call->user);
  now_ns += uint64_t{1000} * Arg<int>(call, 2);
  return *Arg<const int *>(call, 0) != 5 || (*Arg<int *>(call, 1))++ != 7;
}

class Profile : public testing::Test {
 protected:
  void SetUp() override { Open("cpu:2"); }

  void Open(const char *devices, const char *topology = nullptr) {
    heddle_machine *machine;
    Check(heddle_machine_open(devices, topology, &machine, &err_), &err_);
    machine_.reset(machine);
  }

  void Load(const std::string &yaml) {
    heddle_graph *graph;
    Check(heddle_graph_parse(yaml.data(), yaml.size(), nullptr, &graph, &err_), &err_);
    graph_.reset(graph);
    heddle_external_kernel kernel = {sizeof kernel, "work", Work, &calls_};
    if (yaml.find("work:") != std::string::npos)
      Check(heddle_graph_register(graph, &kernel, &err_), &err_);
  }

  // Returns the profile.
  std::string Tune(const std::string &yaml) {
    char *text;
    Load(yaml);
    heddle_options options = Options();
    Check(heddle_tune(graph_.get(), machine_.get(), &options, &text, &err_), &err_);
    Handle<char> owner(text, heddle_text_destroy);
    path_ = WriteFile("profile.yaml", text);
    return text;
  }

  heddle_options Options() {
    heddle_options options = {};
    options.size = sizeof options;
    options.notice = [](const char *text, void *user) {
      *static_cast<std::string *>(user) += text;
    };
    options.notice_user = &notice_;
    options.buffer_options = buffer_options_.data();
    options.buffer_option_count = buffer_options_.size();
    options.input_shapes = input_shapes_.data();
    options.input_shape_count = input_shapes_.size();
    return options;
  }

  // Of each kernel task, on the second device.
  std::vector<double> PlannedUs(const std::string &yaml) {
    Load(yaml);
    notice_.clear();
    heddle_options options = Options();
    options.profile = path_.c_str();
    heddle_plan *plan;
    Check(heddle_compile(graph_.get(), machine_.get(), &options, &plan, &err_), &err_);
    std::vector<double> times;
    for (size_t t = 0; t < plan->compilation.program->tasks.count; t++)
      if (plan->compilation.program->tasks.items[t].launch)
        times.push_back(plan->compilation.info.measured_ns[2 * t + 1] / 1e3);
    heddle_plan_destroy(plan);
    return times;
  }

  int calls_ = 0;
  std::string notice_;
  std::vector<heddle_buffer_option> buffer_options_;
  std::vector<heddle_input_shape> input_shapes_;

 private:
  Handle<heddle_machine> machine_{nullptr, heddle_machine_destroy};
  Handle<heddle_graph> graph_{nullptr, heddle_graph_destroy};
  std::string path_;
  heddle_error *err_ = nullptr;
};

TEST_F(Profile, AnArgumentThatMattersGivesEachTaskItsOwnTime) {
  std::string yaml = Tasks(2, "1000 + 49000 * i");
  Tune(yaml);
  EXPECT_THAT(PlannedUs(yaml), testing::ElementsAre(1000, 50000));
  EXPECT_EQ(notice_, "");
}

TEST_F(Profile, ALargeFamilyIsSampledWithItsExtremes) {
  std::string yaml = Tasks(300, "i == 123 ? 50000 : 0");
  Tune(yaml);
  std::vector<double> us = PlannedUs(yaml);
  EXPECT_THAT(us, testing::Each(testing::Gt(0)));
  EXPECT_EQ(us.at(123), 50000);
  EXPECT_LT(us.at(122), 20000);
  EXPECT_EQ(notice_, "");
}

TEST_F(Profile, SeedsAreNotAllTimedAndAnotherArgumentStillMakesThemStale) {
  Tune(Tasks(300, "1000"));
  EXPECT_LT(calls_, 12 * 300) << "timing a task runs it at least 12 times";
  EXPECT_THAT(PlannedUs(Tasks(300, "1000")), testing::Each(1000));
  EXPECT_THAT(PlannedUs(Tasks(300, "2000")), testing::Each(0));
  EXPECT_THAT(notice_, HasSubstr("300 of 300 nodes"));
}

TEST_F(Profile, AChangeInAHeaderMakesATimeStale) {
  std::string yaml = Tasks(1, "1000"), header = WriteFile("own.h", "#define SIZE 1\n");
  yaml.insert(yaml.find("__global__"), "#include <" + header + ">\\n");
  Tune(yaml);
  EXPECT_THAT(PlannedUs(yaml), testing::ElementsAre(1000));
  WriteFile("own.h", "#define SIZE 2\n");
  EXPECT_THAT(PlannedUs(yaml), testing::ElementsAre(0));
}

TEST_F(Profile, AFailureNamesTheNode) {
  std::string yaml =
      Graph("nodes: [{name: odd, kernel: work, args: [x, count, 0, 0], grid: 1, block: 1}]");
  Failure failure = FailureOf([&] { Tune(yaml); });
  EXPECT_EQ(failure.status, HEDDLE_FAULT);
  EXPECT_EQ(failure.line, 9U);
  EXPECT_THAT(failure.what(), HasSubstr("cannot time 'odd'"));
}

TEST_F(Profile, NeedsNoneOfTheCallersMemoryOrData) {
  buffer_options_ = {{"y", HEDDLE_BUFFER_IN_PLACE}};
  input_shapes_ = {{"x", {1, {4}}}};
  EXPECT_THAT(Tune(R"(
heddle: 1
inputs: {x: {type: "f32[4]", file: not_read.npy}}
outputs: {y: "f32[4]"}
nodes: [map: y = 2 * x]
)"),
              HasSubstr("rewrites:"));
}

TEST_F(Profile, SaysWhatItCouldNotTime) {
  std::string two =
      WriteFile("m.yaml", "heddle_machine: 1\ndevices: [{}, {name: tiny, memory: 1KiB}]");
  Open("cpu", two.c_str());
  Tune(
      "heddle: 1\noutputs: {y: 'f32[4096]'}\nnodes: [{name: big, map: y = 1}, {map: y = 2, cost: "
      "3s}]");
  EXPECT_THAT(notice_, HasSubstr("'big' does not fit on device 1"));
  EXPECT_THAT(notice_, HasSubstr("the rewrites were not timed"));
}

#ifdef HAS_DOUBLE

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

class ProfileOnTheDouble : public Profile {
 protected:
  std::string TuneOn(const char *devices) {
    Open(devices);
    return Tune(kGraph);
  }
};

int Count(const std::string &text, const std::string &part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) count++;
  return count;
}

TEST_F(ProfileOnTheDouble, TimesEachKindOfGpuOnce) {
  Hardware hardware = Hardware::Switched(3);
  hardware.gpus[1].name = "Other";
  CudaDouble cuda(hardware);
  std::string profile = TuneOn("auto");
  EXPECT_EQ(Count(profile, "backend: cuda"), 2);
  EXPECT_EQ(Count(profile, "\"count\""), 2);
  EXPECT_EQ(Count(profile, "\"add\""), 2);
  EXPECT_EQ(Count(profile, "\"pinned\""), 1);
  EXPECT_THAT(cuda.violations(), testing::IsEmpty());
  EXPECT_THAT(cuda.Leaks(), testing::IsEmpty());
}

TEST_F(ProfileOnTheDouble, TimesEachSizeOfPart) {
  CudaDouble cuda(Hardware(1));
  std::string profile = TuneOn("split:56,8,16,8");
  EXPECT_EQ(Count(profile, "\"count\""), 3);
  EXPECT_THAT(profile, HasSubstr("sm_count: 56"));
  EXPECT_THAT(cuda.violations(), testing::IsEmpty());
  EXPECT_THAT(cuda.Leaks(), testing::IsEmpty());
}

TEST_F(ProfileOnTheDouble, AFaultNamesTheNodeAndLeaksNothing) {
  CudaDouble cuda(Hardware(2));
  cuda.FailNext("cudaGraphLaunch", cudaErrorIllegalAddress);
  Failure failure = FailureOf([&] { TuneOn("auto"); });
  EXPECT_EQ(failure.status, HEDDLE_FAULT);
  EXPECT_THAT(failure.what(), HasSubstr("cannot time 'count'"));
  EXPECT_THAT(cuda.Leaks(), testing::IsEmpty());
}

#endif

}  // namespace
}  // namespace test
