// The user's files that a plan was made from.
#ifndef HD_API_READ_FILES_H
#define HD_API_READ_FILES_H

#include "engine/api/handles.h"

// Fills in plan->files, once the plan has its program and its code.
void hd_list_read_files(const hd_graph *graph, heddle_plan *plan, hd_arena *arena);

#endif
