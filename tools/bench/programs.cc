// Whole programs under Heddle, against the best hand-built CUDA graph of the same kernels.
#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "tools/bench/harness.h"
#include "tools/bench/programs_contest.h"
#include "tools/bench/programs_rewrites.h"

namespace {

constexpr char kUsage[] = R"(usage: %s [OPTION]... [FILTER]... [PARAM=VALUE]...

Runs the cases that fit any FILTER, or all. A filter is a program, a size or both, as in lu, small
or lu/small. A PARAM, as in n=512, is set in each case that has it.

  --without A,B  add a column for Heddle without those rewrites
  --with A,B     add one with those; in either, +C turns C on and -C turns it off
  --turns N      how many turns each contender gets
  --folder DIR   where the programs are (tools/bench/programs)
  --check        only plan the cases for a cpu device, which needs no GPU
  --list         only print the cases and their params
)";

constexpr unsigned kSecondsToPlan = 120;

struct Request {
  std::vector<Variant> variants = {{"Heddle", 0, 0}};
  std::vector<std::string> filters;
  Params params;
  std::string folder = "tools/bench/programs";
  int turns = 0;
  bool check = false, list = false, help = false;
};

int ParsePositive(const std::string &text) {
  int value = 0;
  std::istringstream in(text);
  if (!(in >> value) || !in.eof() || value < 1)
    throw std::runtime_error("'" + text + "' is not a positive integer");
  return value;
}

Variant ParseVariant(const std::string &names, bool is_with) {
  Variant variant = {(is_with ? "With " : "Without ") + names, 0, 0};
  std::istringstream words(names);
  for (std::string word; std::getline(words, word, ',');) {
    bool has_sign = word[0] == '+' || word[0] == '-';
    uint32_t bit = bench_rewrite(word.c_str() + has_sign);
    if (!bit) throw std::runtime_error("no rewrite is called '" + word + "'");
    ((has_sign ? word[0] == '+' : is_with) ? variant.on : variant.off) |= bit;
  }
  return variant;
}

bool Parse(int argc, char **argv, Request &request) {
  const option options[] = {
      {"without", required_argument, nullptr, 'o'}, {"with", required_argument, nullptr, 'w'},
      {"turns", required_argument, nullptr, 't'},   {"folder", required_argument, nullptr, 'f'},
      {"check", no_argument, nullptr, 'c'},         {"list", no_argument, nullptr, 'l'},
      {"help", no_argument, nullptr, 'h'},          {}};
  for (int letter; (letter = getopt_long(argc, argv, "h", options, nullptr)) != -1;) {
    switch (letter) {
      case 'o':
      case 'w': request.variants.push_back(ParseVariant(optarg, letter == 'w')); break;
      case 't': request.turns = ParsePositive(optarg); break;
      case 'f': request.folder = optarg; break;
      case 'c': request.check = true; break;
      case 'l': request.list = true; break;
      case 'h': request.help = true; break;
      default: return false;
    }
  }
  for (const std::string &word : std::vector<std::string>(argv + optind, argv + argc)) {
    size_t equals = word.find('=');
    if (equals == std::string::npos)
      request.filters.push_back(word);
    else
      request.params[word.substr(0, equals)] = ParsePositive(word.substr(equals + 1));
  }
  return true;
}

std::vector<Problem> Choose(const Request &request) {
  std::vector<Problem> chosen;
  Params unused = request.params;
  for (bool is_large : {false, true}) {
    for (const Program &program : Programs()) {
      Problem problem = {};
      problem.program = &program;
      problem.size = is_large ? "large" : "small";
      problem.path = request.folder + "/" + program.name + ".yaml";
      problem.params = is_large ? program.large : program.small;
      auto fits = [&](const std::string &filter) { return Fits(filter, problem.Name()); };
      if (!request.filters.empty() &&
          std::none_of(request.filters.begin(), request.filters.end(), fits))
        continue;
      for (const auto &[name, value] : request.params) {
        if (!problem.params.count(name)) continue;
        problem.params[name] = value;
        unused.erase(name);
      }
      chosen.push_back(std::move(problem));
    }
  }
  if (chosen.empty()) throw std::runtime_error("no case fits; --list shows them");
  if (!unused.empty()) throw std::runtime_error("no case has '" + unused.begin()->first + "'");
  return chosen;
}

void PlanSome(std::vector<Problem> &problems, size_t first, size_t end, const Request &request) {
  std::vector<Problem *> some;
  for (size_t p = first; p < end; p++) some.push_back(&problems[p]);
  PlanAll(some, request.variants, request.check ? "cpu:1" : "0");
}

// Scores cross from the worker as numbers.
Values Encode(const Scores &scores) {
  Values values = {scores.graph_us, scores.early_us, static_cast<double>(scores.early_form)};
  for (const Scores::Entry &entry : scores.entries)
    values.insert(values.end(), {entry.us, entry.compile_ms, entry.launches,
                                 entry.has_same_bits ? 1.0 : 0.0, entry.is_close ? 1.0 : 0.0});
  return values;
}

Scores Decode(const Values &values) {
  Scores scores = {values[0], values[1], static_cast<size_t>(values[2]), {}};
  for (size_t at = 3; at < values.size(); at += 5)
    scores.entries.push_back(
        {values[at], values[at + 1], values[at + 2], values[at + 3] != 0, values[at + 4] != 0});
  return scores;
}

// Empty if there is none.
std::string FaultOf(const Scores::Entry &entry) {
  if (std::isnan(entry.us)) return "FAILED";
  if (entry.has_same_bits) return entry.is_close ? "" : "FAR";
  return entry.is_close ? "OTHER BITS" : "OTHER BITS, FAR";
}

