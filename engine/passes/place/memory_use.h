// The memory that tasks take on each device, as they are placed one by one. It counts elements
// once, but knows nothing of temps that take turns.
#ifndef HD_PASSES_PLACE_MEMORY_USE_H
#define HD_PASSES_PLACE_MEMORY_USE_H

#include "engine/passes/common/validity.h"

typedef struct {
  const hd_program *program;
  const hd_machine *machine;
  hd_validity_map *present;
  double usable_share;  // Of each device's memory.
  uint64_t bytes[HD_MAX_DEVICES];
} hd_memory_use;

hd_memory_use hd_memory_use_make(const hd_program *program, const hd_machine *machine,
                                 double usable_share, hd_arena *arena);

// How far the task would take the device past its usable share, as a share of its memory; else 0.
double hd_memory_use_excess(hd_memory_use *use, const hd_task *task, uint32_t device);
void hd_memory_use_add(hd_memory_use *use, const hd_task *task, uint32_t device);

#endif
