#include "tools/bench/programs_plans.h"

#include <jansson.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "tools/bench/programs_rewrites.h"
#include "tools/bench/session.h"

namespace {

// Calls a function of the API, with its last argument supplied.
template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  heddle_error *error = nullptr;
  heddle_status status = function(arguments..., &error);
  Owned<heddle_error, heddle_error_destroy> owner(error);
  if (status != HEDDLE_OK) throw std::runtime_error(heddle_error_text(error));
}

const heddle_plan *Require(const Plan &plan) {
  if (!plan.handle) throw std::runtime_error(plan.error);
  return plan.handle.get();
}

void InParallel(size_t count, const std::function<void(size_t)> &work) {
  std::atomic<size_t> next = 0;
  std::vector<std::thread> threads(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::thread &thread : threads) {
    thread = std::thread([&] {
      for (size_t i = next++; i < count; i = next++) work(i);
    });
  }
  for (std::thread &thread : threads) thread.join();
}

double CountLaunches(const heddle_plan *plan) {
  char *text = nullptr;
  Call(heddle_plan_render, plan, "json", &text);
  Owned<char, heddle_text_destroy> owner(text);
  json_t *root = json_loads(text, 0, nullptr);
  double count = json_number_value(json_object_get(root, "kernel_launches"));
  json_decref(root);
  return count;
}

// With no variant, as written.
heddle_plan *Compile(const Problem &problem, const heddle_machine *machine,
                     const Variant *variant) {
  std::map<std::string, std::string> texts;
  std::vector<heddle_setting> settings;
  for (const auto &[name, value] : problem.params)
    settings.push_back({name.c_str(), (texts[name] = std::to_string(value)).c_str()});
  heddle_options options = DefaultOptions();
  options.settings = settings.data();
  options.setting_count = settings.size();
  options.as_written = !variant;

  heddle_graph *graph = nullptr;
  Call(heddle_graph_load, problem.path.c_str(), &graph);
  Owned<heddle_graph, heddle_graph_destroy> owner(graph);
  heddle_plan *plan = nullptr;
  if (variant && (variant->on || variant->off))
    Call(bench_compile_with, graph, machine, &options, Require(problem.plans[0]), variant->on,
         variant->off, &plan);
  else
    Call(heddle_compile, graph, machine, &options, &plan);
  return plan;
}

Plan TryToCompile(const Problem &problem, const heddle_machine *machine, const Variant *variant) {
  Plan plan;
  try {
    double start = NowMicroseconds();
    plan.handle.reset(Compile(problem, machine, variant));
    plan.compile_ms = (NowMicroseconds() - start) / 1e3;
    if (variant) plan.launches = CountLaunches(plan.handle.get());
  } catch (const std::exception &failure) {
    plan.error = failure.what();
  }
  return plan;
}

}  // namespace

void PlanAll(const std::vector<Problem *> &problems, const std::vector<Variant> &variants,
             const char *devices) {
  heddle_machine *machine = nullptr;
  Call(heddle_machine_open, devices, nullptr, &machine);
  Owned<heddle_machine, heddle_machine_destroy> owner(machine);
  heddle_machine_wake(machine);
  json_object_seed(0);
  // The default plans come first, since the other variants start from them.
  InParallel(problems.size(), [&](size_t i) {
    problems[i]->plans.resize(variants.size());
    problems[i]->plans[0] = TryToCompile(*problems[i], machine, &variants[0]);
  });
  InParallel(problems.size() * variants.size(), [&](size_t i) {
    Problem &problem = *problems[i / variants.size()];
    size_t v = i % variants.size();
    if (v == 0)
      problem.as_written = TryToCompile(problem, machine, nullptr);
    else
      problem.plans[v] = TryToCompile(problem, machine, &variants[v]);
  });
}

std::vector<heddle_buffer_info> BuffersOf(const Plan &plan) {
  std::vector<heddle_buffer_info> buffers(heddle_plan_buffer_count(Require(plan)));
  for (uint32_t id = 0; id < buffers.size(); id++) {
    buffers[id].size = sizeof buffers[id];
    Call(heddle_plan_buffer, plan.handle.get(), id, &buffers[id]);
  }
  return buffers;
}

Exec::Exec(const Plan &plan) : plan_(Require(plan)) {
  heddle_exec *exec = nullptr;
  Call(heddle_exec_create, plan_, &exec);
  exec_.reset(exec);
}

uint32_t Exec::Find(const char *buffer) const {
  uint32_t id = 0;
  Call(heddle_plan_find_buffer, plan_, buffer, &id);
  return id;
}

void Exec::Write(const heddle_buffer_info &buffer, const void *data) {
  Call(heddle_write, exec_.get(), 0, Find(buffer.name), data, buffer.bytes);
}

void Exec::Read(const heddle_buffer_info &buffer, void *data) {
  Call(heddle_read, exec_.get(), 0, Find(buffer.name), data, buffer.bytes);
}

void Exec::Run() {
  heddle_ticket ticket = 0;
  Call(heddle_launch, exec_.get(), 0, HEDDLE_NO_STREAM, &ticket);
  Call(heddle_wait, exec_.get(), ticket, HEDDLE_FOREVER);
}
