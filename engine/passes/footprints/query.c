// A launch's arguments as the bytes of its kernel's parameters. Those that decide nothing are left
// as zeros, so that more launches ask the same.
#include <string.h>

#include "engine/ir/executable.h"
#include "engine/passes/footprints/launch.h"

typedef struct {
  hd_declared_launch *launch;
  uint8_t *params, *kinds;
  uint32_t size;
  hd_arena *arena;
} packer;

static uint8_t add_pointer(const packer *p, const hd_arg *arg) {
  const hd_access *declared = &p->launch->task->accesses[arg->access];
  const hd_buffer *buffer = &p->launch->program->buffers.items[declared->view.buffer];
  if (hd_box_is_empty(&declared->view.box) && !arg->has_base) return HD_BYTE_KNOWN;
  int64_t offset = (int64_t)hd_buffer_offset_bytes(buffer, &declared->view.box) + arg->shift_bytes;
  HD_PUSH(p->arena, p->launch->pointers,
          (hd_pointer_arg){
              arg, declared, buffer, {&buffer->shape, hd_type_size(buffer->type), offset}});
  return (uint8_t)(HD_BYTE_OF_POINTER + p->launch->pointers.count - 1);
}

static void pack(const packer *p, const hd_arg *arg, uint32_t offset) {
  for (const hd_arg *field = arg->fields; field < arg->fields + arg->field_count; field++)
    pack(p, field, offset + field->offset);
  if (arg->kind == HD_ARG_AGGREGATE) return;
  uint8_t kind = arg->kind == HD_ARG_ADDRESS   ? add_pointer(p, arg)
                 : arg->kind == HD_ARG_FORMULA ? HD_BYTE_UNKNOWN
                                               : HD_BYTE_KNOWN;
  for (uint32_t k = 0; k < arg->bytes && offset + k < p->size; k++) {
    p->kinds[offset + k] = kind;
    if (arg->kind == HD_ARG_VALUE && hd_slice_reads(p->launch->query.slice, offset + k))
      p->params[offset + k] = ((const uint8_t *)&arg->value)[k];
  }
}

hd_declared_launch hd_open_launch(const hd_program *program, const hd_task *task,
                                  const hd_program_slice *slice, hd_arena *arena) {
  const hd_launch *given = task->launch;
  uint32_t size = slice ? hd_sliced_kernel(slice)->param_bytes : 0, offset = 0;
  uint8_t *bytes = HD_NEW_ARRAY(arena, uint8_t, 2 * (size_t)size);
  hd_declared_launch launch = {program, task,
                               .query = {.slice = slice, .params = bytes, .kinds = bytes + size}};
  memcpy(launch.query.sizes, given->block, sizeof given->block);
  memcpy(launch.query.sizes + 3, given->grid, sizeof given->grid);
  memcpy(launch.query.end, launch.query.sizes, sizeof launch.query.end);
  packer p = {&launch, bytes, bytes + size, size, arena};
  for (uint32_t i = 0; i < given->arg_count; offset += hd_argument_stride(&given->args[i++]))
    pack(&p, &given->args[i], offset);
  if (launch.pointers.count > HD_MOST_POINTERS) launch.query.slice = NULL;
  return launch;
}
