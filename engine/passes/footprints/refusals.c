// A footprint may be larger than the truth, so a launch is refused only for an access that one of
// its threads is certain to make.
#include <inttypes.h>
#include <limits.h>

#include "engine/passes/footprints/launch.h"
#include "engine/ptx/analyses.h"

static const char *say_index(const uint32_t *index, const uint32_t *size, hd_arena *arena) {
  return hd_format(arena, size[1] > 1 || size[2] > 1 ? "(%u, %u, %u)" : "%u", index[0], index[1],
                   index[2]);
}

static const char *say_thread(const hd_declared_launch *launch, const hd_witness *witness,
                              hd_arena *arena) {
  return hd_format(arena, "thread %s of block %s",
                   say_index(witness->thread, launch->task->launch->block, arena),
                   say_index(witness->block, launch->task->launch->grid, arena));
}

static const char *say_verb(const hd_section *section) {
  return section->mode == HD_READ ? "reads" : section->mode == HD_WRITE ? "writes" : "updates";
}

static const char *say_line(const hd_declared_launch *launch, const hd_witness *witness,
                            hd_arena *arena) {
  const hd_kernel *kernel = &launch->program->kernels.items[launch->task->launch->kernel];
  char line[PATH_MAX];
  hd_ptx_say_line(&launch->program->modules.items[kernel->module],
                  hd_sliced_kernel(launch->query.slice)->module->ptx,
                  witness->section.instruction->token, line, sizeof line);
  return hd_strdup(arena, line);
}

static bool is_in(const hd_buffer *buffer, int64_t element) {
  return element >= 0 && element < (int64_t)hd_box_volume(&buffer->whole);
}

static const char *say_element(const hd_buffer *buffer, int64_t element, hd_arena *arena) {
  if (buffer->shape.rank < 2 || !is_in(buffer, element))
    return hd_format(arena, "element %" PRId64, element);
  heddle_shape index = buffer->shape;
  for (uint32_t axis = index.rank; axis-- > 0; element /= buffer->shape.extents[axis])
    index.extents[axis] = element % buffer->shape.extents[axis];
  return hd_format(arena, "element %s", hd_shape_format(&index, arena));
}

// ---- Offences

static hd_verdict leaves_buffer(const hd_pointer_arg *pointer, const hd_section *section,
                                int64_t *element) {
  int64_t first = pointer->pointee.offset_bytes + section->first,
          last = pointer->pointee.offset_bytes + section->last,
          size = pointer->pointee.element_bytes;
  if (first >= 0 && last < (int64_t)pointer->buffer->bytes) return HD_CANNOT;
  *element = first < 0 ? -hd_divide_up(-first, size) : last / size;
  return section->is_exact ? HD_DOES : HD_MIGHT;
}

static hd_verdict offends(const void *context, const hd_footprint *footprint, uint32_t id,
                          hd_arena *arena, int64_t *element) {
  const hd_section *section = &footprint->sections.items[id];
  const hd_pointer_arg *pointer =
      &((const hd_declared_launch *)context)->pointers.items[section->pointer];
  hd_verdict verdict = section->is_unknown ? HD_CANNOT : leaves_buffer(pointer, section, element);
  if (verdict != HD_DOES && section->mode & HD_WRITE && pointer->buffer->role == HEDDLE_INPUT) {
    *element = (pointer->pointee.offset_bytes + section->first) / pointer->pointee.element_bytes;
    return section->is_reached ? HD_DOES : HD_MIGHT;
  }
  if (section->is_unknown || !pointer->arg->has_base) return verdict;
  hd_region outside = {0};
  HD_PUSH(arena, outside, pointer->buffer->whole);
  hd_region_subtract(&outside, &pointer->declared->view.box, arena);
  for (uint32_t b = 0; b < outside.count && verdict != HD_DOES; b++) {
    hd_verdict own =
        hd_section_element_in(section, &pointer->pointee, &outside.items[b], arena, element);
    verdict = HD_MAX(verdict, own);
  }
  return verdict;
}

hd_status hd_refuse_offence(const hd_declared_launch *launch, uint32_t *effort, hd_arena *arena,
                            hd_error *err) {
  hd_witness witness;
  if (!hd_find_witness(&launch->query, offends, launch, effort, arena, &witness)) return HEDDLE_OK;
  const hd_section *section = &witness.section;
  const hd_pointer_arg *pointer = &launch->pointers.items[section->pointer];
  const hd_buffer *buffer = pointer->buffer;
  const char *wrong =
      section->is_exact && !is_in(buffer, witness.element)
          ? hd_format(arena, "has %" PRIu64, hd_box_volume(&buffer->whole))
      : section->mode & HD_WRITE && buffer->role == HEDDLE_INPUT
          ? "is an input, so nothing may write it"
          : hd_format(arena, "is outside its view, %s",
                      hd_buffer_format_part(buffer, &pointer->declared->view.box, arena));
  return HD_INVALID(err, launch->task->pos,
                    "node '%s' would fail at %s: %s %s %s of '%s', which %s", launch->task->name,
                    say_line(launch, &witness, arena), say_thread(launch, &witness, arena),
                    say_verb(section),
                    section->is_exact ? say_element(buffer, witness.element, arena) : "an element",
                    buffer->name, wrong);
}

