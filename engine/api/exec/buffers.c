// How data gets into and out of an exec.
#include <stdlib.h>
#include <string.h>

#include "engine/api/exec/exec.h"
#include "engine/ir/parted.h"

hd_status hd_exec_copy(heddle_exec *exec, uint32_t slot, uint32_t id, char *host, bool to_device,
                       hd_error *err) {
  const hd_port *port = &exec->layout.ports.items[id];
  const hd_host_copies *copies = to_device ? &port->uploads : &port->downloads;
  char *callers =
      port->allocation == HD_NONE ? NULL : exec->bindings.slots[slot].bindings[id].memory;
  HD_TRY(hd_exec_wait(exec, exec->counters.launched, HEDDLE_FOREVER, err));
  for (uint32_t i = 0; i < copies->count; i++) {
    hd_status status =
        exec->backend->copy(exec->executor, slot, &copies->items[i], callers, host, to_device, err);
    HD_TRY(hd_exec_note(exec, status, true, err));
  }
  return HEDDLE_OK;
}

static hd_status find_buffer(const heddle_exec *exec, uint32_t slot, uint32_t id,
                             const hd_buffer **out, hd_error *err) {
  HD_TRY(hd_exec_check_slot(exec, slot, err));
  if (id >= exec->program->listed_buffer_count)
    return HD_INVALID(err, HD_NOWHERE, "there is no buffer %u", id);
  *out = &exec->program->buffers.items[id];
  return HEDDLE_OK;
}

static hd_status check_bound(const heddle_exec *exec, uint32_t slot, uint32_t id, hd_error *err) {
  uint32_t port = exec->layout.port_ids[id];
  if (exec->layout.ports.items[port].allocation == HD_NONE ||
      exec->bindings.slots[slot].bindings[port].memory)
    return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "'%s' is used in place, but has no memory bound to it",
                    exec->program->buffers.items[id].name);
}

// The part is a run of bytes in each slab of `host`, which holds the whole buffer.
static hd_status transfer_part(heddle_exec *exec, uint32_t slot, const hd_buffer *buffer,
                               uint32_t device, char *host, bool to_device, hd_error *err) {
  const hd_buffer *part = hd_part_buffer(exec->program, buffer, device);
  if (!part->bytes) return HEDDLE_OK;
  hd_box box = hd_part_box(exec->program, buffer, device);
  uint32_t port = exec->layout.port_ids[buffer->first_part + device];
  size_t size = hd_type_size(buffer->type),
         pitch = (size_t)hd_slab_volume(&buffer->shape, buffer->part_axis) * size,
         run = (size_t)hd_slab_volume(&part->shape, buffer->part_axis) * size;
  host += hd_buffer_offset_bytes(buffer, &box);
  if (run == part->bytes || run == pitch)
    return hd_exec_copy(exec, slot, port, host, to_device, err);
  char *dense = malloc(part->bytes);
  if (!dense) return HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
  for (size_t i = 0; to_device && i < part->bytes / run; i++)
    memcpy(dense + i * run, host + i * pitch, run);
  hd_status status = hd_exec_copy(exec, slot, port, dense, to_device, err);
  for (size_t i = 0; !to_device && status == HEDDLE_OK && i < part->bytes / run; i++)
    memcpy(host + i * pitch, dense + i * run, run);
  free(dense);
  return status;
}

static hd_status transfer_parts(heddle_exec *exec, uint32_t slot, const hd_buffer *buffer,
                                char *host, bool to_device, hd_error *err) {
  uint32_t count = exec->program->device_count;
  for (uint32_t d = 0; d < count; d++) HD_TRY(check_bound(exec, slot, buffer->first_part + d, err));
  for (uint32_t d = 0; d < count; d++)
    HD_TRY(transfer_part(exec, slot, buffer, d, host, to_device, err));
  return HEDDLE_OK;
}

hd_status hd_exec_find_copyable(const heddle_exec *exec, uint32_t slot, uint32_t id, bool to_device,
                                const hd_buffer **out, hd_error *err) {
  HD_TRY(find_buffer(exec, slot, id, out, err));
  const hd_buffer *buffer = *out;
  heddle_role role = (buffer->is_parted ? hd_part_buffer(exec->program, buffer, 0) : buffer)->role;
  if (role == HEDDLE_STATE || role == (to_device ? HEDDLE_INPUT : HEDDLE_OUTPUT)) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "'%s' cannot be %s: only %s and state can", buffer->name,
                    to_device ? "written" : "read", to_device ? "inputs" : "outputs");
}

hd_status hd_exec_transfer(heddle_exec *exec, uint32_t slot, uint32_t id, char *host, size_t bytes,
                           bool to_device, hd_error *err) {
  const hd_buffer *buffer;
  HD_TRY(hd_exec_find_copyable(exec, slot, id, to_device, &buffer, err));
  if (bytes != buffer->bytes)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has %zu bytes, not %zu", buffer->name,
                      (size_t)buffer->bytes, bytes);
  if (buffer->is_parted) return transfer_parts(exec, slot, buffer, host, to_device, err);
  HD_TRY(check_bound(exec, slot, id, err));
  uint32_t port = exec->layout.port_ids[id];
  const hd_binding *binding = &exec->bindings.slots[slot].bindings[port];
  if (to_device && hd_binding_is_copied(binding))
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' cannot be written while each replay takes it from bound memory",
                      buffer->name);
  HD_TRY(hd_exec_copy(exec, slot, port, host, to_device, err));
  hd_bindings_set_lacking(&exec->bindings, slot, port, false);
  return HEDDLE_OK;
}

