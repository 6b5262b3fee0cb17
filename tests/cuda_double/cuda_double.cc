// The way into every call: its lock, its log, its planted failures and its error.
#include "tests/cuda_double/cuda_double.h"

#include <cstring>
#include <stdexcept>
#include <utility>

#include "tests/cuda_double/state.h"
#include "tests/cuda_double/system.h"

extern "C" {
#include "engine/backend/cuda/libraries.h"
}

namespace test::fake {
namespace {

State *installed;

bool AlwaysTakesEffect(const char *name) {
  return strstr(name, "Destroy") || strstr(name, "Free") || strstr(name, "Unload") ||
         strstr(name, "Release") || strstr(name, "Unmap") || strstr(name, "EndCapture");
}

// These use no context, so a fault does not affect them.
bool SurvivesPoison(const char *name) {
  return strstr(name, "etCurrent") || strstr(name, "DriverGetVersion");
}

cudaError_t TakePlantedFailure(const char *name) {
  Faults &faults = state().faults;
  if (faults.index == state().calls.size() - 1) return faults.code;
  if (faults.name && !strcmp(faults.name, name)) {
    faults.name = nullptr;
    return faults.code;
  }
  return faults.poison && !SurvivesPoison(name) ? faults.poison : cudaSuccess;
}

// A capture whose end fails gives no graph.
void TakeBack(cudaStream_t, cudaGraph_t *graph) {
  if (*graph) ReleaseWhole(Find<Graph>(*graph));
  *graph = nullptr;
}

template <typename... Args>
void TakeBack(Args...) {}

// Returns the failure that is planted for the call, if any.
cudaError_t BeginCall(const char *name) {
  State &s = state();
  if (s.faults.hook) s.faults.hook(name);
  s.calls.push_back(s.call = name);
  cudaError_t code = TakePlantedFailure(name);
  if (code)
    for (Capture *capture : s.open_captures) capture->saw_failure = true;
  return code;
}

template <typename Result, typename... Args>
Result Call(const char *name, Result (*function)(Args...), Args... args) {
  if constexpr (std::is_enum_v<Result>) {
    std::lock_guard<std::recursive_mutex> lock(state().mutex);
    cudaError_t code = BeginCall(name);
    try {
      if (!code || AlwaysTakesEffect(name)) function(args...);
      if (code && AlwaysTakesEffect(name)) TakeBack(args...);
    } catch (const Refusal &refusal) {
      if (!code) code = refusal.code;
    }
    if (code && code != cudaErrorNotReady && std::is_same_v<Result, cudaError_t>)
      ThisThread().last_error = code;
    return static_cast<Result>(code);
  } else {
    return function(args...);
  }
}

hd_cuda_table MakeTable() {
  hd_cuda_table table;
#define FILL(name) table.name = [](auto... args) { return Call(#name, fake::name, args...); };
  HD_RUNTIME_CALLS(FILL)
  HD_DRIVER_CALLS(FILL)
  HD_OPTIONAL_CALLS(FILL)
#undef FILL
  table.cudaGetLastError = fake::cudaGetLastError;
  return table;
}

}  // namespace

State &state() { return *installed; }

void Complain(const std::string &why) {
  state().violations.push_back(std::string(state().call) + ": " + why);
}

void Require(bool holds, cudaError_t code, const char *why) {
  if (holds) return;
  Complain(why);
  throw Refusal{code};
}

cudaError_t cudaGetLastError() {
  std::lock_guard<std::recursive_mutex> lock(state().mutex);
  return std::exchange(ThisThread().last_error, state().faults.poison);
}

// The real one needs no driver.
const char *cudaGetErrorString(cudaError_t error) { return ::cudaGetErrorString(error); }

}  // namespace test::fake

namespace test {

CudaDouble::CudaDouble(const Hardware &hardware) : state_(std::make_unique<fake::State>(hardware)) {
  if (fake::installed) throw std::logic_error("there is a CUDA double already");
  system_ = std::make_unique<fake::System>(state_->hardware);
  fake::installed = state_.get();
  state_->table = fake::MakeTable();
  if (hardware.stream_writes == Hardware::kMissing) state_->table.cuStreamWriteValue64 = nullptr;
  hd_cuda_substitute(&table());
  hd_libraries_substitute(fake::FindLibrarySymbol);
}

CudaDouble::~CudaDouble() {
  hd_cuda_substitute(nullptr);
  hd_libraries_substitute(nullptr);
  fake::installed = nullptr;
}

const hd_cuda_table &CudaDouble::table() const { return state_->table; }

History &CudaDouble::history() { return state_->history; }
Libraries &CudaDouble::libraries() { return state_->libraries; }
const std::vector<std::string> &CudaDouble::violations() const { return state_->violations; }
size_t CudaDouble::call_count() const { return state_->calls.size(); }
const std::set<std::pair<int, int>> &CudaDouble::enabled_peers() const { return state_->peers; }

std::vector<std::string> CudaDouble::calls(size_t first) const {
  return {state_->calls.begin() + static_cast<ptrdiff_t>(first), state_->calls.end()};
}

std::vector<std::string> CudaDouble::Leaks() const {
  std::vector<std::string> leaks;
  for (const auto &[handle, object] : state_->objects)
    if (object->maker && object->is_live) leaks.emplace_back(object->maker);
  return leaks;
}

void CudaDouble::FailCall(size_t index, cudaError_t code) {
  state_->faults.index = index;
  state_->faults.code = code;
}

void CudaDouble::FailNext(const char *name, cudaError_t code) {
  state_->faults.name = name;
  state_->faults.code = code;
}

void CudaDouble::LimitCopies(size_t bytes) { state_->largest_moved_bytes = bytes; }
void CudaDouble::Poison(cudaError_t code) { state_->faults.poison = code; }

void CudaDouble::FaultAt(OpId op, cudaError_t code) {
  state_->history.Hold(op);
  state_->faults.dead_gpu = state_->history[op].gpu;
  state_->faults.code = code;
}

const std::vector<std::pair<int, size_t>> &CudaDouble::pinned() const { return state_->pinned; }
void CudaDouble::DropCapturedCall(size_t skipped) { state_->faults.captures_until_drop = skipped; }

void CudaDouble::InvalidateCaptures() {
  for (fake::Capture *capture : state_->open_captures) capture->is_valid = false;
}

void CudaDouble::Decide(std::function<bool()> decide) {
  state_->conditions.decide = std::move(decide);
}

void CudaDouble::RefuseEarlyLaunchesInBodies() { state_->conditions.refuses_early_launches = true; }

void CudaDouble::BeforeEachCall(std::function<void(std::string_view)> hook) {
  state_->faults.hook = std::move(hook);
}

}  // namespace test
