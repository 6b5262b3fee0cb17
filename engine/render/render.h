// A plan, for people and for programs. Both show a loop's body once.
#ifndef HD_RENDER_RENDER_H
#define HD_RENDER_RENDER_H

#include "engine/ir/plan.h"

const char *hd_render_text(const hd_plan *plan, hd_arena *arena);
const char *hd_render_json(const hd_plan *plan, hd_arena *arena);

#endif
