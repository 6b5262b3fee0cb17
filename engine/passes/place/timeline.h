// When one device is taken. It remembers a bounded number of idle gaps, so that finding room is
// O(1). All zeros is free from time 0.
#ifndef HD_PASSES_PLACE_TIMELINE_H
#define HD_PASSES_PLACE_TIMELINE_H

#include "engine/base/arena.h"

enum { HD_TIMELINE_GAPS = 32 };

typedef struct {
  double start_ns, end_ns;
} hd_gap;

typedef struct {
  double free_ns;  // From here on.
  uint32_t gap_count;
  hd_gap gaps[HD_TIMELINE_GAPS];  // Earliest first.
} hd_timeline;

// The earliest start, from `ready_ns` on, that has room for `length_ns`.
double hd_timeline_find(const hd_timeline *timeline, double ready_ns, double length_ns);
// `start_ns` must come from hd_timeline_find.
void hd_timeline_take(hd_timeline *timeline, double start_ns, double length_ns);
// Takes all the time before `until_ns`.
void hd_timeline_close(hd_timeline *timeline, double until_ns);

#endif
