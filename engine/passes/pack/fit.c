// Whether a plan fits in its devices' memory. The parts of a split GPU share theirs.
#include "engine/base/units.h"
#include "engine/passes/passes.h"

static bool shares_memory(const hd_machine *machine, uint32_t a, uint32_t b) {
  return a == b || (machine->is_split && b < machine->device_count);
}

static uint64_t needed_bytes(const hd_plan *plan, uint32_t device) {
  uint64_t bytes = 0;
  for (uint32_t d = 0; d < plan->machine.device_count; d++)
    if (shares_memory(&plan->machine, device, d)) bytes += plan->pool_bytes[d];
  // What the caller binds in place is no longer among a GPU's free memory.
  for (uint32_t i = 0; plan->machine.devices[device].room_bytes && i < plan->allocations.count;
       i++) {
    const hd_allocation *allocation = &plan->allocations.items[i];
    if (allocation->is_callers && shares_memory(&plan->machine, device, allocation->place))
      bytes -= allocation->bytes;
  }
  return bytes;
}

static double share_of(const hd_plan *plan, uint32_t device) {
  uint64_t memory_bytes = hd_device_room(&plan->machine.devices[device]);
  return memory_bytes ? (double)needed_bytes(plan, device) / (double)memory_bytes : 0;
}

static uint32_t fullest_device(const hd_plan *plan) {
  uint32_t fullest = 0;
  for (uint32_t d = 1; d < plan->machine.device_count; d++)
    if (share_of(plan, d) > share_of(plan, fullest)) fullest = d;
  return fullest;
}

double hd_memory_share(const hd_plan *plan) { return share_of(plan, fullest_device(plan)); }

hd_status hd_refuse_size(const hd_plan *plan, hd_arena *arena, hd_error *err) {
  enum { LISTED = 5 };
  const hd_program *program = plan->program;
  uint32_t device = fullest_device(plan);
  uint64_t *sizes = HD_NEW_ARRAY(arena, uint64_t, program->buffers.count);
  for (uint32_t i = 0; i < plan->allocations.count; i++) {
    const hd_allocation *allocation = &plan->allocations.items[i];
    if (shares_memory(&plan->machine, device, allocation->place))
      sizes[allocation->buffer] += hd_mapped_bytes(&allocation->mappings, allocation->bytes);
  }
  hd_text list = hd_text_new(arena);
  hd_pos pos = HD_NOWHERE;
  for (int listed = 0; listed < LISTED; listed++) {
    uint32_t largest = 0;
    for (uint32_t b = 1; b < program->buffers.count; b++)
      if (sizes[b] > sizes[largest]) largest = b;
    if (!sizes[largest]) break;
    if (!listed) pos = program->buffers.items[largest].pos;
    hd_text_printf(&list, "%s'%s' (%s)", listed ? ", " : "", program->buffers.items[largest].name,
                   hd_format_bytes(sizes[largest], arena));
    sizes[largest] = 0;
  }
  return HD_INVALID(
      err, pos,
      "the graph does not fit: %s needs %s and has %s%s; its largest buffers there are %s",
      plan->machine.is_split ? "the GPU" : hd_place_name(device, arena),
      hd_format_bytes(needed_bytes(plan, device), arena),
      hd_format_bytes(hd_device_room(&plan->machine.devices[device]), arena),
      plan->machine.devices[device].room_bytes ? " free" : "", list.chars);
}
