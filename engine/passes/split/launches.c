// Finds from a launch's footprints how it can be cut. Parts that meet would still give the right
// result, as blocks may run in any order, but only by taking turns. O(parts) footprints.
#include "engine/passes/split/splitter.h"
#include "engine/ptx/analyses.h"

// Later axes of a grid are mostly the outer ones of its arrays, whose halos are contiguous.
static const double CLEAR_GAIN = 1.1;
// CUDA's limit, less what a part adds.
enum { MOST_PARAM_BYTES = 32764 - HD_PART_ARG_COUNT * sizeof(uint32_t) };

// ---- Code

static const char *judge_kernel(const hd_splitter *s, uint32_t id) {
  uint32_t m = s->program->kernels.items[id].module;
  const hd_module_info *module = &s->info->modules[m];
  hd_ptx_origin origin = hd_ptx_origin_of(s->program, m, module);
  for (uint32_t d = 0; d < s->machine->device_count; d++) {
    uint32_t arch = s->machine->devices[d].arch;
    if (hd_find_missing(module, arch) || (d && arch == s->machine->devices[d - 1].arch)) continue;
    const hd_ptx *ptx = hd_image_for(module, arch)->parsed;
    hd_legality legality =
        hd_ptx_judge(ptx, hd_ptx_find(ptx, s->info->kernels[id]->symbol), arch, &origin, s->arena);
    if (legality.to_rewriting) return legality.to_rewriting;
    if (legality.to_batching) return legality.to_batching;
  }
  return "";
}

const char *hd_obstacle_to_splitting(hd_splitter *s, const hd_task *task) {
  const hd_launch *launch = task->launch;
  const hd_indirection *indirection = s->program->kernels.items[launch->kernel].indirection;
  if (indirection && indirection->has_grid) return "its grid is known only in the run";
  if (launch->symbol_count) return "it has symbols";
  if (launch->is_cooperative) return "it is a cooperative launch";
  if (launch->cluster[0] ||
      (task->footprint->slice && s->info->kernels[launch->kernel]->cluster[0]))
    return "it is launched in clusters";
  if (hd_is_wholly_trusted(task->footprint)) return task->footprint->trust;
  if (hd_sliced_kernel(task->footprint->slice)->param_bytes > MOST_PARAM_BYTES)
    return "its arguments leave no room for those of a part";
  if (!s->obstacles[launch->kernel]) s->obstacles[launch->kernel] = judge_kernel(s, launch->kernel);
  return *s->obstacles[launch->kernel] ? s->obstacles[launch->kernel] : NULL;
}

static uint32_t find_part_kernel(hd_splitter *s, hd_part_kernel wanted) {
  const hd_part_kernel *all = s->made.kernels.items;
  uint32_t i = 0;
  while (i < s->made.kernels.count &&
         (all[i].kernel != wanted.kernel || all[i].axis != wanted.axis))
    i++;
  if (i == s->made.kernels.count) HD_PUSH(s->arena, s->made.kernels, wanted);
  return s->program->kernels.count + i;
}

// ---- Ranges of blocks

typedef struct {
  hd_declared_launch launch;  // Its query is for the range.
  hd_footprint footprint;
  hd_planned_accesses *accesses;  // By pointer.
} range;

static range open_slice(const hd_splitter *s, const hd_task *task, const hd_program_slice *slice,
                        uint32_t axis, int64_t first, int64_t end) {
  range r = {.launch = hd_open_launch(s->program, task->footprint->declared, slice, s->brief)};
  r.launch.query.first[3 + axis] = (uint32_t)first;
  r.launch.query.end[3 + axis] = (uint32_t)end;
  r.footprint = hd_find_footprint(&r.launch.query, s->brief, hd_arena_child(s->brief));
  r.footprint.follows_other_pointer |= r.footprint.failure != NULL;
  r.accesses = HD_NEW_ARRAY(s->brief, hd_planned_accesses, r.launch.pointers.count);
  for (uint32_t p = 0; p < r.launch.pointers.count; p++)
    r.accesses[p] = hd_plan_pointer(&r.launch, &r.footprint, p, s->brief).accesses;
  return r;
}

static range open_range(const hd_splitter *s, const hd_task *task, uint32_t axis, int64_t first,
                        int64_t end) {
  return open_slice(s, task, task->footprint->slice, axis, first, end);
}

static hd_planned_accesses list_accesses(const range *r, hd_arena *arena) {
  hd_planned_accesses all = {0};
  for (uint32_t p = 0; p < r->launch.pointers.count; p++)
    for (uint32_t a = 0; a < r->accesses[p].count; a++)
      HD_PUSH(arena, all, r->accesses[p].items[a]);
  return all;
}

