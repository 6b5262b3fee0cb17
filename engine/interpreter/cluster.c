// The memory of a cluster's threads, and running its warps in turn.
#include <stdlib.h>
#include <string.h>

#include "engine/interpreter/state.h"

// Shared memory starts as rubbish on a GPU too.
enum { ALIGNMENT = 128, POISON = 0xa5 };

typedef struct {
  size_t blocks, warps, registers, stacks, shared, shared_stride, end;
} offsets;

static offsets find_offsets(const hd_grid *g) {
  size_t warp_count = (size_t)g->block_count * g->warp_count;
  offsets at = {.blocks = sizeof(hd_cluster),
                .shared_stride = hd_round_up(g->shared_end, ALIGNMENT)};
  at.warps = at.blocks + g->block_count * sizeof(hd_block);
  at.registers = hd_round_up(at.warps + warp_count * sizeof(hd_warp), ALIGNMENT);
  at.stacks = hd_round_up(at.registers + warp_count * g->code->register_bytes, ALIGNMENT);
  at.shared = hd_round_up(at.stacks + warp_count * HD_LANES * g->code->stack_bytes, ALIGNMENT);
  at.end = at.shared + g->block_count * at.shared_stride + ALIGNMENT;
  return at;
}

// What is the same for all the clusters of a launch.
static void lay_out(hd_cluster *cluster, hd_grid *g, const offsets *at) {
  char *start = (char *)cluster, *aligned = start + -(uintptr_t)start % ALIGNMENT;
  const uint32_t *size = g->launch->block;
  hd_warp *warps = (hd_warp *)(start + at->warps);
  cluster->blocks = (hd_block *)(start + at->blocks);
  cluster->launch_serial = g->serial;
  for (size_t b = 0; b < g->block_count; b++) {
    hd_block *block = &cluster->blocks[b];
    *block = (hd_block){.rank = (uint32_t)b,
                        .warps = warps + b * g->warp_count,
                        .shared = aligned + at->shared + b * at->shared_stride};
    for (uint32_t index = 0, x = 0, y = 0, z = 0; index < g->warp_count; index++) {
      size_t k = b * g->warp_count + index;
      hd_warp *w = &warps[k];
      *w = (hd_warp){
          .rows = {aligned + at->registers + k * g->code->register_bytes, g->code->constants},
          .index = index,
          .block = block,
          .cluster = cluster,
          .grid = g,
          .stacks = aligned + at->stacks + k * HD_LANES * g->code->stack_bytes};
      *(uint32_t *)hd_row_at(w, g->code->always) = HD_ALL_LANES;
      for (uint32_t lane = 0; lane < HD_LANES; lane++) {
        w->tids[0][lane] = x, w->tids[1][lane] = y, w->tids[2][lane] = z;
        if (++x == size[0]) x = 0, y++;
        if (y == size[1]) y = 0, z++;
      }
    }
  }
}

static void start_block(const hd_grid *g, hd_block *block, uint64_t cluster) {
  for (uint32_t axis = 0, rank = block->rank; axis < 3; axis++) {
    block->id[axis] =
        (uint32_t)(cluster % g->clusters[axis]) * g->cluster[axis] + rank % g->cluster[axis];
    cluster /= g->clusters[axis];
    rank /= g->cluster[axis];
  }
  HD_FOR_LANES(id, block->pending) block->barriers[id] = (hd_barrier){0};
  block->pending = 0;
  block->live_count = g->warp_count;
  memset(block->shared + g->shared_first, POISON, g->shared_end - g->shared_first);
  for (hd_warp *w = block->warps; w < block->warps + g->warp_count; w++) {
    uint32_t count = g->thread_count - w->index * HD_LANES;
    w->live = count < HD_LANES ? (1U << count) - 1 : HD_ALL_LANES;
    w->groups[0] = (hd_lane_group){g->code->uops, w->live, HD_READY};
    w->group_count = 1;
    w->barrier = HD_NONE;
    w->active = w->cluster_arrived = w->cluster_passed = 0;
    if (g->code->stack_bytes) memset(hd_row_at(w, g->code->frame), 0, HD_LANES * sizeof(uint64_t));
  }
}

hd_cluster *hd_open_cluster(hd_runner *runner, hd_grid *g, uint64_t index) {
  hd_cluster *cluster = runner->spare;
  if (cluster) runner->spare = cluster->next;
  if (!cluster || cluster->launch_serial != g->serial) {
    offsets at = find_offsets(g);
    if (!cluster || cluster->bytes < at.end) {
      free(cluster);
      if (!(cluster = calloc(1, at.end))) return NULL;
      cluster->bytes = at.end;
    }
    lay_out(cluster, g, &at);
  }
  *cluster = (hd_cluster){.bytes = cluster->bytes,
                          .launch_serial = g->serial,
                          .index = index,
                          .runner = runner,
                          .blocks = cluster->blocks,
                          .start_time = hd_checker_tick(g->checker)};
  for (uint32_t b = 0; b < g->block_count; b++) start_block(g, &cluster->blocks[b], index);
  return cluster;
}

bool hd_run_cluster(hd_cluster *cluster) {
  const hd_grid *g = cluster->blocks->warps->grid;
  hd_warp *first = cluster->blocks->warps, *end = first + (size_t)g->block_count * g->warp_count;
  for (hd_warp *w = first; w < end; w++)
    for (uint32_t k = 0; k < w->group_count; k++)
      if (w->groups[k].state == HD_YIELDED) w->groups[k].state = HD_READY;
  do {
    cluster->has_released = false;
    for (hd_warp *w = first; w < end; w++)
      if (w->live && w->barrier == HD_NONE) hd_run_warp(w);
  } while (cluster->has_released && !cluster->has_stopped);
  uint32_t live = 0, yielded = 0;
  for (const hd_warp *w = first; w < end; w++) {
    live |= w->live;
    yielded |= hd_lanes_in(w, HD_YIELDED);
  }
  if (live && !yielded && !cluster->has_stopped) hd_fault_in_deadlock(cluster);
  return !live;
}

void hd_free_clusters(hd_runner *runner) {
  while (runner->resident || runner->spare) {
    hd_cluster **list = runner->resident ? &runner->resident : &runner->spare, *doomed = *list;
    *list = doomed->next;
    free(doomed);
  }
}
