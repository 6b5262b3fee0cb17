// Compiles with chosen rewrites, as a profile would ask for them. A profile names a replay by a key
// that the public API does not give, so this alone of the benchmarks looks inside the engine.
#ifndef TOOLS_BENCH_PROGRAMS_REWRITES_H
#define TOOLS_BENCH_PROGRAMS_REWRITES_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

// The bit of the rewrite that profiles call `name`, or 0.
uint32_t bench_rewrite(const char *name);

// heddle_compile, with the rewrites `on` added to the usual ones and those `off` taken away.
// `usual` is the plan for the same graph, machine and options.
heddle_status bench_compile_with(const heddle_graph *graph, const heddle_machine *machine,
                                 const heddle_options *options, const heddle_plan *usual,
                                 uint32_t on, uint32_t off, heddle_plan **out, heddle_error **err);

#ifdef __cplusplus
}
#endif

#endif