hd_planned_accesses hd_first_part_accesses(hd_splitter *s, const hd_task *task,
                                           const hd_split *split) {
  int64_t end = hd_divide_up(task->launch->grid[split->axis], split->parts);
  range r = open_range(s, task, split->axis, 0, end);
  return list_accesses(&r, s->brief);
}

// False unless a box that is written through `pointer` in a meets one of b's, or the reverse.
static bool find_meeting(const range *a, uint32_t pointer, const range *b, hd_arena *arena,
                         hd_view *out) {
  hd_planned_accesses others = list_accesses(b, arena);
  for (uint32_t i = 0; i < a->accesses[pointer].count; i++)
    for (const hd_planned_access *x = &a->accesses[pointer].items[i], *y = others.items;
         y < others.items + others.count; y++) {
      if (x->view.buffer != y->view.buffer || !((x->mode | y->mode) & HD_WRITE) ||
          !hd_box_overlaps(&x->view.box, &y->view.box))
        continue;
      *out = (hd_view){.buffer = x->view.buffer, .box = hd_box_meet(&x->view.box, &y->view.box)};
      return true;
    }
  return false;
}

// ---- Private copies

static bool is_read(const hd_ptx_kernel *kernel, uint32_t id) {
  for (const hd_ptx_instruction *i = kernel->code.items;
       i < kernel->code.items + kernel->code.count; i++)
    for (uint32_t k = 0; k < i->source_count; k++)
      if (i->sources[k].id == id) return true;
  return false;
}

// HD_OP_COUNT unless it is an atomic that a map over that type can stand for.
static hd_op combining_op(const hd_ptx_kernel *kernel, const hd_ptx_instruction *i, hd_type type) {
  if (i->op != HD_PTX_ATOM || i->length != 1 || i->type.is_pair || i->type.bits < 32 ||
      i->type.bits != 8 * hd_type_size(type) || hd_type_is_complex(type) ||
      hd_ptx_is_real(i->type) != hd_type_is_float(type) ||
      (i->result_count && is_read(kernel, i->results[0].id)))
    return HD_OP_COUNT;
  bool has_order =
      hd_type_is_integer(type) && hd_type_is_signed(type) == (i->type.kind == HD_PTX_SIGNED);
  switch (i->mode) {
    case HD_DOT_ADD: return HD_OP_ADD;
    case HD_DOT_MIN: return has_order ? HD_OP_MIN : HD_OP_COUNT;
    case HD_DOT_MAX: return has_order ? HD_OP_MAX : HD_OP_COUNT;
    case HD_DOT_AND: return HD_OP_BIT_AND;
    case HD_DOT_OR: return HD_OP_BIT_OR;
    case HD_DOT_XOR: return HD_OP_BIT_XOR;
    default: return HD_OP_COUNT;
  }
}

// No other pointer of the launch may see what it updates.
static bool find_private_copy(const range *whole, uint32_t p, hd_private_copy *out) {
  const hd_pointer_arg *pointer = &whole->launch.pointers.items[p];
  const hd_footprint *footprint = &whole->footprint;
  if (!whole->accesses[p].count || footprint->escaped >> p & 1 || footprint->follows_other_pointer)
    return false;
  *out = (hd_private_copy){pointer->arg->access, HD_OP_COUNT, whole->accesses[p].items[0].view.box};
  for (uint32_t k = 0; k < footprint->sections.count; k++) {
    if (footprint->sections.items[k].pointer != p) continue;
    hd_op op = combining_op(hd_sliced_kernel(whole->launch.query.slice),
                            footprint->sections.items[k].instruction, pointer->buffer->type);
    if (op == HD_OP_COUNT || (out->op != HD_OP_COUNT && op != out->op)) return false;
    out->op = op;
  }
  for (uint32_t a = 1; a < whole->accesses[p].count; a++)
    out->box = hd_box_hull(&out->box, &whole->accesses[p].items[a].view.box);
  for (uint32_t q = 0; q < whole->launch.pointers.count; q++)
    for (uint32_t a = 0; q != p && a < whole->accesses[q].count; a++)
      if (whole->launch.pointers.items[q].buffer == pointer->buffer &&
          hd_box_overlaps(&whole->accesses[q].items[a].view.box, &out->box))
        return false;
  return out->op != HD_OP_COUNT && pointer->buffer->role != HEDDLE_INPUT;
}

// ---- Meetings

typedef struct {
  hd_splitter *s;
  const hd_task *task;
  hd_split *split;
  range whole;
  bool is_thorough;
  uint64_t private_pointers;  // A bit for each.
} checker;

