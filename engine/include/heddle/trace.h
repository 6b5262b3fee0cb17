// Measures what an exec's replays do, node by node.
#ifndef HEDDLE_TRACE_H
#define HEDDLE_TRACE_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HEDDLE_MAX_TRACE_SLICES 10000000

typedef struct heddle_trace_options {
  size_t size;
  uint32_t replay_count;  // How many of the latest replays are kept; 0 stands for 10.
  // How many slices, each one run of a node or a copy, those replays share; 0 stands for 200,000.
  // Loops lose their later rounds to it, but every node keeps its first. Neither number may be over
  // HEDDLE_MAX_TRACE_SLICES.
  uint32_t slice_limit;
} heddle_trace_options;

// As heddle_exec_create, for an exec whose replays note the time around each launch and copy, which
// slows them. Other execs of the plan pay nothing. `options` may be NULL.
HEDDLE_CALL heddle_exec_create_traced(const heddle_plan *plan, const heddle_trace_options *options,
                                      heddle_exec **out, heddle_error **err);

// Waits for the replays launched so far, and gives the latest as a Chrome trace, in JSON. The
// caller frees *out with heddle_text_destroy. *left_out, where not NULL, counts the slices of those
// replays that were over the limit. It may be called again, also after further replays.
HEDDLE_CALL heddle_exec_trace(heddle_exec *exec, char **out, uint64_t *left_out,
                              heddle_error **err);

#ifdef __cplusplus
}
#endif

#endif  // HEDDLE_TRACE_H
