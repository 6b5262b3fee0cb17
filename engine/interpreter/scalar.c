// Instructions that touch only registers, one lane at a time.
#include <string.h>

#include "engine/base/clock.h"
#include "engine/interpreter/state.h"
#include "engine/ptx/evaluate.h"

HD_HANDLER(hd_do_compute) {
  const hd_ptx_instruction *i = u->i;
  uint64_t in[HD_MOST_SOURCES] = {0}, out[HD_MOST_RESULTS] = {0};
  HD_FOR_LANES(lane, mask) {
    for (uint32_t k = 0; k < i->source_count; k++) in[k] = hd_get(w, u->sources[k], lane);
    hd_ptx_evaluate(i, in, out);
    for (uint32_t k = 0; k < i->result_count; k++) hd_put(w, u->results[k], lane, out[k]);
  }
  return u + 1;
}

// For one that is the same in all lanes. The clocks count nanoseconds.
static uint64_t uniform_special(const hd_warp *w, hd_ptx_special special, uint32_t axis) {
  const hd_grid *g = w->grid;
  uint64_t workspace = g->launch->is_cooperative ? hd_region_address(HD_REGION_GRID) : 0;
  switch (special) {
    case HD_NTID: return g->launch->block[axis];
    case HD_CTAID: return w->block->id[axis];
    case HD_NCTAID: return g->launch->grid[axis];
    case HD_CLUSTER_CTAID: return w->block->id[axis] % g->cluster[axis];
    case HD_CLUSTER_NCTAID: return g->cluster[axis];
    case HD_CLUSTERID: return w->block->id[axis] / g->cluster[axis];
    case HD_NCLUSTERID: return g->clusters[axis];
    case HD_CLUSTER_CTARANK: return w->block->rank;
    case HD_CLUSTER_NCTARANK: return g->block_count;
    case HD_IS_EXPLICIT_CLUSTER: return g->launch->cluster[0] != 0;
    case HD_WARPID: return w->index;
    case HD_NWARPID: return 64;
    case HD_SMID:
      return (w->cluster->index * g->block_count + w->block->rank) % HD_REFERENCE_SM_COUNT;
    case HD_NSMID: return HD_REFERENCE_SM_COUNT;
    case HD_GRIDID: return g->serial;
    case HD_CLOCK: return hd_now_ns();
    case HD_CLOCK_HI: return hd_now_ns() >> 32;
    case HD_WORKSPACE_HI: return workspace >> 32;
    case HD_WORKSPACE_LO: return (uint32_t)workspace;
    case HD_DYNAMIC_SMEM_SIZE: return g->launch->shared_bytes;
    case HD_TOTAL_SMEM_SIZE: return g->shared_end - HD_RESERVED_SHARED_BYTES;
    default: return 0;
  }
}

static uint64_t special_of(const hd_warp *w, hd_ptx_special special, uint32_t axis, uint32_t lane) {
  uint32_t own = 1U << lane, below = own - 1;
  switch (special) {
    case HD_TID: return w->tids[axis][lane];
    case HD_LANEID: return lane;
    case HD_LANEMASK_EQ: return own;
    case HD_LANEMASK_LT: return below;
    case HD_LANEMASK_LE: return below | own;
    case HD_LANEMASK_GT: return ~(below | own);
    case HD_LANEMASK_GE: return ~below;
    default: return uniform_special(w, special, axis);
  }
}

HD_HANDLER(hd_do_special) {
  hd_ptx_special special = (hd_ptx_special)(u->i->target / 3);
  uint32_t axis = u->i->target % 3, *lanes = hd_row_at(w, u->results[0]);
  if (mask != HD_ALL_LANES || u->results[0].bytes != 4 || special > HD_NCTAID) {
    HD_FOR_LANES(lane, mask) hd_put(w, u->results[0], lane, special_of(w, special, axis, lane));
  } else if (special == HD_TID) {
    memcpy(lanes, w->tids[axis], sizeof w->tids[axis]);
  } else {
    uint32_t value = (special == HD_CTAID  ? w->block->id
                      : special == HD_NTID ? w->grid->launch->block
                                           : w->grid->launch->grid)[axis];
    for (uint32_t lane = 0; lane < HD_LANES; lane++) lanes[lane] = value;
  }
  return u + 1;
}

HD_HANDLER(hd_do_other) {
  const uint64_t rank_bits = UINT64_C(0xff) << HD_RANK_SHIFT;
  if (u->i->op == HD_PTX_SLEEP) hd_note_poll(w);
  HD_FOR_LANES(lane, u->i->result_count ? mask : 0) {
    uint64_t address = u->i->source_count ? hd_get(w, u->sources[0], lane) : 0, value = mask;
    if (u->i->op == HD_PTX_GETCTARANK)
      value = address & rank_bits ? ((address & rank_bits) >> HD_RANK_SHIFT) - 1 : w->block->rank;
    if (u->i->op == HD_PTX_MAPA) {
      uint64_t rank = (uint32_t)hd_get(w, u->sources[1], lane);
      value = (address & ~rank_bits) | HD_MIN(rank + 1, 0xff) << HD_RANK_SHIFT;
    }
    hd_put(w, u->results[0], lane, value);
  }
  return u + 1;
}
