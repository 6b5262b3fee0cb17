// Gives buffers the values of files. A container is read only now, one buffer at a time, and
// only where some device holds a part of that buffer.
#include <sys/mman.h>

#include "engine/api/exec/exec.h"
#include "engine/api/fingerprint.h"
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

typedef struct {
  char *data;
  size_t bytes;
} mapping;

static void unmap(void *object) { munmap(((mapping *)object)->data, ((mapping *)object)->bytes); }

// The pages of *out that are not read into take no memory, so a buffer may exceed that of the host.
static hd_status read_spans(const hd_array_source *source, const hd_buffer *buffer,
                            span_list wanted, hd_arena *arena, char **out, size_t *changed,
                            hd_error *err) {
  heddle_buffer_info info = hd_describe_buffer(buffer);
  mapping *room = HD_NEW(arena, mapping);
  hd_arena_defer(arena, unmap, room);
  *out = mmap(NULL, info.bytes + 1, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (*out == MAP_FAILED) return HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
  *room = (mapping){*out, info.bytes + 1};
  return hd_array_source_read(source, &info, wanted.items, wanted.count, *out, changed, arena, err);
}

// *out stays NULL if no device needs any.
static hd_status read_values(const hd_array_source *source, const hd_port *port, hd_arena *arena,
                             char **out, size_t *changed, hd_error *err) {
  if (!source->container) {
    *out = (char *)source->array.data.data;
    return HEDDLE_OK;
  }
  span_list wanted = uploaded_spans(port, arena);
  return wanted.count ? read_spans(source, port->buffer, wanted, arena, out, changed, err)
                      : HEDDLE_OK;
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

static hd_status write_file(heddle_exec *exec, uint32_t slot, uint32_t id, const char *path,
                            size_t *changed, hd_call *call) {
  const hd_buffer *buffer;
  hd_array_source source;
  hd_containers files = {call->arena, .has_all_files = true};
  HD_TRY(hd_exec_find_copyable(exec, slot, id, true, &buffer, &call->cause));
  heddle_buffer_info info = hd_describe_buffer(buffer);
  HD_TRY(hd_array_source_open(path, HD_NOWHERE, &files, call->arena, &source, &call->cause));
  HD_TRY(hd_array_source_check(&source, &info, call->arena, &call->cause));
  HD_TRY(hd_compare_files(call, &(const hd_array_source *){&source}, buffer, 1,
                          hd_format(call->arena, "their file for '%s'", buffer->name)));
  span_list wanted = {0};
  if (buffer->is_parted)
    HD_PUSH(call->arena, wanted, (hd_span){0, info.bytes / hd_type_size(info.type)});
  else
    wanted = uploaded_spans(&exec->layout.ports.items[exec->layout.port_ids[id]], call->arena);
  char *values;
  HD_TRY(read_spans(&source, buffer, wanted, call->arena, &values, changed, &call->cause));
  HD_TRY(hd_exec_transfer(exec, slot, id, values, info.bytes, true, &call->cause));
  return hd_call_vote(call, NULL, 0);
}

heddle_status heddle_write_file(heddle_exec *exec, uint32_t slot, uint32_t buffer, const char *path,
                                size_t *changed, heddle_error **err) {
  if (changed) *changed = 0;
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(path, err);
  HD_BEGIN_COLLECTIVE(call, err, hd_ranks_of(&exec->compilation.machine));
  call.source = exec->program->source;
  return hd_call_report(
      &call, write_file(exec, slot, buffer, path, changed ? changed : &(size_t){0}, &call));
}
