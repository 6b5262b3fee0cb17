// One host thread's share of a launch. It claims clusters in their order, and runs one at a time.
// Only while all that it has are polling does it start another, as they may be waiting for that. So
// a grid can synchronize, by a cooperative launch or by the kernel's own atomics, and no other
// launch pays for it.
#include <sched.h>
#include <stdio.h>

#include "engine/interpreter/state.h"

// What a GPU holds at once.
enum { THREADS_PER_SM = 2048, BLOCKS_PER_SM = 32 };
// Threads that store while they poll look busy for ever.
enum { MOST_BUSY_ROUNDS = 64 };

typedef struct {
  hd_runner *runner;
  hd_grid *grid;
  uint64_t next, end;  // Claimed, and not yet started.
  uint64_t resident_count;
} share;

static bool admit(share *s) {
  hd_grid *g = s->grid;
  uint64_t room = (uint64_t)HD_REFERENCE_SM_COUNT *
                  HD_MIN(THREADS_PER_SM / HD_LANES / g->warp_count, BLOCKS_PER_SM);
  if (s->resident_count * g->block_count >= room) return false;
  if (s->next == s->end) {
    if (__atomic_load_n(&g->next_cluster, __ATOMIC_RELAXED) >= g->cluster_count) return false;
    s->next = __atomic_fetch_add(&g->next_cluster, g->claim_count, __ATOMIC_RELAXED);
    s->end = s->next + g->claim_count;
  }
  if (s->next >= g->cluster_count || hd_look_up(s->runner, g, s->next)) return false;
  hd_cluster *cluster = hd_open_cluster(s->runner, g, s->next);
  if (!cluster) {
    s->runner->fault = (hd_kernel_fault){.text = "there is not enough host memory for its threads"};
    hd_keep_fault(s->runner, g, s->next);
    return false;
  }
  cluster->next = s->runner->resident;
  s->runner->resident = cluster;
  s->resident_count++;
  s->next++;
  return true;
}

// Returns whether any has got further. After a fault, one that polls may wait for ever.
static bool run_round(share *s) {
  bool has_progressed = false;
  for (hd_cluster **link = &s->runner->resident, *cluster; (cluster = *link);) {
    cluster->has_progressed = false;
    bool is_over = hd_run_cluster(cluster) || cluster->has_stopped ||
                   __atomic_load_n(&s->grid->faulted_cluster, __ATOMIC_RELAXED) != UINT64_MAX;
    has_progressed |= is_over || cluster->has_progressed;
    if (!is_over) {
      link = &cluster->next;
      continue;
    }
    *link = cluster->next;
    cluster->next = s->runner->spare;
    s->runner->spare = cluster;
    s->resident_count--;
  }
  return has_progressed;
}

void hd_run_grid(hd_runner *runner, hd_grid *g) {
  share s = {.runner = runner, .grid = g};
  for (uint64_t round = 1; runner->resident || admit(&s); round++) {
    bool is_stalled = !run_round(&s);
    if (runner->resident && (is_stalled || round % MOST_BUSY_ROUNDS == 0) && !admit(&s) &&
        is_stalled)
      sched_yield();
  }
}
