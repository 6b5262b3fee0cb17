// Text to ir.
#ifndef HD_LOAD_LOAD_H
#define HD_LOAD_LOAD_H

#include "engine/ir/graph.h"
#include "engine/ir/plan.h"
#include "engine/ir/profile.h"
#include "engine/ir/slices.h"

// Reads a graph, and checks all that does not depend on params or devices. `source` must end in a
// NUL, and live as long as `arena`.
hd_status hd_load_graph(hd_source source, hd_arena *arena, hd_graph **out, hd_error *err);

// Reads settings such as n=1e6, for params and scalars. `err` must not be NULL.
hd_status hd_load_settings(const hd_graph *graph, const heddle_setting *settings, size_t count,
                           hd_arena *arena, hd_overrides *out, hd_error *err);
// Adds an override for each param that stands alone as a dimension of the input and has none yet.
void hd_load_shape(const hd_buffer_decl *input, const heddle_shape *shape, hd_arena *arena,
                   hd_overrides *overrides);

// Reads a machine file, or the text of `nvidia-smi topo -m`. `source` must end in a NUL.
hd_status hd_load_topology(hd_source source, hd_arena *arena, hd_topology *out, hd_error *err);

// Reads what hd_render_profile wrote, in this release or an earlier one. `source` must end in a
// NUL.
hd_status hd_load_profile(hd_source source, hd_arena *arena, hd_profile *out, hd_error *err);

// Reads "auto" (also NULL), "0,2", "split:4", "split:56,8" or "cpu:4". A bare "cpu" or "split"
// takes its count from `topology`, which may be NULL, and any other count must agree with that.
hd_status hd_load_devices_spec(const char *text, const hd_topology *topology, hd_devices_spec *out,
                               hd_error *err);

// Refuses a trace of another graph, of other params, or of another number of devices. The run may
// have followed another plan than `plan`, which is not a rewritten one: each slice gets the steps
// of `plan` that do its nodes' work, and a transfer that `plan` does not have gets none.
hd_status hd_load_trace(hd_source source, const hd_plan *plan, hd_arena *arena, hd_measured *out,
                        hd_error *err);

#endif
