// Runs a launch on the calling thread, and on those of the pool that come to help.
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/clock.h"
#include "engine/interpreter/state.h"

enum { THREADS_IN_A_CLAIM = 4096, FEWEST_CLAIMS = 256 };

// ---- The pool

static hd_grid *find_work(const hd_thread_pool *pool) {
  hd_grid *best = NULL;
  for (hd_grid *g = pool->open; g; g = g->next_open)
    if (!best || g->helper_count < best->helper_count) best = g;
  return best;
}

static void close_grid(hd_thread_pool *pool, const hd_grid *g) {
  hd_grid **link = &pool->open;
  while (*link && *link != g) link = &(*link)->next_open;
  if (*link) *link = g->next_open;
}

static void *help(void *object) {
  hd_runner *runner = object;
  hd_thread_pool *pool = runner->pool;
  pthread_mutex_lock(&pool->lock);
  while (!pool->is_stopping) {
    hd_grid *g = find_work(pool);
    if (!g) {
      pthread_cond_wait(&pool->has_work, &pool->lock);
      continue;
    }
    g->helper_count++;
    pthread_mutex_unlock(&pool->lock);
    hd_run_grid(runner, g);
    pthread_mutex_lock(&pool->lock);
    close_grid(pool, g);
    if (!--g->helper_count) pthread_cond_broadcast(&pool->has_left);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

static void stop_pool(void *object) {
  hd_thread_pool *pool = object;
  pthread_mutex_lock(&pool->lock);
  pool->is_stopping = true;
  pthread_cond_broadcast(&pool->has_work);
  pthread_mutex_unlock(&pool->lock);
  for (uint32_t k = 0; k < pool->helper_count; k++) {
    pthread_join(pool->helpers[k].thread, NULL);
    hd_free_clusters(&pool->helpers[k].runner);
  }
}

hd_thread_pool *hd_thread_pool_create(hd_arena *arena) {
  hd_thread_pool *pool = HD_NEW(arena, hd_thread_pool);
  cpu_set_t cores;
  pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  pool->has_work = pool->has_left = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  pool->help = help;
  pool->wanted_count = sched_getaffinity(0, sizeof cores, &cores)
                           ? HD_MOST_HELPERS
                           : (uint32_t)HD_MIN(CPU_COUNT(&cores) - 1, HD_MOST_HELPERS);
  hd_arena_defer(arena, stop_pool, pool);
  return pool;
}

static void free_clusters(void *runner) { hd_free_clusters(runner); }

hd_runner *hd_runner_create(hd_thread_pool *pool, hd_arena *arena) {
  hd_runner *runner = HD_NEW(arena, hd_runner);
  runner->pool = pool;
  hd_arena_defer(arena, free_clusters, runner);
  return runner;
}

// ---- Launches

// One thread runs a launch that prints, so that its lines have one order.
static void describe_grid(hd_runner *runner, const hd_kernel_launch *launch, hd_grid *g) {
  const hd_ptx_kernel *kernel = launch->code->kernel;
  *g = (hd_grid){.launch = launch,
                 .code = launch->code,
                 .serial = __atomic_add_fetch(&runner->pool->launch_count, 1, __ATOMIC_RELAXED),
                 .start_ns = hd_now_ns(),
                 .block_count = 1,
                 .thread_count = 1,
                 .cluster_count = 1,
                 .shared_first = kernel->uses_reserved_shared ? 0 : HD_RESERVED_SHARED_BYTES,
                 .shared_end = kernel->dynamic_shared + launch->shared_bytes,
                 .owner = runner,
                 .faulted_cluster = UINT64_MAX};
  for (uint32_t axis = 0; axis < 3; axis++) {
    g->block_count *= g->cluster[axis] = HD_MAX(launch->cluster[axis], 1);
    g->cluster_count *= g->clusters[axis] = launch->grid[axis] / g->cluster[axis];
    g->thread_count *= launch->block[axis];
  }
  g->warp_count = (g->thread_count + HD_LANES - 1) / HD_LANES;
  if (!g->thread_count) g->cluster_count = 0;
  g->claim_count = HD_MAX(
      HD_MIN(g->cluster_count / FEWEST_CLAIMS, THREADS_IN_A_CLAIM / HD_MAX(g->thread_count, 1)), 1);
  g->may_share = runner->pool->wanted_count && g->cluster_count > 1 && !kernel->prints &&
                 !launch->code->is_checked;
}

static hd_status run_checked(void *context, hd_arena *arena, hd_error *err) {
  (void)err;
  hd_grid *g = context;
  g->checker = hd_checker_create(g, arena);
  hd_run_grid(g->owner, g);
  if (g->faulted_cluster == UINT64_MAX &&
      !__atomic_load_n(g->launch->is_cancelled, __ATOMIC_RELAXED) && !hd_check_outputs(g))
    g->faulted_cluster = 0;
  return HEDDLE_OK;
}

hd_kernel_outcome hd_interpret(hd_runner *runner, const hd_kernel_launch *launch,
                               hd_kernel_fault *fault) {
  hd_thread_pool *pool = runner->pool;
  hd_grid g;
  describe_grid(runner, launch, &g);
  g.fault = fault;
  runner->fault.other_where = NULL;
  if (!g.cluster_count) return HD_KERNEL_FINISHED;
  if (!launch->code->is_checked) {
    hd_run_grid(runner, &g);
  } else if (hd_arena_run(run_checked, &g, NULL, NULL) != HEDDLE_OK) {
    hd_free_clusters(runner);
    *fault = (hd_kernel_fault){.text = "there is not enough host memory to check it"};
    return HD_KERNEL_FAULTED;
  }
  pthread_mutex_lock(&pool->lock);
  close_grid(pool, &g);
  while (g.helper_count) pthread_cond_wait(&pool->has_left, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  if (launch->code->kernel->prints) (void)fflush(stdout);
  if (g.faulted_cluster != UINT64_MAX) return HD_KERNEL_FAULTED;
  return __atomic_load_n(launch->is_cancelled, __ATOMIC_RELAXED) ? HD_KERNEL_CANCELLED
                                                                 : HD_KERNEL_FINISHED;
}
