// One pointer's sections as a few accesses. A box is written outright only if it must all be; any
// other that may be written keeps its old values, and so is read too.
#include "engine/passes/footprints/launch.h"

// Each box costs every later pass. A read may be 1/SLACK larger than it is, to save one.
enum { MOST_BOXES = 8, SLACK = 8 };

typedef struct {
  const hd_pointer_arg *pointer;
  HD_VEC(const hd_section *) stores;
  hd_region reads, writes, boxes;
  hd_region sure;  // Some of what must be written.
  hd_mode unknown_modes;
  hd_pointer_plan plan;
  hd_arena *arena;
} planner;

// The elements of their hull that neither has.
static uint64_t waste(const hd_box *a, const hd_box *b, uint64_t *hull_volume) {
  hd_box hull = hd_box_hull(a, b), both = hd_box_meet(a, b);
  *hull_volume = hd_box_volume(&hull);
  return *hull_volume + hd_box_volume(&both) - hd_box_volume(a) - hd_box_volume(b);
}

typedef enum { EXACTLY, TIGHTLY, LOOSELY } fit;

// A hull that leaves out whole rows would be moved and kept for nothing.
static bool are_rows_apart(const hd_box *a, const hd_box *b) {
  return hd_box_first_row(a) > hd_box_end_row(b) || hd_box_first_row(b) > hd_box_end_row(a);
}

// A region that is to fit exactly may leave the box out, and the others may grow past it.
static void add_box(hd_region *region, hd_box box, fit how, hd_arena *arena) {
  for (;;) {
    uint32_t best = HD_NONE;
    uint64_t least = UINT64_MAX, hull_volume;
    for (uint32_t b = 0; b < region->count && least; b++) {
      uint64_t own = waste(&region->items[b], &box, &hull_volume);
      if (how == LOOSELY && own <= hull_volume / SLACK &&
          !are_rows_apart(&region->items[b], &box) &&
          own <= HD_MIN(hd_box_volume(&box), hd_box_volume(&region->items[b])))
        own = 0;
      if (own < least) best = b, least = own;
    }
    if (least && (region->count < MOST_BOXES || how == EXACTLY)) break;
    box = hd_box_hull(&region->items[best], &box);
    region->items[best] = region->items[--region->count];
  }
  if (region->count < MOST_BOXES) HD_PUSH(arena, *region, box);
}

static bool has_box(const hd_region *region, const hd_box *box) {
  for (uint32_t b = 0; b < region->count; b++)
    if (hd_box_contains(&region->items[b], box)) return true;
  return false;
}

static void add_section(planner *p, const hd_section *section) {
  const hd_pointer_arg *pointer = p->pointer;
  const hd_box *view = &pointer->declared->view.box;
  p->boxes.count = 0;
  bool is_dense = hd_section_boxes(section, &pointer->pointee, p->arena, &p->boxes),
       is_in_buffer =
           pointer->pointee.offset_bytes + section->first >= 0 &&
           pointer->pointee.offset_bytes + section->last < (int64_t)pointer->buffer->bytes,
       is_in_view = is_in_buffer;
  for (uint32_t b = 0; b < p->boxes.count; b++)
    is_in_view &= hd_box_contains(view, &p->boxes.items[b]);
  bool strays = pointer->arg->has_base ? !is_in_view : !is_in_buffer;
  p->plan.may_stray |= strays;
  p->plan.may_offend |= !section->depends_on_data &&
                        ((strays && !section->is_unknown) ||
                         (section->mode & HD_WRITE && pointer->buffer->role == HEDDLE_INPUT));
  if (section->mode == HD_WRITE) HD_PUSH(p->arena, p->stores, section);
  if (section->is_unknown && !is_in_view) {
    p->unknown_modes |= section->mode;
    p->plan.trust = "its data decides where it touches";
    return;
  }
  if (strays && pointer->arg->has_base) p->plan.trust = "its node promises to stay in a part of";
  for (uint32_t b = 0; b < p->boxes.count; b++) {
    hd_box box = pointer->arg->has_base ? hd_box_meet(&p->boxes.items[b], view) : p->boxes.items[b];
    if (hd_box_is_empty(&box)) continue;
    if (section->mode & HD_READ) add_box(&p->reads, box, LOOSELY, p->arena);
    if (section->mode & HD_WRITE) add_box(&p->writes, box, TIGHTLY, p->arena);
    if (section->mode == HD_WRITE && section->is_exact && is_dense)
      add_box(&p->sure, box, EXACTLY, p->arena);
  }
}

// One that an earlier access holds is left out.
static void add_access(planner *p, const hd_box *box, hd_mode mode, bool is_derived) {
  const hd_view *view = &p->pointer->declared->view;
  if (hd_box_is_empty(box)) return;
  for (hd_planned_access *a = p->plan.accesses.items;
       a < p->plan.accesses.items + p->plan.accesses.count; a++) {
    if (!hd_box_contains(&a->view.box, box)) continue;
    if (a->mode == HD_WRITE && mode == HD_READ && hd_box_equal(&a->view.box, box))
      *a = (hd_planned_access){a->view, HD_READ_WRITE, is_derived};
    if (a->mode == HD_SCRATCH || (!(mode & ~a->mode) && (is_derived || !a->is_derived))) return;
  }
  hd_view own = hd_box_equal(box, &view->box) ? *view : (hd_view){view->buffer, 0, *box};
  HD_PUSH(p->arena, p->plan.accesses, (hd_planned_access){own, mode, is_derived});
}

static void add_trusted(planner *p, bool has_escaped, bool is_inferred) {
  const hd_access *declared = p->pointer->declared;
  if (has_escaped || declared->mode == HD_SCRATCH)
    add_access(p, &declared->view.box, declared->mode, is_inferred && declared->mode != HD_READ);
  // What it stores, it may be reading back.
  if (p->unknown_modes)
    add_access(p, &declared->view.box, p->unknown_modes | HD_READ, p->stores.count != 0);
}

hd_pointer_plan hd_plan_pointer(const hd_declared_launch *launch, const hd_footprint *footprint,
                                uint32_t pointer, hd_arena *arena) {
  planner p = {.pointer = &launch->pointers.items[pointer], .arena = arena};
  const hd_section *sections = footprint->sections.items;
  for (uint32_t s = 0; s < footprint->sections.count; s++)
    if (sections[s].pointer == pointer) add_section(&p, &sections[s]);
  bool has_escaped = footprint->escaped >> pointer & 1;
  if (has_escaped) p.plan.trust = "it stores, compares or passes on its pointer to";
  add_trusted(&p, has_escaped || footprint->follows_other_pointer,
              launch->program->kernels.items[launch->task->launch->kernel].infers_args);
  for (const hd_box *box = p.writes.items; box < p.writes.items + p.writes.count; box++) {
    bool is_sure = has_box(&p.sure, box) || hd_sections_cover(p.stores.items, p.stores.count,
                                                              &p.pointer->pointee, box, arena);
    add_access(&p, box, is_sure ? HD_WRITE : HD_READ_WRITE, true);
  }
  for (uint32_t b = 0; b < p.reads.count; b++) add_access(&p, &p.reads.items[b], HD_READ, true);
  return p.plan;
}