// ---- Reads of what nothing has written

typedef struct {
  const hd_declared_launch *launch;
  const hd_view *view;
} reading;

static hd_verdict touches(const reading *r, const hd_section *section, hd_arena *arena,
                          int64_t *element) {
  const hd_pointer_arg *pointer = &r->launch->pointers.items[section->pointer];
  if (pointer->declared->view.buffer != r->view->buffer) return HD_CANNOT;
  return hd_section_element_in(section, &pointer->pointee, &r->view->box, arena, element);
}

// Whether a read may be of what the launch has stored itself, which one before `t[i] += x` is not.
static bool may_follow_store(const reading *r, const hd_footprint *footprint, hd_arena *arena) {
  const hd_section *all = footprint->sections.items;
  int64_t element;
  for (const hd_section *s = all; s < all + footprint->sections.count; s++)
    if (s->mode == HD_WRITE && !s->is_update && touches(r, s, arena, &element)) return true;
  return false;
}

static hd_verdict reads(const void *context, const hd_footprint *footprint, uint32_t id,
                        hd_arena *arena, int64_t *element) {
  const hd_section *section = &footprint->sections.items[id];
  return section->mode & HD_READ ? touches(context, section, arena, element) : HD_CANNOT;
}

hd_verdict hd_find_reader(const hd_program *program, const hd_task *task, const hd_view *view,
                          uint32_t *effort, hd_arena *arena, const char **where) {
  if (!task->footprint->slice) return HD_CANNOT;
  hd_declared_launch launch =
      hd_open_launch(program, task->footprint->declared, task->footprint->slice, arena);
  hd_footprint all = hd_find_footprint(&launch.query, arena, hd_arena_child(arena));
  reading r = {&launch, view};
  hd_witness witness;
  uint32_t first = 0;
  while (first < all.sections.count && !reads(&r, &all, first, arena, &witness.element)) first++;
  if (first == all.sections.count || all.escaped || may_follow_store(&r, &all, arena))
    return HD_CANNOT;
  if (!hd_find_witness(&launch.query, reads, &r, effort, arena, &witness)) return HD_MIGHT;
  *where = hd_format(arena, " (%s reads %s at %s)", say_thread(&launch, &witness, arena),
                     say_element(&program->buffers.items[view->buffer], witness.element, arena),
                     say_line(&launch, &witness, arena));
  return HD_DOES;
}

// ---- Blocks that meet

static hd_verdict writes(const void *context, const hd_footprint *footprint, uint32_t id,
                         hd_arena *arena, int64_t *element) {
  const hd_section *section = &footprint->sections.items[id];
  return section->mode & HD_WRITE ? touches(context, section, arena, element) : HD_CANNOT;
}

static hd_verdict reads_or_writes(const void *context, const hd_footprint *footprint, uint32_t id,
                                  hd_arena *arena, int64_t *element) {
  return touches(context, &footprint->sections.items[id], arena, element);
}

static hd_view view_of_element(const hd_view *in, const heddle_shape *shape, int64_t element) {
  hd_view view = *in;
  for (uint32_t axis = shape->rank; axis-- > 0; element /= shape->extents[axis])
    view.box.hi[axis] = (view.box.lo[axis] = element % shape->extents[axis]) + 1;
  return view;
}

const char *hd_find_race(const hd_declared_launch *a, const hd_declared_launch *b,
                         const hd_view *view, uint32_t *effort, hd_arena *arena) {
  const hd_buffer *buffer = &a->program->buffers.items[view->buffer];
  for (int turn = 0; turn < 2; turn++) {
    const hd_declared_launch *writer = turn ? b : a, *other = turn ? a : b;
    hd_witness first, second;
    if (!hd_find_witness(&writer->query, writes, &(reading){writer, view}, effort, arena, &first))
      continue;
    hd_view element = view_of_element(view, &buffer->shape, first.element);
    if (!hd_find_witness(&other->query, reads_or_writes, &(reading){other, &element}, effort, arena,
                         &second))
      continue;
    const uint32_t *grid = a->task->launch->grid;
    return hd_format(arena, "block %s %s %s of '%s' at %s, and block %s %s it at %s",
                     say_index(first.block, grid, arena), say_verb(&first.section),
                     say_element(buffer, first.element, arena), buffer->name,
                     say_line(a, &first, arena), say_index(second.block, grid, arena),
                     say_verb(&second.section), say_line(a, &second, arena));
  }
  return NULL;
}
