// Gives buffers the values of files. A container is read only now, one buffer at a time, and
// only where some device holds a part of that buffer.
#include <sys/mman.h>

#include "engine/api/exec/exec.h"
#include "engine/api/fingerprint.h"
#include "engine/ir/region.h"

typedef HD_VEC(hd_span) span_list;

enum { LEAST_SKIPPED_BYTES = 4096 };

// From the first element of the box to its last.
static hd_span span_of(const hd_buffer *buffer, hd_box box) {
  uint64_t size = hd_type_size(buffer->type), first = hd_buffer_offset_bytes(buffer, &box) / size;
  for (uint32_t axis = 0; axis < buffer->shape.rank; axis++) box.lo[axis] = box.hi[axis] - 1;
  return (hd_span){first, hd_buffer_offset_bytes(buffer, &box) / size + 1};
}

// The box has one index on each axis before `axis`. It is cut there if that skips enough.
static void add_spans(const hd_buffer *buffer, hd_box box, uint32_t axis, hd_arena *arena,
                      span_list *all) {
  hd_span whole = span_of(buffer, box);
  uint64_t skipped = (whole.end - whole.first - hd_box_volume(&box)) * hd_type_size(buffer->type);
  if (!skipped || skipped / (uint64_t)(box.hi[axis] - box.lo[axis]) < LEAST_SKIPPED_BYTES) {
    HD_PUSH(arena, *all, whole);
    return;
  }
  for (int64_t end = box.hi[axis]; box.lo[axis] < end; box.lo[axis]++) {
    box.hi[axis] = box.lo[axis] + 1;
    add_spans(buffer, box, axis + 1, arena, all);
  }
}

static int compare_spans(const void *a, const void *b) {
  return HD_ORDER(((const hd_span *)a)->first, ((const hd_span *)b)->first);
}

static span_list uploaded_spans(const hd_port *port, hd_arena *arena) {
  span_list all = {0}, merged = {0};
  for (uint32_t i = 0; i < port->uploads.count; i++)
    if (port->uploads.items[i].nest.volume)
      add_spans(port->buffer, port->uploads.items[i].use->view.box, 0, arena, &all);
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

// Ranks read some values twice, so their sum only tells whether any was rounded.
static hd_status add_other_ranks(hd_call *call, size_t *changed, uint32_t count) {
  size_t total = (size_t)count * call->ranks->transport.rank_count;
  size_t *all = HD_NEW_ARRAY(call->scratch, size_t, total);
  HD_TRY(hd_call_gather(call, changed, all, count * sizeof *all));
  for (size_t i = 0; i < total; i++) changed[i % count] += all[i];
  return HEDDLE_OK;
}

static const char *describe_rounding(const heddle_exec *exec, const rounding *r, hd_arena *arena) {
  return exec->channel ? hd_format(arena, "values in '%s' were rounded to %s", r->container->path,
                                   hd_type_name(r->type))
                       : hd_rounding_notice(r->count, r->container->path, r->type, arena);
}

hd_status hd_exec_give_first_values(heddle_exec *exec, hd_call *call) {
  const hd_program *program = exec->plan->compilation.program;
  uint32_t count = program->buffers.count;  // A rank's own program adds temps for its messages.
  size_t *changed =
      HD_NEW_ARRAY(call->scratch, size_t, HD_MAX(count, exec->program->buffers.count));
  hd_arena *scratch = hd_arena_child(call->scratch);
  for (uint32_t b = 0; b < exec->program->buffers.count; b++) {
    HD_TRY(give(exec, b, scratch, &changed[b], &call->cause));
    hd_arena_clear(scratch);
  }
  if (call->ranks) HD_TRY(add_other_ranks(call, changed, count));
  rounding_list roundings = {0};
  for (uint32_t b = 0; b < count; b++) {
    const hd_buffer *buffer = &program->buffers.items[b];
    // An output's file is counted with the input that stands for it.
    if (changed[b] && buffer->role != HEDDLE_OUTPUT)
      add_rounding(&roundings,
                   (rounding){exec->plan->file_values[b]->container, buffer->type, changed[b]},
                   scratch);
  }
  for (const rounding *r = roundings.items; r < roundings.items + roundings.count; r++)
    exec->notice =
        hd_add_remark(exec->notice, describe_rounding(exec, r, call->arena), call->arena);
  return HEDDLE_OK;
}

static hd_status write_file(heddle_exec *exec, uint32_t slot, uint32_t id, const char *path,
                            size_t *changed, hd_call *call) {
  const hd_buffer *buffer;
  hd_array_source source;
  hd_containers files = {call->arena, .has_all_files = true};
  // A vote would keep this rank's messages from the others.
  HD_TRY(hd_exec_wait(exec, exec->counters.launched, HEDDLE_FOREVER, &call->cause));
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
