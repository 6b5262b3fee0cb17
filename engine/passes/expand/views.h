// Views and shapes, by the axes that the user sees: an axis that is indexed is none of those.
#ifndef HD_PASSES_EXPAND_VIEWS_H
#define HD_PASSES_EXPAND_VIEWS_H

#include "engine/ir/program.h"

// "f32[4, 8]".
const char *hd_view_describe(const hd_program *program, const hd_view *view, hd_arena *arena);
// In elements.
int64_t hd_view_stride(const hd_program *program, const hd_view *view, uint32_t axis);
// The part of it from `first` to `end` along an axis. A view with no axes stays whole.
hd_view hd_view_cut(const hd_view *view, uint32_t axis, int64_t first, int64_t end);

// Widens `shape` to what it and `other` broadcast to. False, with no change, where they do not.
bool hd_shape_broadcast(heddle_shape *shape, const heddle_shape *other);

#endif
