// Memory to bind, for programs that do not call CUDA themselves.
#include "engine/api/boundary.h"

struct heddle_memory {
  hd_arena *arena;
  const hd_backend *backend;
  hd_device device;
  bool is_pinned, is_parents_alone;
  uint32_t fork_count;
  size_t bytes;
  void *data;
};

static void release(void *object) {
  const heddle_memory *memory = object;
  if (memory->is_parents_alone && memory->fork_count != hd_fork_count()) return;
  memory->backend->free(&memory->device, memory->is_pinned, memory->data);
}

heddle_status heddle_memory_create(const heddle_machine *machine, uint32_t device,
                                   heddle_memory_kind kind, size_t bytes, heddle_memory **out,
                                   heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(machine && out, err);
  HD_REQUIRE(device < machine->machine.device_count, err, "there is no such device");
  HD_REQUIRE((unsigned)kind <= HEDDLE_MEMORY_DEVICE, err, "there is no such kind of memory");
  HD_BEGIN(call, err);
  heddle_memory *made = HD_NEW(call.arena, heddle_memory);
  *made = (heddle_memory){.backend = hd_backend_for(&machine->machine),
                          .device = machine->machine.devices[device],
                          .is_pinned = kind == HEDDLE_MEMORY_PINNED,
                          .is_parents_alone = machine->machine.backend.has_own_memory,
                          .fork_count = hd_fork_count(),
                          .bytes = HD_MAX(bytes, 1)};
  made->device.name = NULL;
  HD_CALL_TRY(&call, made->backend->alloc(&made->device, made->is_pinned, made->bytes, &made->data,
                                          &call.cause));
  hd_arena_defer(call.arena, release, made);
  return HD_GIVE_HANDLE(&call, made, out);
}

void *heddle_memory_data(const heddle_memory *memory) { return memory ? memory->data : NULL; }

void heddle_memory_destroy(heddle_memory *memory) {
  if (memory) hd_arena_destroy(memory->arena);
}
