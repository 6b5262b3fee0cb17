// Every contender starts from the same values, and its state is compared after its first replay.
// The hand-built graphs share one set of arrays.
#include "tools/bench/programs_contest.h"

#include <algorithm>
#include <cstdio>

#include "tools/bench/programs_arrays.h"

namespace {

// A long replay is timed once in each turn, with no warm-up, and a very long one has fewer turns.
constexpr double kLongUs = 3e3, kVeryLongUs = 20e3;

struct Buffer {
  heddle_buffer_info info;
  DeviceArray<uint32_t> words;                         // Those that the hand-built graphs use.
  DeviceArray<uint32_t> initial, as_written, by_hand;  // For state: copies, before and after.

  size_t count() const { return info.bytes / sizeof(uint32_t); }
  bool is_float() const { return info.type == HEDDLE_F32; }
};

double TimeOnce(const Replay &replay) {
  double start = NowMicroseconds();
  replay();
  return NowMicroseconds() - start;
}

std::vector<double> Time(const std::vector<Replay> &contenders, int turns, bool is_long) {
  if (!is_long) return MedianMicroseconds(contenders, turns);
  size_t count = contenders.size();
  std::vector<std::vector<double>> times(count);
  for (int turn = 0; turn < turns; turn++) {
    for (size_t i = 0; i < count; i++) {
      size_t c = turn % 2 ? count - 1 - i : i;
      times[c].push_back(TimeOnce(contenders[c]));
    }
  }
  std::vector<double> medians(count);
  std::transform(times.begin(), times.end(), medians.begin(), Median);
  return medians;
}

class Field {
 public:
  explicit Field(const Problem &problem) : name_(problem.Name()) {
    Arrays arrays;
    for (const heddle_buffer_info &info : BuffersOf(problem.as_written)) {
      Buffer buffer = {};
      buffer.info = info;
      buffer.words = NewDeviceArray<uint32_t>(buffer.count());
      FillWithNoise(buffer.words.get(), buffer.count(), buffer.is_float(), arrays.size());
      arrays[info.name] = buffer.words.get();
      (info.role == HEDDLE_STATE ? state_ : others_).push_back(std::move(buffer));
    }
    stages_ = problem.program->stages(problem.params, arrays);
    RunAsWritten(problem.as_written);
  }

  // Its results are kept, for the others to be close to.
  Replay PlainGraph() {
    Replay graph = GraphOf(stages_, kNever, false);
    Reset();
    graph();
    for (Buffer &buffer : state_) {
      buffer.by_hand = NewDeviceArray<uint32_t>(buffer.count());
      CopyAndWait(buffer.by_hand.get(), buffer.words.get(), buffer.count());
    }
    return graph;
  }

  // Empty if the form does not apply, or does not work.
  Replay EarlyGraph(const Form &form) {
    auto is_wide = [](const Stage &stage) { return stage.size() > 1; };
    if (form.is_line && std::none_of(stages_.begin(), stages_.end(), is_wide)) return nullptr;
    std::string title = std::string("PDL ") + form.name;
    return Try(title, [&]() -> Replay {
      Replay graph = GraphOf(stages_, form.trigger, form.is_line);
      Reset();
      graph();
      return IsClose(title) ? graph : nullptr;
    });
  }

  // Empty if it does not work. One with wrong results can still be timed.
  Replay Heddle(const Plan &plan, const std::string &title, Scores::Entry &entry) {
    entry.compile_ms = plan.compile_ms;
    entry.launches = plan.launches;
    return Try(title, [&]() -> Replay {
      auto exec = std::make_shared<Exec>(plan);
      WriteInputs(*exec);
      exec->Run();
      for (Buffer &buffer : state_) exec->Read(buffer.info, buffer.words.get());
      entry.has_same_bits =
          Agrees(title, &Buffer::as_written, &Differences::unequal, "lack the bits of -O0");
      entry.is_close = IsClose(title);
      return [exec] { exec->Run(); };
    });
  }

