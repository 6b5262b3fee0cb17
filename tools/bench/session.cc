#include "tools/bench/session.h"

#include <jansson.h>

#include "tools/bench/timing.h"

namespace {

// Calls a function of the API, with its last argument supplied.
template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  heddle_error *error = nullptr;
  heddle_status status = function(arguments..., &error);
  Owned<heddle_error, heddle_error_destroy> owner(error);
  if (status != HEDDLE_OK) throw std::runtime_error(error ? heddle_error_text(error) : "timed out");
}

// The same for one that makes an object.
template <typename T, auto destroy, typename Function, typename... Arguments>
Owned<T, destroy> Make(Function function, Arguments... arguments) {
  T *object = nullptr;
  Call(function, arguments..., &object);
  return Owned<T, destroy>(object);
}

auto Load(const GraphFile &file) {
  return Make<heddle_graph, heddle_graph_destroy>(heddle_graph_load, file.path.c_str());
}

}  // namespace

heddle_options DefaultOptions() {
  heddle_options options = {};
  options.size = sizeof options;
  return options;
}

void CheckGraph(const GraphFile &file) {
  Call(heddle_check, Load(file).get(), file.devices.c_str(), nullptr, nullptr);
}

Session::Session(const GraphFile &file, const heddle_options &options) {
  double start = NowMicroseconds();
  auto graph = Load(file);
  double loaded = NowMicroseconds();
  auto machine = Make<heddle_machine, heddle_machine_destroy>(heddle_machine_open,
                                                              file.devices.c_str(), nullptr);
  heddle_machine_wake(machine.get());
  double opened = NowMicroseconds();
  plan_ =
      Make<heddle_plan, heddle_plan_destroy>(heddle_compile, graph.get(), machine.get(), &options);
  double compiled = NowMicroseconds();
  exec_ = Make<heddle_exec, heddle_exec_destroy>(heddle_exec_create, plan_.get());
  setup_times_ = {loaded - start, opened - loaded, compiled - opened, NowMicroseconds() - compiled};
}

uint32_t Session::Find(const char *buffer) const {
  uint32_t id = 0;
  Call(heddle_plan_find_buffer, plan_.get(), buffer, &id);
  return id;
}

void Session::Write(const char *buffer, const void *data, size_t bytes) {
  Call(heddle_write, exec_.get(), 0, Find(buffer), data, bytes);
}

void Session::Read(const char *buffer, void *data, size_t bytes) {
  Call(heddle_read, exec_.get(), 0, Find(buffer), data, bytes);
}

void Session::Bind(uint32_t buffer, const void *memory, size_t bytes) {
  Call(heddle_bind, exec_.get(), 0, buffer, memory, bytes);
}

void Session::Set(uint32_t scalar, const void *value, size_t bytes) {
  Call(heddle_set, exec_.get(), scalar, value, bytes);
}

void Session::Launch(cudaStream_t stream) { Call(heddle_launch, exec_.get(), 0, stream, nullptr); }

void Session::Run() {
  heddle_ticket ticket = 0;
  Call(heddle_launch, exec_.get(), 0, HEDDLE_NO_STREAM, &ticket);
  Call(heddle_wait, exec_.get(), ticket, HEDDLE_FOREVER);
}

double Session::KernelLaunches() const {
  auto text = Make<char, heddle_text_destroy>(heddle_plan_render, plan_.get(), "json");
  json_t *plan = json_loads(text.get(), 0, nullptr);
  double count = json_number_value(json_object_get(plan, "kernel_launches"));
  json_decref(plan);
  return count;
}
