// DAGs of launches of the kernels in kernels.cu, over the rows of one array of 32-bit words.
#ifndef TOOLS_BENCH_WORKLOAD_H
#define TOOLS_BENCH_WORKLOAD_H

#include <string>
#include <vector>

struct Rows {
  int first, count = 1;
};

// The kernel's arguments are the target, the sources, `words`, and the values.
struct Task {
  std::string kernel;
  int lane;  // Where a programmer with a stream a lane would put it.
  int target;
  std::vector<Rows> sources;
  int words;  // How much of each row it uses, from the start.
  std::vector<int> values;
  int grid, block;
};

struct Workload {
  int width;  // Lanes.
  int rows, row_words;
  std::vector<Task> tasks;

  size_t words() const { return static_cast<size_t>(rows) * row_words; }
};

// About 1,024 tasks that each write `task_bytes`. Steps write two layers of rows in turn, as a real
// solver's do, so some edges keep a row from being overwritten too soon.
//
//   lanes      A task reads its own lane. With width 1, a chain.
//   stencil    Its own lane and both neighbours, in a ring.
//   butterfly  Its own lane and the partner of an FFT's stage.
//   random     Three lanes, drawn at random.
//   forkjoin   `width` tasks read one row, which one task then gathers from all of theirs.
//   wavefront  The tasks above and to the left, in a grid `width` wide, written row by row.
//              At width 64 the grid is 16 high, so at most 16 tasks run at once.
//   mixed      Its own lane and random ones, with one of four kernels, of four block sizes, over a
//              quarter to seven quarters of `task_bytes`.
//   long       Only one task a lane, of a kernel that runs for long.
Workload MakeWorkload(const std::string &pattern, int width, int task_bytes);

// For each task, the tasks that it must wait for.
using Edges = std::vector<std::vector<int>>;

// Without any edge that others imply.
Edges TrueEdges(const Workload &workload);
Edges EdgesInOneLine(const Workload &workload);

// The array is the state buffer `rows`.
std::string ToYaml(const Workload &workload);

#endif
