// Gives buffers the values of their files. A container is read only now, one buffer at a time, and
// only where some device holds a part of that buffer.
#include "engine/api/exec/exec.h"
#include "engine/ir/region.h"

typedef HD_VEC(hd_span) span_list;

// From the first element of the copy's box to its last.
static hd_span span_of(const hd_host_copy *copy, const hd_buffer *buffer) {
  hd_box last = copy->use->view.box;
  for (uint32_t axis = 0; axis < buffer->shape.rank; axis++) last.lo[axis] = last.hi[axis] - 1;
  return (hd_span){copy->host_offset / copy->element_bytes,
                   hd_buffer_offset_bytes(buffer, &last) / copy->element_bytes + 1};
}

static int compare_spans(const void *a, const void *b) {
  return HD_ORDER(((const hd_span *)a)->first, ((const hd_span *)b)->first);
}

static span_list uploaded_spans(const hd_port *port, hd_arena *arena) {
  span_list all = {0}, merged = {0};
  for (uint32_t i = 0; i < port->uploads.count; i++)
    if (port->uploads.items[i].nest.volume)
      HD_PUSH(arena, all, span_of(&port->uploads.items[i], port->buffer));
  hd_sort(all.items, all.count, sizeof *all.items, compare_spans);
  for (uint32_t i = 0; i < all.count; i++)
    if (merged.count && all.items[i].first <= HD_LAST(merged).end)
      HD_LAST(merged).end = HD_MAX(HD_LAST(merged).end, all.items[i].end);
    else
      HD_PUSH(arena, merged, all.items[i]);
  return merged;
}

// The pages of *out that are not read into take no memory. It is NULL if no device needs any.
static hd_status read_values(const hd_array_source *source, const hd_port *port, hd_arena *arena,
                             char **out, size_t *changed, hd_error *err) {
  if (!source->container) {
    *out = (char *)source->array.data.data;
    return HEDDLE_OK;
  }
  span_list wanted = uploaded_spans(port, arena);
  if (!wanted.count) return HEDDLE_OK;
  heddle_buffer_info info = hd_describe_buffer(port->buffer);
  *out = HD_NEW_ARRAY(arena, char, info.bytes);
  return hd_array_source_read(source, &info, wanted.items, wanted.count, *out, changed, arena, err);
}

static hd_status give(heddle_exec *exec, uint32_t buffer, hd_arena *arena, size_t *changed,
                      hd_error *err) {
  uint32_t id = exec->layout.port_ids[buffer];
  if (id == HD_NONE || exec->layout.ports.items[id].allocation != HD_NONE) return HEDDLE_OK;
  const hd_port *port = &exec->layout.ports.items[id];
  const hd_array_source *source = exec->plan->file_values[buffer];
  char *values = NULL;
  if (source) HD_TRY(read_values(source, port, arena, &values, changed, err));
  for (uint32_t slot = 0; slot < (port->is_per_slot ? exec->layout.slot_count : 1); slot++) {
    if (values) HD_TRY(hd_exec_copy(exec, slot, id, values, true, err));
    hd_bindings_set_lacking(&exec->bindings, slot, id, hd_plan_needs_value(exec->plan, buffer));
  }
  return HEDDLE_OK;
}

// A model's many buffers get one remark for each file and type.
typedef struct {
  const hd_container *container;
  hd_type type;
  size_t count;
} rounding;

typedef HD_VEC(rounding) rounding_list;

static void add_rounding(rounding_list *all, rounding more, hd_arena *arena) {
  for (rounding *r = all->items; r < all->items + all->count; r++) {
    if (r->container != more.container || r->type != more.type) continue;
    r->count += more.count;
    return;
  }
  HD_PUSH(arena, *all, more);
}

hd_status hd_exec_give_first_values(heddle_exec *exec, hd_arena *arena, hd_error *err) {
  rounding_list roundings = {0};
  hd_arena *scratch = hd_arena_child(arena);
  for (uint32_t b = 0; b < exec->program->buffers.count; b++) {
    const hd_buffer *buffer = &exec->program->buffers.items[b];
    size_t changed = 0;
    HD_TRY(give(exec, b, scratch, &changed, err));
    hd_arena_clear(scratch);
    // An output's file is counted with the input that stands for it.
    if (changed && buffer->role != HEDDLE_OUTPUT)
      add_rounding(&roundings,
                   (rounding){exec->plan->file_values[b]->container, buffer->type, changed}, arena);
  }
  for (const rounding *r = roundings.items; r < roundings.items + roundings.count; r++)
    exec->notice = hd_add_remark(
        exec->notice, hd_rounding_notice(r->count, r->container->path, r->type, arena), arena);
  return HEDDLE_OK;
}
