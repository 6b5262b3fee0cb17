// What a running cluster tells the other host threads: that it has a fault, or that the launch has
// run for longer than waking them takes.
#include "engine/base/clock.h"
#include "engine/interpreter/state.h"

enum { ALONE_NS = 200000 };

// A launch does without a thread that cannot be started.
static void ask_for_help(hd_thread_pool *pool, hd_grid *g) {
  pthread_mutex_lock(&pool->lock);
  for (; pool->helper_count < HD_MIN(pool->wanted_count, g->cluster_count - 1);
       pool->helper_count++) {
    hd_helper *next = &pool->helpers[pool->helper_count];
    next->runner.pool = pool;
    if (pthread_create(&next->thread, NULL, pool->help, &next->runner)) break;
  }
  g->next_open = pool->open;
  pool->open = g;
  pthread_cond_broadcast(&pool->has_work);
  pthread_mutex_unlock(&pool->lock);
}

bool hd_look_up(hd_runner *runner, hd_grid *g, uint64_t cluster) {
  if (runner == g->owner && g->may_share && hd_now_ns() - g->start_ns > ALONE_NS) {
    g->may_share = false;
    ask_for_help(runner->pool, g);
  }
  return __atomic_load_n(&g->faulted_cluster, __ATOMIC_RELAXED) < cluster ||
         __atomic_load_n(g->launch->is_cancelled, __ATOMIC_RELAXED);
}

void hd_keep_fault(hd_runner *runner, hd_grid *g, uint64_t cluster) {
  pthread_mutex_lock(&runner->pool->lock);
  if (cluster < __atomic_load_n(&g->faulted_cluster, __ATOMIC_RELAXED)) {
    *g->fault = runner->fault;
    __atomic_store_n(&g->faulted_cluster, cluster, __ATOMIC_RELAXED);
  }
  pthread_mutex_unlock(&runner->pool->lock);
}
