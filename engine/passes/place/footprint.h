// The memory that tasks take on each device, as they are placed one by one. It counts elements
// once, but knows nothing of temps that take turns.
#ifndef HD_PASSES_PLACE_FOOTPRINT_H
#define HD_PASSES_PLACE_FOOTPRINT_H

#include "engine/passes/common/validity.h"

typedef struct {
  const hd_program *program;
  const hd_machine *machine;
  hd_validity_map *present;
  double usable_share;  // Of each device's memory.
  uint64_t bytes[HD_MAX_DEVICES];
} hd_footprint;

hd_footprint hd_footprint_make(const hd_program *program, const hd_machine *machine,
                               double usable_share, hd_arena *arena);

// How far the task would take the device past its usable share, as a share of its memory; else 0.
double hd_footprint_excess(hd_footprint *footprint, const hd_task *task, uint32_t device);
void hd_footprint_add(hd_footprint *footprint, const hd_task *task, uint32_t device);

#endif