// A part may run on any kind of GPU, so the code for each must allow the same copy.
static bool find_common_copy(const checker *c, uint32_t p, hd_private_copy *out) {
  const hd_task_footprint *note = c->task->footprint;
  if (!find_private_copy(&c->whole, p, out)) return false;
  for (uint32_t i = 0; i < note->other_slice_count; i++) {
    range other = open_slice(c->s, c->task, note->other_slices[i], 0, 0, c->task->launch->grid[0]);
    hd_private_copy own;
    if (!find_private_copy(&other, p, &own) || own.op != out->op ||
        !hd_box_equal(&own.box, &out->box))
      return false;
  }
  return true;
}

static const char *say_meeting(const checker *c, const range *a, const range *b,
                               const hd_view *view) {
  hd_splitter *s = c->s;
  const char *blocks =
      c->is_thorough ? hd_find_race(&a->launch, &b->launch, view, &s->effort, s->brief) : NULL;
  if (blocks) return hd_strdup(s->arena, blocks);
  return hd_format(
      s->arena, "blocks in different parts may touch %s, and one may write it",
      hd_buffer_format_part(&s->program->buffers.items[view->buffer], &view->box, s->brief));
}

// Between the parts from `first` to `end`, by halves.
static const char *check_parts(checker *c, uint32_t first, uint32_t end) {
  uint32_t axis = c->split->axis, middle = first + (end - first) / 2;
  int64_t extent = c->task->launch->grid[axis], low = hd_part_start(c->split, first, extent),
          cut = hd_part_start(c->split, middle, extent),
          high = hd_part_start(c->split, end, extent);
  if (end - first < 2 || high - low < 2) return NULL;
  if (low < cut && cut < high) {
    range a = open_range(c->s, c->task, axis, low, cut),
          b = open_range(c->s, c->task, axis, cut, high);
    for (uint32_t p = 0; p < a.launch.pointers.count; p++) {
      hd_view view;
      hd_private_copy copy;
      if (c->private_pointers >> p & 1 || !find_meeting(&a, p, &b, c->s->brief, &view)) continue;
      if (!find_common_copy(c, p, &copy)) return say_meeting(c, &a, &b, &view);
      HD_PUSH(c->s->arena, c->split->copies, copy);
      c->private_pointers |= UINT64_C(1) << p;
    }
    if (!c->is_thorough) return NULL;
  }
  const char *meeting = check_parts(c, first, middle);
  return meeting ? meeting : check_parts(c, middle, end);
}

static const char *check_split(hd_splitter *s, const hd_task *task, bool is_thorough,
                               hd_split *split) {
  checker c = {s, task, split, open_range(s, task, 0, 0, task->launch->grid[0]), is_thorough, 0};
  return check_parts(&c, 0, split->parts);
}

const char *hd_split_launch(hd_splitter *s, const hd_task *task, bool is_thorough,
                            hd_split *split) {
  const char *meeting = check_split(s, task, is_thorough, split);
  if (!meeting)
    split->kernel = find_part_kernel(s, (hd_part_kernel){task->launch->kernel, split->axis});
  return meeting;
}

// A device holds whole rows.
static double count_held_bytes(const hd_program *program, const hd_planned_accesses *accesses) {
  double bytes = 0;
  for (const hd_planned_access *a = accesses->items; a < accesses->items + accesses->count; a++)
    bytes += (double)hd_view_bytes(program, &a->view) +
             (double)(hd_box_end_row(&a->view.box) - hd_box_first_row(&a->view.box)) *
                 (double)hd_buffer_row_bytes(&program->buffers.items[a->view.buffer]);
  return bytes;
}

uint32_t hd_choose_grid_axis(hd_splitter *s, const hd_task *task, uint32_t parts) {
  const uint32_t *grid = task->launch->grid;
  if ((grid[0] > 1) + (grid[1] > 1) + (grid[2] > 1) < 2) return grid[2] > 1 ? 2 : grid[1] > 1;
  uint32_t best = HD_NONE;
  double least = INFINITY;
  for (uint32_t axis = 3; axis-- > 0;) {
    if (grid[axis] == 1) continue;
    hd_split split = {.parts = parts, .axis = axis};
    hd_planned_accesses accesses = hd_first_part_accesses(s, task, &split);
    double bytes = count_held_bytes(s->program, &accesses);
    if (best == HD_NONE) best = axis;
    if (bytes * CLEAR_GAIN < least && !check_split(s, task, false, &split))
      best = axis, least = bytes;
  }
  return best;
}
