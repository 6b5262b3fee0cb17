#include "engine/ir/merged.h"

hd_members hd_command_members(const hd_command *command) {
  if (command->kind != HD_COMMAND_MERGED) return command->members;
  return command->merged->position ? (hd_members){0} : command->merged->run->members;
}

void hd_merged_grid(const hd_merged_launch *launch, uint32_t out[3]) {
  const hd_merged_kernel *kernel = launch->kernel;
  for (uint32_t k = 0; k < 3; k++)
    out[k] = (uint32_t)hd_divide_up(launch->blocks.end[k] - launch->blocks.first[k],
                                    k == kernel->axis ? kernel->coarsening * kernel->packing : 1);
}

hd_located_accesses hd_locate_accesses(const hd_executable *exe, const hd_command *step,
                                       hd_arena *arena) {
  const hd_task_footprint *footprint = step->footprint;
  if (!footprint || !footprint->functions) return (hd_located_accesses){0};
  hd_located_access *all = HD_NEW_ARRAY(arena, hd_located_access, footprint->function_count);
  for (uint32_t i = 0; i < footprint->function_count; i++) {
    const hd_access_function *function = &footprint->functions[i];
    all[i] = (hd_located_access){function, step->launch->block, HD_NONE, HD_NONE, 0};
    if (function->pointer == HD_NO_POINTER) continue;
    hd_pointer_target target = footprint->targets[function->pointer];
    if (target.access == HD_NONE) continue;
    const hd_use *use = &step->uses[target.access];
    all[i].range = exe->allocations.items[use->address.allocation].range;
    all[i].buffer = use->view.buffer;
    all[i].offset = (int64_t)use->address.offset + target.shift_bytes;
  }
  return (hd_located_accesses){all, footprint->function_count, step};
}

hd_distances hd_find_distances(const hd_located_accesses *a, const hd_located_accesses *b,
                               hd_distance_cache *cache) {
  size_t slot =
      ((uintptr_t)a->step / sizeof(hd_command) * 17 + (uintptr_t)b->step / sizeof(hd_command)) %
      HD_COUNT(cache->entries);
  if (cache->entries[slot].a == a->step && cache->entries[slot].b == b->step)
    return cache->entries[slot].distances;
  hd_distances all = {0};
  for (const hd_located_access *x = a->items; x < a->items + a->count; x++)
    for (const hd_located_access *y = b->items; y < b->items + b->count; y++)
      if (x->range == y->range) hd_add_distances(x, y, &all);
  cache->entries[slot].a = a->step;
  cache->entries[slot].b = b->step;
  return cache->entries[slot].distances = all;
}

hd_dependence_scope hd_scope_of(const hd_distances *distances) {
  hd_dependence_scope scope = HD_IN_THREAD;
  for (uint32_t k = 0; distances->exists && k < 3; k++) {
    if (distances->blocks[k].lo || distances->blocks[k].hi) return HD_IN_GRID;
    if (distances->threads[k].lo || distances->threads[k].hi) scope = HD_IN_BLOCK;
  }
  return scope;
}

hd_block_box hd_writing_blocks(const hd_located_accesses *accesses) {
  hd_block_box box = {{UINT32_MAX, UINT32_MAX, UINT32_MAX}, {0}};
  for (const hd_located_access *a = accesses->items; a < accesses->items + accesses->count; a++)
    for (uint32_t k = 0; a->function->mode & HD_WRITE && k < 3; k++) {
      box.first[k] = HD_MIN(box.first[k], (uint32_t)a->function->axes[k].blocks.lo);
      box.end[k] = HD_MAX(box.end[k], (uint32_t)a->function->axes[k].blocks.hi + 1);
    }
  return box.end[0] ? box : (hd_block_box){{0}, {1, 1, 1}};
}
