// The part of a plan's JSON that its page has too.
#ifndef HD_RENDER_JSON_H
#define HD_RENDER_JSON_H

#include "engine/render/json_values.h"
#include "engine/render/summary.h"

// All but the lists that grow with the graph.
hd_json hd_json_overview(const hd_summary *summary, hd_arena *arena);

#endif
