// Skewed tiling over launches. A band of blocks goes through all the units before the next band
// starts, so its data stays in the cache. Each unit's band lies back from the one before by its
// longest dependence. O(units^2).
#include <math.h>
#include <stdlib.h>

#include "engine/passes/rewrite/merging.h"

static const double CACHE_SHARE = 0.72;  // That a band's data may take.
static const double LEAST_GAIN = 1.08;
static const double EARLY_SAVING_NS = 300;  // For each band.
enum { MOST_UNITS = 48, MOST_BANDS = 4096, MOST_LEAN = 4 };

typedef struct {
  const hd_unit *units;
  uint32_t count, axis;
  int64_t first, end;  // Of all their blocks along the axis.
  int64_t skews[MOST_UNITS];
  HD_VEC(hd_use) views;  // That they use, without those that overlap one of these.
  double bytes;
  hd_distance_cache *distances;
  const hd_step_graph *graph;
  hd_arena *arena;
} tiler;

static bool may_be_cut(const hd_unit *unit) {
  for (const hd_unit_member *m = unit->members.items; m < unit->members.items + unit->members.count;
       m++)
    if (!m->accesses.items || m->legality->to_batching || !m->legality->is_silent ||
        m->step->waits.count || m->step->record != HD_NONE)
      return false;
  return true;
}

// That along which neighbouring blocks write farthest from each other.
static uint32_t choose_axis(const hd_unit *unit) {
  const hd_located_accesses *all = &unit->members.items[0].accesses;
  uint32_t best = 0;
  int64_t most = 0;
  for (const hd_located_access *a = all->items; a < all->items + all->count; a++)
    for (uint32_t k = 0; a->function->mode & HD_WRITE && k < 3; k++) {
      const hd_axis_terms *terms = &a->function->axes[k];
      if (terms->blocks.lo < terms->blocks.hi && labs(terms->block_bytes) > most)
        best = k, most = labs(terms->block_bytes);
    }
  return best;
}

static int64_t find_skew(const tiler *t, const hd_unit *unit) {
  int64_t skew = t->count ? t->skews[t->count - 1] : 0;
  for (uint32_t u = 0; u < t->count; u++)
    for (uint32_t a = 0; a < t->units[u].members.count; a++)
      for (uint32_t b = 0; b < unit->members.count; b++) {
        hd_distances found = hd_find_distances(&t->units[u].members.items[a].accesses,
                                               &unit->members.items[b].accesses, t->distances);
        if (found.exists) skew = HD_MAX(skew, t->skews[u] + found.blocks[t->axis].hi);
      }
  return skew;
}

static void add_views(tiler *t, const hd_command *step) {
  for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
    uint32_t v = 0;
    while (v < t->views.count && (t->views.items[v].address.allocation != use->address.allocation ||
                                  !hd_box_overlaps(&t->views.items[v].view.box, &use->view.box)))
      v++;
    if (v < t->views.count) continue;
    HD_PUSH(t->arena, t->views, *use);
    t->bytes += (double)hd_view_bytes(t->graph->program, &use->view);
  }
}

static bool add_unit(tiler *t) {
  const hd_unit *unit = &t->units[t->count];
  if (!may_be_cut(unit) || unit->moved_bytes < (double)hd_cache_bytes(t->graph->device) / 2)
    return false;
  if (t->count &&
      !hd_is_planned_before(HD_LAST(unit[-1].members).vertex, unit->members.items[0].vertex))
    return false;
  for (uint32_t v = t->count ? unit[-1].end : unit->first; v < unit->first; v++)
    if (!hd_is_idle(&t->graph->vertices[v])) return false;
  int64_t skew = find_skew(t, unit), first = unit->blocks.first[t->axis],
          end = unit->blocks.end[t->axis];
  if (t->count && (skew > t->skews[t->count - 1] + MOST_LEAN || skew > (t->end - t->first) / 2))
    return false;
  t->first = HD_MIN(t->first, first);
  t->end = HD_MAX(t->end, end);
  t->skews[t->count++] = skew;
  for (uint32_t m = 0; m < unit->members.count; m++) add_views(t, unit->members.items[m].step);
  return true;
}

// Each byte comes from memory once and goes back once, and a band's leading edge is new each time.
static hd_banding cut(const tiler *t, int64_t height) {
  hd_banding made = {.unit_count = t->count, .axis = t->axis};
  double moved_bytes = 0;
  for (uint32_t u = 0; u < t->count; u++) moved_bytes += t->units[u].moved_bytes;
  int64_t lean = t->skews[t->count - 1];
  double miss_rate =
      fmin(2 * t->bytes / moved_bytes + 2.0 * (double)lean / t->count / (double)height, 1);
  for (int64_t top = t->first; top < t->end + lean; top += height)
    for (uint32_t u = 0; u < t->count; u++) {
      hd_band band = {u, t->units[u].blocks};
      int64_t first = HD_MAX(top - t->skews[u], band.blocks.first[t->axis]),
              end = HD_MIN(top + height - t->skews[u], band.blocks.end[t->axis]);
      if (first >= end) continue;
      band.blocks.first[t->axis] = (uint32_t)first;
      band.blocks.end[t->axis] = (uint32_t)end;
      made.duration_ns +=
          hd_estimate_unit(&t->units[u], &band.blocks, miss_rate, t->graph->device) -
          EARLY_SAVING_NS;
      HD_PUSH(t->arena, made.bands, band);
    }
  return made;
}

hd_banding hd_find_bands(const hd_merger *merger, const hd_unit *units, uint32_t count,
                         const hd_step_graph *graph, hd_arena *arena) {
  tiler t = {.units = units,
             .axis = choose_axis(units),
             .first = INT64_MAX,
             .distances = merger->distances,
             .graph = graph,
             .arena = arena};
  while (t.count < HD_MIN(count, MOST_UNITS) && add_unit(&t)) continue;
  hd_banding none = {.unit_count = HD_MAX(t.count, 1)};
  double cache_bytes = (double)hd_cache_bytes(graph->device), whole_ns = 0, given_ns = 0;
  if (t.count < 2 || t.bytes <= cache_bytes) return none;
  double share = CACHE_SHARE * (merger->rewrites & HD_REWRITE_THICKER ? 1.5 : 1) /
                 (merger->rewrites & HD_REWRITE_THINNER ? 1.5 : 1);
  int64_t extent = t.end - t.first,
          height = (int64_t)(share * cache_bytes / t.bytes * (double)extent);
  if (!height || (extent + t.skews[t.count - 1]) / height * t.count > MOST_BANDS) return none;
  hd_banding made = cut(&t, height);
  for (const hd_unit *unit = units; unit < units + t.count; unit++) {
    whole_ns += hd_estimate_unit(unit, &unit->blocks, 1, graph->device);
    given_ns += unit->duration_ns;
  }
  // The estimates know nothing of a kernel that a `cost` or a profile says is far slower.
  bool pays = made.duration_ns * LEAST_GAIN < whole_ns && given_ns < 2 * whole_ns;
  made.duration_ns *= given_ns / whole_ns;
  return pays || merger->rewrites & HD_REWRITE_LARGE ? made : none;
}
