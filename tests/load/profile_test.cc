// From heddle_tune to the times that the planner is given, with host functions as the kernels.
#include <chrono>
#include <thread>

#include "tests/support/session.h"

namespace test {
namespace {

std::string Graph(const std::string &rest) {
  return R"(
heddle: 1
kernels:
  work:
    args: [in i32 x, inout i32 count, i32 us, i32 seed]
    code: "__global__ void work(const int *x, int *count, int us, int seed) {}"
inputs: {x: {type: "i32[8]", init: index()}}
state: {count: {type: "i32[3000]", init: 7}}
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
  std::this_thread::sleep_for(std::chrono::microseconds(Arg<int>(call, 2)));
  return *Arg<const int *>(call, 0) != 5 || (*Arg<int *>(call, 1))++ != 7;
}

class Profile : public testing::Test {
 protected:
  void SetUp() override {
    heddle_machine *machine;
    Check(heddle_machine_open("cpu:2", nullptr, &machine, &err_), &err_);
    machine_.reset(machine);
  }

  void Load(const std::string &yaml) {
    heddle_graph *graph;
    Check(heddle_graph_parse(yaml.data(), yaml.size(), nullptr, &graph, &err_), &err_);
    graph_.reset(graph);
    heddle_external_kernel kernel = {sizeof kernel, "work", Work, &calls_};
    Check(heddle_graph_register(graph, &kernel, &err_), &err_);
  }

  void Tune(const std::string &yaml) {
    char *text;
    Load(yaml);
    Check(heddle_tune(graph_.get(), machine_.get(), nullptr, &text, &err_), &err_);
    path_ = WriteFile("profile.yaml", text);
    heddle_text_destroy(text);
  }

  // Of each kernel task, on the second device.
  std::vector<double> PlannedUs(const std::string &yaml) {
    Load(yaml);
    heddle_options options = {};
    options.size = sizeof options;
    options.profile = path_.c_str();
    options.notice = [](const char *text, void *user) { *static_cast<std::string *>(user) = text; };
    options.notice_user = &notice_;
    heddle_plan *plan;
    Check(heddle_compile(graph_.get(), machine_.get(), &options, &plan, &err_), &err_);
    std::vector<double> times;
    for (size_t t = 0; t < plan->program->tasks.count; t++)
      if (plan->program->tasks.items[t].launch)
        times.push_back(plan->facts.measured_ns[2 * t + 1] / 1e3);
    heddle_plan_destroy(plan);
    return times;
  }

  int calls_ = 0;
  std::string notice_;

 private:
  Handle<heddle_machine> machine_{nullptr, heddle_machine_destroy};
  Handle<heddle_graph> graph_{nullptr, heddle_graph_destroy};
  std::string path_;
  heddle_error *err_ = nullptr;
};

TEST_F(Profile, AnArgumentThatMattersGivesEachTaskItsOwnTime) {
  std::string yaml = Tasks(2, "1000 + 49000 * i");
  Tune(yaml);
  std::vector<double> us = PlannedUs(yaml);
  EXPECT_GT(us.at(0), 0);
  EXPECT_LT(us.at(0), 20000);
  EXPECT_NEAR(us.at(1), 50000, 25000);
  EXPECT_EQ(notice_, "");
}

TEST_F(Profile, ALargeFamilyIsSampledWithItsExtremes) {
  std::string yaml = Tasks(3000, "i == 1234 ? 50000 : 0");
  Tune(yaml);
  std::vector<double> us = PlannedUs(yaml);
  EXPECT_THAT(us, testing::Each(testing::Gt(0)));
  EXPECT_NEAR(us.at(1234), 50000, 25000);
  EXPECT_LT(us.at(1233), 20000);
  EXPECT_EQ(notice_, "");
}

TEST_F(Profile, SeedsAreNotAllTimedAndAnotherArgumentStillMakesThemStale) {
  Tune(Tasks(3000, "1000"));
  EXPECT_LT(calls_, 3 * 3000);
  EXPECT_THAT(PlannedUs(Tasks(3000, "1000")), testing::Each(testing::Gt(0)));
  EXPECT_THAT(PlannedUs(Tasks(3000, "2000")), testing::Each(0));
  EXPECT_THAT(notice_, testing::HasSubstr("3000 of 3000 nodes"));
}

TEST_F(Profile, AFailureNamesTheNode) {
  std::string yaml =
      Graph("nodes: [{name: odd, kernel: work, args: [x, count, 0, 0], grid: 1, block: 1}]");
  Failure failure = FailureOf([&] { Tune(yaml); });
  EXPECT_EQ(failure.status, HEDDLE_FAULT);
  EXPECT_EQ(failure.line, 9U);
  EXPECT_THAT(failure.what(), testing::HasSubstr("cannot time 'odd'"));
}

}  // namespace
}  // namespace test
