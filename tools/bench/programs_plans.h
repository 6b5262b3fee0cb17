// Heddle's side of the benchmark of whole programs: plans for many cases at once, and their execs.
#ifndef TOOLS_BENCH_PROGRAMS_PLANS_H
#define TOOLS_BENCH_PROGRAMS_PLANS_H

#include <heddle/heddle.h>

#include "tools/bench/programs_by_hand.h"

// Heddle with some rewrites turned on or off.
struct Variant {
  std::string title;
  uint32_t on, off;
};

struct Plan {
  Owned<heddle_plan, heddle_plan_destroy> handle;
  std::string error;  // Why there is no handle.
  double compile_ms = 0, launches = 0;
};

struct Problem {
  const Program *program;
  std::string size, path;
  Params params;
  Plan as_written;
  std::vector<Plan> plans;  // By variant. Empty until it is planned.

  std::string Name() const { return program->name + "/" + size; }
};

// Compiles on a thread for each core. The first variant must be the one that changes nothing.
// Throws only if there are no such devices.
void PlanAll(const std::vector<Problem *> &problems, const std::vector<Variant> &variants,
             const char *devices);

// All that follows throws on a failure.

// By id.
std::vector<heddle_buffer_info> BuffersOf(const Plan &plan);

class Exec {
 public:
  explicit Exec(const Plan &plan);

  // Both move a whole buffer.
  void Write(const heddle_buffer_info &buffer, const void *data);
  void Read(const heddle_buffer_info &buffer, void *data);
  // Launches a replay, and waits for it.
  void Run();

 private:
  uint32_t Find(const char *buffer) const;

  const heddle_plan *plan_;
  Owned<heddle_exec, heddle_exec_destroy> exec_;
};

#endif
