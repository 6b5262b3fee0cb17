#include "engine/passes/place/timeline.h"

#include <string.h>

double hd_timeline_find(const hd_timeline *timeline, double ready_ns, double length_ns) {
  if (length_ns == 0 || ready_ns >= timeline->free_ns) return ready_ns;
  double best_ns = timeline->free_ns;
  for (uint32_t i = timeline->gap_count; i-- > 0 && timeline->gaps[i].end_ns > ready_ns;) {
    double start_ns = HD_MAX(timeline->gaps[i].start_ns, ready_ns);
    if (start_ns + length_ns <= timeline->gaps[i].end_ns) best_ns = start_ns;
  }
  return best_ns;
}

static void remove_gap(hd_timeline *timeline, uint32_t i) {
  memmove(&timeline->gaps[i], &timeline->gaps[i + 1], (--timeline->gap_count - i) * sizeof(hd_gap));
}

// When there is no room, the earliest gap is forgotten.
static void add_gap(hd_timeline *timeline, hd_gap gap) {
  if (gap.end_ns <= gap.start_ns) return;
  if (timeline->gap_count == HD_TIMELINE_GAPS) remove_gap(timeline, 0);
  uint32_t i = timeline->gap_count++;
  for (; i > 0 && timeline->gaps[i - 1].start_ns > gap.start_ns; i--)
    timeline->gaps[i] = timeline->gaps[i - 1];
  timeline->gaps[i] = gap;
}

void hd_timeline_take(hd_timeline *timeline, double start_ns, double length_ns) {
  if (length_ns == 0) return;
  if (start_ns >= timeline->free_ns) {
    add_gap(timeline, (hd_gap){timeline->free_ns, start_ns});
    timeline->free_ns = start_ns + length_ns;
    return;
  }
  for (uint32_t i = timeline->gap_count; i-- > 0;) {
    hd_gap gap = timeline->gaps[i];
    if (gap.start_ns > start_ns) continue;
    remove_gap(timeline, i);
    add_gap(timeline, (hd_gap){gap.start_ns, start_ns});
    add_gap(timeline, (hd_gap){start_ns + length_ns, gap.end_ns});
    return;
  }
}

void hd_timeline_close(hd_timeline *timeline, double until_ns) {
  timeline->free_ns = HD_MAX(timeline->free_ns, until_ns);
  timeline->gap_count = 0;
}
