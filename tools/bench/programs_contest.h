// Checks and times one whole program, by hand and under Heddle.
#ifndef TOOLS_BENCH_PROGRAMS_CONTEST_H
#define TOOLS_BENCH_PROGRAMS_CONTEST_H

#include <cmath>

#include "tools/bench/programs_plans.h"

struct Form {
  const char *name;
  Trigger trigger;
  bool is_line;
};

// Those of programmatic dependent launch. The lines are tried only where a program has a choice.
constexpr Form kEarlyForms[] = {{"at once", kAtOnce, false},
                                {"after wait", kAfterWait, false},
                                {"at exit", kAtExit, false},
                                {"at once, line", kAtOnce, true},
                                {"after wait, line", kAfterWait, true},
                                {"at exit, line", kAtExit, true}};

// A time is NAN for what failed. The cause is on stderr.
struct Scores {
  struct Entry {
    double us = NAN, compile_ms = 0, launches = 0;
    bool has_same_bits = false;  // As under -O0.
    bool is_close = false;       // To the plain graph's results.
  };

  double graph_us = NAN, early_us = NAN;
  size_t early_form = 0;
  std::vector<Entry> entries;  // By variant.
};

// With 0 turns, it chooses them by the length of a replay. Throws if the plain graph or -O0 fails,
// or if the GPU can no longer be used.
Scores Contest(const Problem &problem, const std::vector<Variant> &variants, int turns);

#endif