class Report {
 public:
  explicit Report(const std::vector<Variant> &variants) : variants_(variants) {
    printf("Whole programs, on %s: us a replay, and the gain over the better graph\n\n",
           AskGpuName().c_str());
    printf("| Case | Graph | PDL | Trigger | Heddle | Gain | Launches | Compile ms | Results |");
    for (size_t v = 1; v < variants.size(); v++) printf(" %s |", variants[v].title.c_str());
    printf("\n|---|--:|--:|---|--:|--:|--:|--:|---|");
    for (size_t v = 1; v < variants.size(); v++) printf("--:|");
    printf("\n");
  }

  void Add(const Problem &problem, const Outcome &outcome) {
    printf("| %s |", problem.Name().c_str());
    if (outcome.error.empty()) {
      AddScores(problem, Decode(outcome.values));
    } else {
      printf(" FAILED |");
      failures_++;
    }
    printf("\n");
    fflush(stdout);
    if (!outcome.error.empty())
      fprintf(stderr, "%s: %s\n", problem.Name().c_str(), outcome.error.c_str());
  }

  void PrintMeans() const {
    printf("\n");
    for (const char *size : {"small", "large"}) {
      for (size_t v = 0; v < variants_.size(); v++) {
        auto found = gains_.find({size, v});
        if (found == gains_.end()) continue;
        const std::vector<double> &gains = found->second;
        double sum = 0;
        for (double gain : gains) sum += std::log(gain);
        printf("%s, %s: geometric mean %.2fx of %zu programs, least %.2fx\n",
               variants_[v].title.c_str(), size, std::exp(sum / static_cast<double>(gains.size())),
               gains.size(), *std::min_element(gains.begin(), gains.end()));
      }
    }
  }

  size_t failures() const { return failures_; }

 private:
  void AddScores(const Problem &problem, const Scores &scores) {
    printf(" %.1f | %.1f | %s |", scores.graph_us, scores.early_us,
           std::isnan(scores.early_us) ? "none" : kEarlyForms[scores.early_form].name);
    bool has_failed = false;
    for (size_t v = 0; v < scores.entries.size(); v++) {
      const Scores::Entry &entry = scores.entries[v];
      double gain = std::fmin(scores.graph_us, scores.early_us) / entry.us;
      std::string fault = FaultOf(entry);
      if (v == 0)
        printf(" %.1f | %.2fx | %.0f | %.0f | %s |", entry.us, gain, entry.launches,
               entry.compile_ms, fault.empty() ? "right" : fault.c_str());
      else
        printf(" %.1f, %.2fx%s%s |", entry.us, gain, fault.empty() ? "" : " ", fault.c_str());
      has_failed |= !fault.empty();
      if (fault.empty() && problem.program->is_in_mean) gains_[{problem.size, v}].push_back(gain);
    }
    failures_ += has_failed;
  }

  const std::vector<Variant> &variants_;
  std::map<std::pair<std::string, size_t>, std::vector<double>> gains_;  // By size and variant.
  size_t failures_ = 0;
};

// These two return how many cases failed.
//
// The first job plans all the cases. A worker that takes over after a fault plans the rest again:
// one at a time, if it was planning that ended the first.
size_t Measure(std::vector<Problem> &problems, const Request &request) {
  bool can_plan_all = true;
  auto plan = [&](size_t first) {
    unsigned seconds_left = alarm(kSecondsToPlan);
    PlanSome(problems, first, can_plan_all ? problems.size() : first + 1, request);
    alarm(seconds_left);
  };
  std::vector<std::function<Values()>> jobs = {[&] {
    plan(0);
    return Values();
  }};
  for (size_t p = 0; p < problems.size(); p++) {
    jobs.emplace_back([&, p] {
      if (problems[p].plans.empty()) plan(p);
      return Encode(Contest(problems[p], request.variants, request.turns));
    });
  }
  Report report(request.variants);
  RunInWorker(jobs, [&](size_t job, const Outcome &outcome) {
    if (job > 0) return report.Add(problems[job - 1], outcome);
    can_plan_all = outcome.error.empty();
    if (!can_plan_all) fprintf(stderr, "planning all cases: %s\n", outcome.error.c_str());
  });
  report.PrintMeans();
  return report.failures();
}

size_t Check(std::vector<Problem> &problems, const Request &request) {
  PlanSome(problems, 0, problems.size(), request);
  size_t failures = 0;
  for (const Problem &problem : problems) {
    std::string error = problem.as_written.error;
    for (const Plan &plan : problem.plans)
      if (error.empty()) error = plan.error;
    if (error.empty()) continue;
    fprintf(stderr, "%s: %s\n", problem.Name().c_str(), error.c_str());
    failures++;
  }
  return failures;
}

int Serve(const Request &request) {
  std::vector<Problem> problems = Choose(request);
  if (request.list) {
    for (const Problem &problem : problems) {
      printf("%s", problem.Name().c_str());
      for (const auto &[name, value] : problem.params) printf(" %s=%d", name.c_str(), value);
      printf("\n");
    }
    return 0;
  }
  double start = NowMicroseconds();
  size_t failures = request.check ? Check(problems, request) : Measure(problems, request);
  printf("%zu cases in %.0f s; %zu failed\n", problems.size(), (NowMicroseconds() - start) / 1e6,
         failures);
  return failures != 0;
}

}  // namespace

int main(int argc, char **argv) {
  try {
    Request request;
    bool is_valid = Parse(argc, argv, request);
    if (is_valid && !request.help) return Serve(request);
    fprintf(is_valid ? stdout : stderr, kUsage, argv[0]);
    return is_valid ? 0 : 2;
  } catch (const std::exception &failure) {
    fprintf(stderr, "%s: %s\n", argv[0], failure.what());
    return 1;
  }
}
