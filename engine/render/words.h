// Phrases that the formats share. They hold users' text as it is; each format escapes it.
#ifndef HD_RENDER_WORDS_H
#define HD_RENDER_WORDS_H

#include "engine/render/summary.h"

// "1 node", "3 nodes"; "2 launches", "2 copies".
const char *hd_say_count(uint64_t count, const char *noun, hd_arena *arena);
// These take amounts of any size, which loops inside loops can reach.
const char *hd_say_bytes(double bytes, hd_arena *arena);
const char *hd_say_time(double ns, hd_arena *arena);
// "40%", and never above 100.
const char *hd_say_share(double part, double whole, hd_arena *arena);

// The graph's name, or else its file's.
const char *hd_plan_title(const hd_plan *plan);
// If so, its estimate is an upper bound: it counts each `while` at its `max`, and both sides of
// each `if`.
bool hd_plan_has_conditionals(const hd_plan *plan);
// "about 1.3 ms a replay, on 2 cuda devices".
const char *hd_plan_headline(const hd_plan *plan, hd_arena *arena);
// "repeat@4, 50 rounds, unrolled", "while@9, at most 100 rounds", "if@7, else".
const char *hd_block_title(const hd_summary *summary, uint32_t block, hd_arena *arena);

// "NV2", or else its medium.
const char *hd_link_label(const hd_link *link);
// As hd_step_name, but short: "copy of u", "fill of u", "a + b + ... + z".
const char *hd_step_label(const hd_program *program, const hd_step *step, hd_arena *arena);
// A family is the instances of one node. This gives "sweep" for "sweep[2]".
const char *hd_family_name(const char *name, hd_arena *arena);
// The names if they are few, else each family with its size: "start, sweep x400".
const char *hd_say_names(const hd_strings *names, hd_arena *arena);

// Why a step is on its device; NULL for one that does no task's work.
const char *hd_step_reason(const hd_plan *plan, const hd_step *step);
// What the rewrites did to a step: "launch 3, a batch of 8", "not fused, since ...", or "".
const char *hd_say_rewrites(const hd_summary *summary, uint32_t step, hd_arena *arena);

// Why the task's views are taken on trust, as a clause; or NULL.
const char *hd_say_trust(const hd_program *program, const hd_task *task, hd_arena *arena);
// Those that it reads, or those that it writes: "u[0:4], v".
const char *hd_say_views(const hd_program *program, const hd_task *task, hd_mode mode,
                         hd_arena *arena);

#endif
