// Puts the vertices of each block in an order that their edges allow, and cuts it into basic
// blocks.
#ifndef HD_PASSES_DEPENDENCES_OUTLINE_H
#define HD_PASSES_DEPENDENCES_OUTLINE_H

#include "engine/passes/passes.h"

// anchors[v] is the task that vertex v is, or belongs next to. Refuses a cycle.
hd_status hd_make_outline(const hd_program *program, const hd_dag *dag, const uint32_t *anchors,
                          hd_arena *arena, hd_outline *out, hd_error *err);

#endif
