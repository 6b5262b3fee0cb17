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
  moment *items;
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
  hd_moments *moments = HD_NEW(arena, hd_moments);
  moments->plan = plan;
  moments->event_moments = hd_new_ids(arena, plan->event_segments.count);
  moments->arena = hd_arena_child(arena);
  return moments;
}

void hd_moments_restart(hd_moments *moments, const hd_plan_block *block, uint32_t laps) {
  const hd_plan *plan = moments->plan;
  hd_arena *arena = moments->arena;
  for (uint32_t i = 0; i < moments->recorded.count; i++)
    moments->event_moments[moments->recorded.items[i]] = HD_NONE;
  hd_arena_clear(arena);
  uint32_t first_step = plan->segments.items[block->first].first;
  uint32_t step_count = plan->segments.items[block->end - 1].end - first_step;
  size_t most = laps * (step_count + 2 * (size_t)(block->end - block->first));
  *moments =
      (hd_moments){.plan = plan,
                   .items = HD_NEW_ARRAY(arena, moment, most),
                   .clocks = HD_NEW_ARRAY(arena, uint32_t, most * plan->machine.device_count),
                   .first_step = first_step,
                   .step_moments = hd_new_ids(arena, step_count),
                   .event_moments = moments->event_moments,
                   .arena = arena};
  for (uint32_t d = 0; d < HD_MAX_DEVICES; d++) moments->device_ends[d] = HD_NONE;
}

static uint32_t *clock_of(const hd_moments *moments, uint32_t id) {
  return moments->clocks + (size_t)id * moments->plan->machine.device_count;
}

static uint32_t add_moment(hd_moments *moments, uint32_t step) {
  moments->items[moments->count] = (moment){step,
                                            moments->segment->device,
                                            moments->launch_count,
                                            moments->sources.count,
                                            moments->sources.count,
                                            .seen_by = HD_NONE};
  return moments->count++;
}

// Puts the latest moment after `source`, which may be HD_NONE.
static void follow(hd_moments *moments, uint32_t source) {
  if (source == HD_NONE) return;
  HD_PUSH(moments->arena, moments->sources, source);
  moments->items[moments->count - 1].end_source++;
  uint32_t *now = clock_of(moments, moments->count - 1), *then = clock_of(moments, source);
  for (uint32_t d = 0; d < moments->plan->machine.device_count; d++)
    now[d] = HD_MAX(now[d], then[d]);
}

// `event` may be HD_NONE.
static void record(hd_moments *moments, uint32_t event, uint32_t moment_id) {
  if (event == HD_NONE) return;
  moments->event_moments[event] = moment_id;
  HD_PUSH(moments->arena, moments->recorded, event);
}

static void follow_waits(hd_moments *moments, const hd_waits *waits) {
  for (uint32_t i = 0; i < waits->count; i++)
    follow(moments, moments->event_moments[waits->items[i].event]);
}

// Marks all that is behind the start of the current segment as settled for its device.
static void settle(hd_moments *moments) {
  uint32_t bit = UINT32_C(1) << moments->segment->device;
  moments->queue.count = 0;
  HD_PUSH(moments->arena, moments->queue, moments->start);
  while (moments->queue.count) {
    moment *m = &moments->items[moments->queue.items[--moments->queue.count]];
    if (m->settled & bit) continue;
    m->settled |= bit;
    for (uint32_t i = m->first_source; i < m->end_source; i++)
      HD_PUSH(moments->arena, moments->queue, moments->sources.items[i]);
  }
}

void hd_moments_start_segment(hd_moments *moments, uint32_t segment) {
  moments->segment = &moments->plan->segments.items[segment];
  moments->launch_count++;
  moments->start = add_moment(moments, HD_NONE);
  follow(moments, moments->device_ends[moments->segment->device]);
  follow_waits(moments, &moments->segment->waits);
  settle(moments);
}

static bool is_settled(const hd_moments *moments, uint32_t id) {
  return moments->items[id].settled >> moments->segment->device & 1;
}

static void reach_sources(hd_moments *moments, uint32_t id) {
  uint32_t now = moments->count - 1;
  for (uint32_t i = moments->items[id].first_source; i < moments->items[id].end_source; i++) {
    uint32_t source = moments->sources.items[i];
    moment *m = &moments->items[source];
    if (m->seen_by == now || is_settled(moments, source)) continue;
    m->seen_by = now;
    m->via = id != now ? moments->items[id].via : source > moments->start ? source : now;
    HD_PUSH(moments->arena, moments->queue, source);
  }
}

uint32_t hd_moments_add_step(hd_moments *moments, uint32_t step_id) {
  const hd_step *step = &moments->plan->steps.items[step_id];
  uint32_t now = moments->step_moments[step_id - moments->first_step] =
      add_moment(moments, step_id);
  follow(moments, moments->start);
  for (uint32_t i = 0; i < step->preds.count; i++)
    follow(moments, hd_moments_latest_of(moments, step->preds.items[i]));
  follow_waits(moments, &step->waits);
  record(moments, step->record, now);

  moments->queue.count = moments->queue_head = 0;
  reach_sources(moments, now);
  for (uint32_t i = 0, direct = moments->queue.count; i < direct; i++) {
    const moment *m = &moments->items[moments->queue.items[i]];
    if (m->end_source - m->first_source <= LARGEST_FAN_NEARBY)
      reach_sources(moments, moments->queue.items[i]);
  }
  return now;
}

void hd_moments_end_segment(hd_moments *moments) {
  uint32_t end = add_moment(moments, HD_NONE);
  for (uint32_t id = moments->start; id < end; id++) follow(moments, id);
  clock_of(moments, end)[moments->segment->device] = moments->launch_count;
  moments->device_ends[moments->segment->device] = end;
  record(moments, moments->segment->record, end);
}

uint32_t hd_moments_step_of(const hd_moments *moments, uint32_t moment_id) {
  return moments->items[moment_id].step;
}

uint32_t hd_moments_latest_of(const hd_moments *moments, uint32_t step) {
  return moments->step_moments[step - moments->first_step];
}

static uint32_t witness_by_clock(const hd_moments *moments, const moment *earlier) {
  uint32_t now = moments->count - 1;
  const moment *m = &moments->items[now];
  for (uint32_t i = m->first_source;
       i < HD_MIN(m->end_source, m->first_source + LARGEST_FAN_NEARBY); i++) {
    uint32_t source = moments->sources.items[i];
    if (source >= moments->start && clock_of(moments, source)[earlier->device] >= earlier->launch)
      return source;
  }
  return now;
}

uint32_t hd_moments_precedes(hd_moments *moments, uint32_t moment_id, bool search) {
  uint32_t now = moments->count - 1;
  const moment *earlier = &moments->items[moment_id];
  if (moment_id == now) return now;
  if (is_settled(moments, moment_id)) return moments->start;
  if (earlier->seen_by != now && clock_of(moments, now)[earlier->device] >= earlier->launch)
    return witness_by_clock(moments, earlier);
  while (search && earlier->seen_by != now && moments->queue_head < moments->queue.count)
    reach_sources(moments, moments->queue.items[moments->queue_head++]);
  return earlier->seen_by == now ? earlier->via : HD_NONE;
}

uint32_t hd_moments_both(const hd_moments *moments, uint32_t a, uint32_t b) {
  if (a == HD_NONE || b == HD_NONE) return a == HD_NONE ? b : a;
  if (a == moments->start || b == moments->start) return HD_MAX(a, b);
  return a == b ? a : moments->count - 1;
}
