// A tree that halves the range of the parts, so that neighbours meet first. Each task is a map that
// does one or several levels of it. A large result is reduced and scattered by recursive halving
// (Thakur, Rabenseifner and Gropp, 2005): each sum is cut into a slice for each of its parts, so
// all links carry a share, and the order of additions stays the tree's. O(parts * log(parts)).
#include "engine/passes/expand/combine.h"

// A hop between devices takes about as long as moving this much, so smaller results go through
// several levels of the tree in one task.
enum { SMALL_RESULT_BYTES = 32 << 10, SMALL_RESULT_LEVELS = 4, LEAST_SLICE_BYTES = 1 << 20 };

typedef struct {
  hd_expander *x;
  hd_label label;
  hd_op op;
  hd_type type;
  const hd_partials *partials;
  const hd_view *target;
  uint32_t levels;       // Of each task but the root.
  uint32_t sliced_axis;  // Or HD_NONE.
} tree;

// One task of the tree, as it is being built.
typedef struct {
  HD_VEC(hd_access) accesses;
  HD_VEC(hd_term) terms;
} combination;

hd_view hd_add_partial_temp(hd_expander *x, hd_label label, hd_type type, const hd_view *target) {
  heddle_shape shape = hd_view_shape(target);
  return hd_add_temp(x, hd_format(x->brief, "result of %s", label.name), label.pos, type, &shape);
}

static hd_view add_task(const tree *t, uint32_t first, uint32_t end, uint32_t levels);

// Returns the term that holds the result of the partials from `first` to `end`.
static uint32_t add_terms(const tree *t, combination *c, uint32_t first, uint32_t end,
                          uint32_t levels_left) {
  hd_term term = {.kind = HD_TERM_OP, .type = t->type, .op = t->op};
  if (end - first > 1 && levels_left) {
    uint32_t middle = first + (end - first) / 2;
    term.args[0] = add_terms(t, c, first, middle, levels_left - 1);
    term.args[1] = add_terms(t, c, middle, end, levels_left - 1);
  } else {
    hd_view view =
        end - first == 1 ? t->partials->items[first].view : add_task(t, first, end, t->levels);
    term = (hd_term){.kind = HD_TERM_LOAD, .type = t->type, .id = c->accesses.count};
    HD_PUSH(t->x->brief, c->accesses, (hd_access){view, HD_READ});
  }
  HD_PUSH(t->x->brief, c->terms, term);
  return c->terms.count - 1;
}

// The part that works out the element at `position`, from 0 to 1, of that sum. It is one that has
// just worked out that element of one of the two halves.
static uint32_t slice_owner(uint32_t first, uint32_t end, double position) {
  if (end - first == 1) return first;
  uint32_t count = end - first, middle = first + count / 2, slice = (uint32_t)(position * count);
  position = (slice + 0.5) / count;
  return slice % 2 ? slice_owner(middle, end, position) : slice_owner(first, middle, position);
}

static void add_slices(const tree *t, hd_label label, hd_map map, const combination *c,
                       uint32_t first, uint32_t end) {
  hd_expander *x = t->x;
  hd_split slices = {.parts = end - first};
  int64_t extent = hd_view_shape(t->target).extents[t->sliced_axis];
  hd_access *own = HD_COPY_ARRAY(x->brief, hd_access, c->accesses.items, c->accesses.count);
  for (uint32_t s = 0; s < slices.parts; s++) {
    for (uint32_t a = 0; a < c->accesses.count; a++)
      own[a].view =
          hd_view_cut(&c->accesses.items[a].view, t->sliced_axis, hd_part_start(&slices, s, extent),
                      hd_part_start(&slices, s + 1, extent));
    const char *name = hd_extra_task_name(x, hd_format(x->brief, "%s, slice %u", label.name, s));
    hd_add_map(x, (hd_label){name, label.pos}, HD_STAGE_COMBINING, map, own, c->accesses.count);
    HD_LAST(x->program->tasks).band_position =
        t->partials->items[slice_owner(first, end, (s + 0.5) / slices.parts)].band_position;
  }
}

// Returns where the result goes. The task is in the band of its first part, whose result then need
// not move.
static hd_view add_task(const tree *t, uint32_t first, uint32_t end, uint32_t levels) {
  hd_expander *x = t->x;
  hd_label label = {
      hd_extra_task_name(x, hd_format(x->brief, "%s, parts %u:%u", t->label.name, first, end)),
      t->label.pos};
  bool is_root = end - first == t->partials->count;
  hd_view target = is_root ? *t->target : hd_add_partial_temp(x, label, t->type, t->target);
  combination c = {0};
  HD_PUSH(x->brief, c.accesses, (hd_access){target, HD_WRITE});
  add_terms(t, &c, first, end, levels);
  hd_map map = {.formula = hd_formula_converted((hd_formula){c.terms.items, c.terms.count},
                                                hd_view_type(x->program, &target), x->arena),
                .unsplit = target};
  if (t->sliced_axis != HD_NONE) {
    add_slices(t, label, map, &c, first, end);
    return target;
  }
  hd_add_map(x, label, HD_STAGE_COMBINING, map, c.accesses.items, c.accesses.count);
  HD_LAST(x->program->tasks).band_position = t->partials->items[first].band_position;
  return target;
}

// Slices pay only where each part may have a device of its own.
static uint32_t choose_sliced_axis(const hd_expander *x, const hd_partials *partials) {
  const hd_view *view = &partials->items[0].view;
  heddle_shape shape = hd_view_shape(view);
  if (x->device != HD_NONE || partials->count > x->program->device_count ||
      hd_view_bytes(x->program, view) < (uint64_t)LEAST_SLICE_BYTES * partials->count)
    return HD_NONE;
  for (uint32_t axis = 0; axis < shape.rank; axis++)
    if (shape.extents[axis] >= partials->count) return axis;
  return HD_NONE;
}

// The root takes the levels that are left over, so that the tasks next to the parts are full.
void hd_combine_partials(hd_expander *x, hd_label label, hd_op op, const hd_partials *partials,
                         const hd_view *target) {
  const hd_view *first = &partials->items[0].view;
  uint32_t levels =
      hd_view_bytes(x->program, first) <= SMALL_RESULT_BYTES ? SMALL_RESULT_LEVELS : 1;
  tree t = {x,        label,  op,     hd_view_type(x->program, first),
            partials, target, levels, choose_sliced_axis(x, partials)};
  uint32_t height = 0;
  while (1U << height < partials->count) height++;
  add_task(&t, 0, partials->count, (height - 1) % levels + 1);
}
