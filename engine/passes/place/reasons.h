// Why each task is where it is, in the user's terms.
#ifndef HD_PASSES_PLACE_REASONS_H
#define HD_PASSES_PLACE_REASONS_H

#include "engine/passes/place/problem.h"

// How a placement as a whole came about.
typedef enum { HD_FROM_ONE_DEVICE, HD_FROM_BANDS, HD_FROM_SEARCH, HD_FROM_MEMORY } hd_origin;

void hd_give_reasons(const hd_problem *problem, hd_origin origin, hd_arena *arena,
                     hd_assignment *assignments);

#endif
