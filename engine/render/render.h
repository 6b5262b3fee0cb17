// Plans, machines and profiles, for people and for programs. A plan shows a loop's body once.
#ifndef HD_RENDER_RENDER_H
#define HD_RENDER_RENDER_H

#include "engine/ir/profile.h"
#include "engine/ir/slices.h"
#include "engine/render/summary.h"

// The plan at a glance.
const char *hd_render_text(const hd_summary *summary, hd_arena *arena);
// Every segment and step, in the order of their launches.
const char *hd_render_steps(const hd_summary *summary, hd_arena *arena);
const char *hd_render_json(const hd_summary *summary, hd_arena *arena);
const char *hd_render_dot(const hd_summary *summary, hd_arena *arena);
// A page to explore. `measured`, which may be NULL, is drawn beside the estimate.
const char *hd_render_html(const hd_summary *summary, const hd_measured *measured, hd_arena *arena);

// Fills in what follows from the steps of a slice: its name, its nodes and its path.
void hd_describe_slice(const hd_plan *plan, hd_arena *arena, hd_slice *slice);

// A measured run of the plan, as a Chrome trace.
const char *hd_render_trace(const hd_plan *plan, const hd_slices *slices, hd_arena *arena);

const char *hd_render_machine_text(const hd_machine *machine, hd_arena *arena);
const char *hd_render_machine_json(const hd_machine *machine, hd_arena *arena);
// A machine file that loads as the same devices and links.
const char *hd_render_machine_yaml(const hd_machine *machine, hd_arena *arena);

// A profile file.
const char *hd_render_profile(const hd_profile *profile, hd_arena *arena);

#endif
