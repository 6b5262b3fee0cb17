// Three tests, from cheap to dear: all that is behind the start of a device's current segment is
// marked as settled for it; a vector clock says which launches of segments are over; and the rest
// is a breadth-first search backwards, which each question resumes where the last one stopped.
#include "engine/verify/moments.h"

enum { LARGEST_FAN_NEARBY = 32 };

typedef struct {
  uint32_t step;  // HD_NONE for the start or end of a segment.
  uint32_t device;
  uint32_t launch;  // Of its segment, from 1.
  uint32_t first_source, end_source;
  uint32_t settled;       // A bit for each device.
  uint32_t seen_by, via;  // The moment whose search reached it, and the witness.
} moment;

struct hd_moments {
  const hd_plan *plan;
  moment *moments;
  uint32_t count, launch_count;
  hd_ids sources;
  uint32_t *clocks;  // [moment * device_count + device]: its latest launch that is over.
  uint32_t first_step;
  uint32_t *step_moments, *event_moments;
  hd_ids recorded;  // The events that have a moment.
  uint32_t device_ends[HD_MAX_DEVICES];
  const hd_segment *segment;
  uint32_t start;  // Of the current segment.
  hd_ids queue;
  uint32_t queue_head;
  hd_arena *arena;
};

hd_moments *hd_moments_create(const hd_plan *plan, hd_arena *arena) {
  hd_moments *t = HD_NEW(arena, hd_moments);
  t->plan = plan;
  t->event_moments = hd_new_ids(arena, plan->event_segments.count);
  t->arena = hd_arena_child(arena);
  return t;
}

void hd_moments_restart(hd_moments *t, const hd_plan_block *block, uint32_t laps) {
  const hd_plan *plan = t->plan;
  hd_arena *arena = t->arena;
  for (uint32_t i = 0; i < t->recorded.count; i++) t->event_moments[t->recorded.items[i]] = HD_NONE;
  hd_arena_clear(arena);
  uint32_t first_step = plan->segments.items[block->first].first;
  uint32_t step_count = plan->segments.items[block->end - 1].end - first_step;
  size_t most = laps * (step_count + 2 * (size_t)(block->end - block->first));
  *t = (hd_moments){.plan = plan,
                    .moments = HD_NEW_ARRAY(arena, moment, most),
                    .clocks = HD_NEW_ARRAY(arena, uint32_t, most * plan->machine.device_count),
                    .first_step = first_step,
                    .step_moments = hd_new_ids(arena, step_count),
                    .event_moments = t->event_moments,
                    .arena = arena};
  for (uint32_t d = 0; d < HD_MAX_DEVICES; d++) t->device_ends[d] = HD_NONE;
}

static uint32_t *clock_of(const hd_moments *t, uint32_t id) {
  return t->clocks + (size_t)id * t->plan->machine.device_count;
}

static uint32_t add_moment(hd_moments *t, uint32_t step) {
  t->moments[t->count] = (moment){step,
                                  t->segment->device,
                                  t->launch_count,
                                  t->sources.count,
                                  t->sources.count,
                                  .seen_by = HD_NONE};
  return t->count++;
}

// Puts the latest moment after `source`, which may be HD_NONE.
static void follow(hd_moments *t, uint32_t source) {
  if (source == HD_NONE) return;
  HD_PUSH(t->arena, t->sources, source);
  t->moments[t->count - 1].end_source++;
  uint32_t *now = clock_of(t, t->count - 1), *then = clock_of(t, source);
  for (uint32_t d = 0; d < t->plan->machine.device_count; d++) now[d] = HD_MAX(now[d], then[d]);
}

// `event` may be HD_NONE.
static void record(hd_moments *t, uint32_t event, uint32_t moment_id) {
  if (event == HD_NONE) return;
  t->event_moments[event] = moment_id;
  HD_PUSH(t->arena, t->recorded, event);
}

static void follow_waits(hd_moments *t, const hd_waits *waits) {
  for (uint32_t i = 0; i < waits->count; i++) follow(t, t->event_moments[waits->items[i].event]);
}

