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

static void give_back(void *object) {
  const heddle_memory *memory = object;
  if (memory->is_parents_alone && memory->fork_count != hd_fork_count()) return;
  memory->backend->give_back(&memory->device, memory->is_pinned, memory->data);
}

static hd_status take(void *context, hd_arena *arena, hd_error *err) {
  heddle_memory **call = context, *memory = *call = HD_COPY_ARRAY(arena, heddle_memory, *call, 1);
  HD_TRY(
      memory->backend->take(&memory->device, memory->is_pinned, memory->bytes, &memory->data, err));
  hd_arena_defer(arena, give_back, memory);
  return HEDDLE_OK;
}

heddle_status heddle_memory_create(const heddle_machine *machine, uint32_t device,
                                   heddle_memory_kind kind, size_t bytes, heddle_memory **out,
                                   heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(machine && out, err);
  HD_REQUIRE(device < machine->machine.device_count, err, "there is no such device");
  HD_REQUIRE((unsigned)kind <= HEDDLE_MEMORY_DEVICE, err, "there is no such kind of memory");
  heddle_memory wanted = {.backend = hd_backend_for(&machine->machine),
                          .device = machine->machine.devices[device],
                          .is_pinned = kind == HEDDLE_MEMORY_PINNED,
                          .is_parents_alone = machine->machine.backend.has_own_memory,
                          .fork_count = hd_fork_count(),
                          .bytes = HD_MAX(bytes, 1)},
                *made = &wanted;
  wanted.device.name = NULL;
  hd_arena *arena = NULL;
  HD_TRY(hd_call(take, &made, &arena, NULL, err));
  made->arena = arena;
  *out = made;
  return HEDDLE_OK;
}

void *heddle_memory_data(const heddle_memory *memory) { return memory ? memory->data : NULL; }

void heddle_memory_destroy(heddle_memory *memory) {
  if (memory) hd_arena_destroy(memory->arena);
}
