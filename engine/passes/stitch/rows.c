// The dependence test between rows. A stride or a displacement is *inner* if it is shorter than the
// step from one row to the next. The inner ones must stay within that step, and the others must be
// multiples of a period that holds all the rows. O(patterns * accesses) for each buffer.
#include <stdlib.h>

#include "engine/passes/stitch/stitch.h"

enum { MOST_CUTS = 12 };

static hd_cut cut_along(const hd_stitching *s, uint32_t task, uint32_t first_axis,
                        uint32_t end_axis, hd_arena *arena) {
  hd_cut cut = {.rows = 1};
  for (uint32_t axis = first_axis; axis < end_axis; axis++)
    cut.rows *= s->facts[task]->domain.extents[axis];
  hd_phase phase = {task, &s->program->tasks.items[task], false, first_axis, end_axis, NULL};
  cut.phases.items = HD_COPY_ARRAY(arena, hd_phase, &phase, 1);
  cut.phases.count = cut.phases.capacity = 1;
  return cut;
}

hd_cuts hd_list_cuts(const hd_stitching *s, uint32_t task, hd_arena *arena) {
  const heddle_shape *domain = &s->facts[task]->domain;
  const hd_reduction *reduction = s->program->tasks.items[task].map->reduction;
  hd_cuts cuts = {0};
  for (uint32_t first = 0; first < domain->rank; first++)
    for (uint32_t last = first; last < domain->rank && domain->extents[first] > 1; last++) {
      if (reduction && last >= reduction->first_axis && first < reduction->end_axis) break;
      if (domain->extents[last] > 1 && cuts.count < MOST_CUTS)
        HD_PUSH(arena, cuts, cut_along(s, task, first, last + 1, arena));
    }
  HD_PUSH(arena, cuts, cut_along(s, task, 0, 0, arena));
  return cuts;
}

// The offsets of a pattern's first row.
typedef struct {
  int64_t low, high;     // With the inner strides alone.
  int64_t below, above;  // What the others may add.
  int64_t period;
} reach;

static int64_t common_divisor(int64_t a, int64_t b) {
  return b ? common_divisor(b, a % b) : llabs(a);
}

static void extend(reach *r, int64_t stride, int64_t count, int64_t row_stride) {
  if (count <= 1) return;
  bool is_inner = !row_stride || llabs(stride) < row_stride;
  int64_t *falling = is_inner ? &r->low : &r->below, *rising = is_inner ? &r->high : &r->above;
  *(stride < 0 ? falling : rising) += stride * (count - 1);
  if (!is_inner) r->period = common_divisor(r->period, stride);
}

static reach find_reach(const hd_phase *phase, const heddle_shape *domain, const hd_pattern *p,
                        int64_t row_stride) {
  reach r = {.low = p->affine.start, .high = p->affine.start};
  for (uint32_t axis = 0; axis < domain->rank; axis++)
    if (axis < phase->first_axis || axis >= phase->end_axis)
      extend(&r, p->affine.strides[axis], domain->extents[axis], row_stride);
  for (uint32_t i = 0; i < p->displacement_count; i++)
    extend(&r, p->displacements[i].stride, p->displacements[i].count, row_stride);
  return r;
}

bool hd_meets_a_store(const hd_cut *cut, const hd_view *view) {
  for (const hd_phase *p = cut->phases.items; p < cut->phases.items + cut->phases.count; p++)
    HD_FOR_STORES (a, p)
      if (hd_views_overlap(&a->view, view)) return true;
  return false;
}

static bool is_written_by_prologue(const hd_cut *cut, uint32_t buffer) {
  for (const hd_phase *p = cut->phases.items; p->is_prologue; p++)
    for (uint32_t a = 0; a <= p->task->map->stored_count; a++)
      if (p->task->accesses[a].view.buffer == buffer) return true;
  return false;
}

// Takes one more pattern into *rows, whose `span` is that of the first row.
static bool take_pattern(const hd_phase *phase, const heddle_shape *domain, const hd_pattern *p,
                         bool is_whole, hd_local *rows) {
  int64_t stride =
      is_whole ? 0 : hd_stride_along(&p->affine, domain, phase->first_axis, phase->end_axis);
  if (!is_whole && (stride <= 0 || (rows->span && stride != rows->row_stride))) return false;
  reach r = find_reach(is_whole ? &(hd_phase){0} : phase, domain, p, stride);
  if (r.low + r.below < 0) return false;
  if (stride && r.low / stride != r.high / stride) return false;
  int64_t corner = stride ? r.low / stride * stride : r.low;
  int64_t first = corner + r.below, end = stride ? corner + r.above + stride : r.high + 1;
  if (rows->span) {
    r.period = common_divisor(r.period, first - rows->first);
    end = HD_MAX(end, rows->first + rows->span);
    first = HD_MIN(first, rows->first);
  }
  *rows = (hd_local){rows->buffer, first, stride ? common_divisor(rows->period, r.period) : 0,
                     stride, .span = end - first};
  return true;
}

bool hd_find_rows(const hd_stitching *s, const hd_cut *cut, uint32_t buffer, hd_local *out) {
  bool is_whole = cut->rows == 1 || is_written_by_prologue(cut, buffer);
  *out = (hd_local){.buffer = buffer};
  for (const hd_phase *p = cut->phases.items; p < cut->phases.items + cut->phases.count; p++) {
    const hd_phase_facts *facts = s->facts[p->id];
    const hd_pattern *patterns = facts->patterns.items;
    for (const hd_pattern *own = patterns; own < patterns + facts->patterns.count; own++) {
      const hd_view *view = &p->task->accesses[own->access].view;
      if (view->buffer == buffer && hd_meets_a_store(cut, view) &&
          !take_pattern(p, &facts->domain, own, is_whole, out))
        return false;
    }
  }
  out->span += (cut->rows - 1) * out->row_stride;
  return !out->period || out->period >= cut->rows * out->row_stride;
}

bool hd_rows_are_apart(const hd_stitching *s, const hd_cut *cut) {
  hd_local rows;
  for (const hd_phase *p = cut->phases.items; p < cut->phases.items + cut->phases.count; p++)
    for (uint32_t a = 0; cut->rows > 1 && a <= p->task->map->stored_count; a++)
      if (!hd_find_rows(s, cut, p->task->accesses[a].view.buffer, &rows)) return false;
  return true;
}