heddle_status heddle_write(heddle_exec *exec, uint32_t slot, uint32_t buffer, const void *data,
                           size_t bytes, heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(data || !bytes, err);
  hd_error cause = {0};
  return hd_report(hd_exec_transfer(exec, slot, buffer, (char *)data, bytes, true, &cause), &cause,
                   &exec->program->source, err);
}

heddle_status heddle_read(heddle_exec *exec, uint32_t slot, uint32_t buffer, void *data,
                          size_t bytes, heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(data || !bytes, err);
  hd_error cause = {0};
  return hd_report(hd_exec_transfer(exec, slot, buffer, data, bytes, false, &cause), &cause,
                   &exec->program->source, err);
}

static hd_status check_bindable(const hd_buffer *buffer, hd_error *err) {
  if (buffer->is_parted)
    return HD_INVALID(err, HD_NOWHERE, "'%s' is in parts; bind each with heddle_bind_part",
                      buffer->name);
  if (buffer->role == HEDDLE_TEMP)
    return HD_INVALID(err, HD_NOWHERE, "'%s' is a temp, which cannot be bound", buffer->name);
  if (buffer->is_callers || (buffer->role != HEDDLE_STATE && !buffer->is_shared)) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "'%s' is %s, which can be bound only with HEDDLE_BUFFER_IN_PLACE; heddle_write "
                    "gives it a value",
                    buffer->name, buffer->is_shared ? "shared" : "state");
}

static hd_status check_memory(const hd_port *port, const void *memory, size_t bytes,
                              hd_error *err) {
  const hd_buffer *buffer = port->buffer;
  if (bytes < buffer->bytes || buffer->bytes > UINTPTR_MAX - (uintptr_t)memory)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has %zu bytes, but this memory has only %zu",
                      buffer->name, (size_t)buffer->bytes,
                      HD_MIN(bytes, UINTPTR_MAX - (uintptr_t)memory));
  size_t alignment = port->alignment;
  if ((uintptr_t)memory % alignment == 0) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "the memory for '%s' must be aligned to %zu bytes, but is at %p", buffer->name,
                    alignment, memory);
}

static hd_status bind_port(heddle_exec *exec, uint32_t slot, uint32_t id, char *memory,
                           size_t bytes, hd_error *err) {
  const hd_buffer *buffer = &exec->program->buffers.items[id];
  HD_TRY(hd_exec_check_alive(exec, err));
  hd_binding binding = {buffer->bytes ? memory : NULL, HD_UNBOUND};
  uint32_t port = exec->layout.port_ids[id];
  if (binding.memory) {
    HD_TRY(check_memory(&exec->layout.ports.items[port], memory, bytes, err));
    HD_TRY(hd_exec_note(exec, exec->backend->bind(exec->executor, slot, port, &binding, err), false,
                        err));
  }
  hd_bindings_set(&exec->bindings, slot, port, binding);
  return HEDDLE_OK;
}

static hd_status bind(heddle_exec *exec, uint32_t slot, uint32_t id, char *memory, size_t bytes,
                      hd_error *err) {
  const hd_buffer *buffer;
  HD_TRY(find_buffer(exec, slot, id, &buffer, err));
  HD_TRY(check_bindable(buffer, err));
  return bind_port(exec, slot, id, memory, bytes, err);
}

heddle_status heddle_bind(heddle_exec *exec, uint32_t slot, uint32_t buffer, const void *memory,
                          size_t bytes, heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(memory || !bytes, err);
  hd_error cause = {0};
  return hd_report(bind(exec, slot, buffer, (char *)memory, bytes, &cause), &cause,
                   &exec->program->source, err);
}

static hd_status bind_part(heddle_exec *exec, uint32_t slot, uint32_t id, uint32_t device,
                           char *memory, size_t bytes, hd_error *err) {
  const hd_buffer *buffer;
  HD_TRY(find_buffer(exec, slot, id, &buffer, err));
  if (!buffer->is_parted)
    return HD_INVALID(err, HD_NOWHERE, "'%s' is not among the options' `parted_buffers`",
                      buffer->name);
  if (device >= exec->program->device_count)
    return HD_INVALID(err, HD_NOWHERE, "there is no device %u", device);
  return bind_port(exec, slot, buffer->first_part + device, memory, bytes, err);
}

heddle_status heddle_bind_part(heddle_exec *exec, uint32_t slot, uint32_t buffer, uint32_t device,
                               const void *memory, size_t bytes, heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(memory || !bytes, err);
  hd_error cause = {0};
  return hd_report(bind_part(exec, slot, buffer, device, (char *)memory, bytes, &cause), &cause,
                   &exec->program->source, err);
}

static hd_status set_scalar(heddle_exec *exec, uint32_t id, const void *value, size_t bytes,
                            hd_error *err) {
  if (id >= exec->program->scalars.count)
    return HD_INVALID(err, HD_NOWHERE, "there is no scalar %u", id);
  const hd_scalar *scalar = &exec->program->scalars.items[id];
  if (bytes != hd_type_size(scalar->type))
    return HD_INVALID(err, HD_NOWHERE, "scalar '%s' is %s, of %u bytes, not %zu", scalar->name,
                      hd_type_name(scalar->type), hd_type_size(scalar->type), bytes);
  hd_value given = {0};
  memcpy(&given, value, bytes);
  HD_TRY(hd_check_scalar(scalar, given, HD_NOWHERE, err));
  exec->scalars[id] = given;
  return HEDDLE_OK;
}

heddle_status heddle_set(heddle_exec *exec, uint32_t scalar, const void *value, size_t bytes,
                         heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(value, err);
  hd_error cause = {0};
  return hd_report(set_scalar(exec, scalar, value, bytes, &cause), &cause, NULL, err);
}