  void Reset() {
    for (Buffer &buffer : state_)
      CopyAndWait(buffer.words.get(), buffer.initial.get(), buffer.count());
  }

 private:
  void WriteInputs(Exec &exec) {
    for (const Buffer &buffer : others_)
      if (buffer.info.role == HEDDLE_INPUT) exec.Write(buffer.info, buffer.words.get());
  }

  void RunAsWritten(const Plan &plan) {
    Exec exec(plan);
    WriteInputs(exec);
    for (Buffer &buffer : state_) {
      buffer.initial = NewDeviceArray<uint32_t>(buffer.count());
      buffer.as_written = NewDeviceArray<uint32_t>(buffer.count());
      exec.Read(buffer.info, buffer.initial.get());
    }
    exec.Run();
    for (Buffer &buffer : state_) exec.Read(buffer.info, buffer.as_written.get());
  }

  bool Agrees(const std::string &title, DeviceArray<uint32_t> Buffer::*wanted,
              unsigned long long Differences::*kind, const char *fault) const {
    bool agrees = true;
    for (const Buffer &buffer : state_) {
      Differences found =
          Compare(buffer.words.get(), (buffer.*wanted).get(), buffer.count(), buffer.is_float());
      if (!(found.*kind)) continue;
      fprintf(stderr, "%s, %s: %llu of the %zu elements of '%s' %s\n", name_.c_str(), title.c_str(),
              found.*kind, buffer.count(), buffer.info.name, fault);
      agrees = false;
    }
    return agrees;
  }

  bool IsClose(const std::string &title) const {
    return Agrees(title, &Buffer::by_hand, &Differences::far, "are far from the plain graph's");
  }

  Replay Try(const std::string &title, const std::function<Replay()> &prepare) const {
    try {
      return prepare();
    } catch (const std::exception &failure) {
      fprintf(stderr, "%s, %s: %s\n", name_.c_str(), title.c_str(), failure.what());
    }
    (void)cudaGetLastError();
    CHECK_CUDA(cudaDeviceSynchronize());
    return nullptr;
  }

  std::string name_;
  std::vector<Buffer> state_, others_;
  std::vector<Stage> stages_;
};

// Empty if none works.
Replay BestEarlyGraph(Field &field, bool is_long, size_t &best_form) {
  std::vector<Replay> graphs;
  std::vector<size_t> forms;
  for (size_t form = 0; form < std::size(kEarlyForms); form++) {
    if (Replay graph = field.EarlyGraph(kEarlyForms[form])) {
      graphs.push_back(graph);
      forms.push_back(form);
    }
  }
  if (graphs.empty()) return nullptr;
  std::vector<double> us = Time(graphs, is_long ? 1 : 2, is_long);
  size_t best = std::min_element(us.begin(), us.end()) - us.begin();
  best_form = forms[best];
  return graphs[best];
}

}  // namespace

Scores Contest(const Problem &problem, const std::vector<Variant> &variants, int turns) {
  Scores scores;
  scores.entries.resize(variants.size());
  Field field(problem);
  std::vector<Replay> contenders;
  std::vector<double *> results;
  auto enter = [&](const Replay &replay, double &us) {
    if (!replay) return;
    contenders.push_back(replay);
    results.push_back(&us);
  };

  enter(field.PlainGraph(), scores.graph_us);
  double length_us = TimeOnce(contenders[0]);
  bool is_long = length_us > kLongUs;
  enter(BestEarlyGraph(field, is_long, scores.early_form), scores.early_us);
  for (size_t v = 0; v < variants.size(); v++) {
    Scores::Entry &entry = scores.entries[v];
    enter(field.Heddle(problem.plans[v], variants[v].title, entry), entry.us);
  }

  field.Reset();
  if (!turns) turns = length_us > kVeryLongUs ? 3 : 5;
  std::vector<double> us = Time(contenders, turns, is_long);
  for (size_t c = 0; c < us.size(); c++) *results[c] = us[c];
  return scores;
}
