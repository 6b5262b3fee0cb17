// What the page of a plan draws.
#ifndef HD_RENDER_PAGE_DATA_H
#define HD_RENDER_PAGE_DATA_H

#include "engine/ir/slices.h"
#include "engine/render/summary.h"

// JSON that only page/model.js reads, so it may change with any release. `measured` may be NULL.
const char *hd_page_data(const hd_summary *summary, const hd_measured *measured, hd_arena *arena);

#endif