// Marks all that is behind the start of the current segment as settled for its device.
static void settle(hd_moments *t) {
  uint32_t bit = UINT32_C(1) << t->segment->device;
  t->queue.count = 0;
  HD_PUSH(t->arena, t->queue, t->start);
  while (t->queue.count) {
    moment *m = &t->moments[t->queue.items[--t->queue.count]];
    if (m->settled & bit) continue;
    m->settled |= bit;
    for (uint32_t i = m->first_source; i < m->end_source; i++)
      HD_PUSH(t->arena, t->queue, t->sources.items[i]);
  }
}

void hd_moments_start_segment(hd_moments *t, uint32_t segment) {
  t->segment = &t->plan->segments.items[segment];
  t->launch_count++;
  t->start = add_moment(t, HD_NONE);
  follow(t, t->device_ends[t->segment->device]);
  follow_waits(t, &t->segment->waits);
  settle(t);
}

static bool is_settled(const hd_moments *t, uint32_t id) {
  return t->moments[id].settled >> t->segment->device & 1;
}

static void reach_sources(hd_moments *t, uint32_t id) {
  uint32_t now = t->count - 1;
  for (uint32_t i = t->moments[id].first_source; i < t->moments[id].end_source; i++) {
    uint32_t source = t->sources.items[i];
    moment *m = &t->moments[source];
    if (m->seen_by == now || is_settled(t, source)) continue;
    m->seen_by = now;
    m->via = id != now ? t->moments[id].via : source > t->start ? source : now;
    HD_PUSH(t->arena, t->queue, source);
  }
}

uint32_t hd_moments_add_step(hd_moments *t, uint32_t step_id) {
  const hd_step *step = &t->plan->steps.items[step_id];
  uint32_t now = t->step_moments[step_id - t->first_step] = add_moment(t, step_id);
  follow(t, t->start);
  for (uint32_t i = 0; i < step->preds.count; i++)
    follow(t, hd_moments_latest_of(t, step->preds.items[i]));
  follow_waits(t, &step->waits);
  record(t, step->record, now);

  t->queue.count = t->queue_head = 0;
  reach_sources(t, now);
  for (uint32_t i = 0, direct = t->queue.count; i < direct; i++) {
    const moment *m = &t->moments[t->queue.items[i]];
    if (m->end_source - m->first_source <= LARGEST_FAN_NEARBY) reach_sources(t, t->queue.items[i]);
  }
  return now;
}

void hd_moments_end_segment(hd_moments *t) {
  uint32_t end = add_moment(t, HD_NONE);
  for (uint32_t id = t->start; id < end; id++) follow(t, id);
  clock_of(t, end)[t->segment->device] = t->launch_count;
  t->device_ends[t->segment->device] = end;
  record(t, t->segment->record, end);
}

uint32_t hd_moments_step_of(const hd_moments *t, uint32_t moment_id) {
  return t->moments[moment_id].step;
}

uint32_t hd_moments_latest_of(const hd_moments *t, uint32_t step) {
  return t->step_moments[step - t->first_step];
}

static uint32_t witness_by_clock(const hd_moments *t, const moment *earlier) {
  uint32_t now = t->count - 1;
  const moment *m = &t->moments[now];
  for (uint32_t i = m->first_source;
       i < HD_MIN(m->end_source, m->first_source + LARGEST_FAN_NEARBY); i++) {
    uint32_t source = t->sources.items[i];
    if (source >= t->start && clock_of(t, source)[earlier->device] >= earlier->launch)
      return source;
  }
  return now;
}

uint32_t hd_moments_precedes(hd_moments *t, uint32_t moment_id, bool search) {
  uint32_t now = t->count - 1;
  const moment *earlier = &t->moments[moment_id];
  if (moment_id == now) return now;
  if (is_settled(t, moment_id)) return t->start;
  if (earlier->seen_by != now && clock_of(t, now)[earlier->device] >= earlier->launch)
    return witness_by_clock(t, earlier);
  while (search && earlier->seen_by != now && t->queue_head < t->queue.count)
    reach_sources(t, t->queue.items[t->queue_head++]);
  return earlier->seen_by == now ? earlier->via : HD_NONE;
}

uint32_t hd_moments_both(const hd_moments *t, uint32_t a, uint32_t b) {
  if (a == HD_NONE || b == HD_NONE) return a == HD_NONE ? b : a;
  if (a == t->start || b == t->start) return HD_MAX(a, b);
  return a == b ? a : t->count - 1;
}
