// The parts of hd_summarize. Each fills in some fields, and may read those of the parts before it.
#ifndef HD_RENDER_SUMMARY_PARTS_H
#define HD_RENDER_SUMMARY_PARTS_H

#include "engine/render/summary.h"

// The links and the crossings.
void hd_summarize_traffic(hd_summary *summary, hd_arena *arena);
// The steps' times.
void hd_summarize_times(hd_summary *summary, hd_arena *arena);
// How busy the devices are, and the critical path.
void hd_summarize_path(hd_summary *summary, hd_arena *arena);
void hd_summarize_lifetimes(hd_summary *summary, hd_arena *arena);
// Each step's launch, and the counts of launches and graphs.
void hd_summarize_launches(hd_summary *summary);
void hd_summarize_rewrites(hd_summary *summary, hd_arena *arena);
void hd_summarize_advice(hd_summary *summary, hd_arena *arena);

// ---- What several parts use

// Whether it counts as a kernel launch, which a library call does.
static inline bool hd_step_is_launch(const hd_step *step) {
  return step->launch || step->map || step->call;
}

// The innermost block that holds both.
uint32_t hd_innermost_block(const hd_program *program, uint32_t a, uint32_t b);
// When the step ends, as work in `block` sees it: in the last round of each loop that `block` is
// not in.
double hd_step_end_ns(const hd_summary *summary, uint32_t step, uint32_t block);
// When the step's loops have started and its sources have ended.
double hd_step_ready_ns(const hd_summary *summary, uint32_t step);

#endif
