// One instance of a `kernel` node: a task with its launch size, or none where that is 0.
#include <inttypes.h>

#include "engine/passes/expand/expander.h"

enum { DEFAULT_BLOCK = 256 };

// No GPU goes past these limits; a device may have lower ones.
enum { MAX_BLOCK = 1024, MAX_CLUSTER = 16, MAX_SHARED_BYTES = 227 << 10 };
static const int64_t GRID_LIMITS[3] = {INT32_MAX, 65535, 65535};
static const int64_t BLOCK_LIMITS[3] = {MAX_BLOCK, MAX_BLOCK, 64};

static hd_status evaluate_dimensions(hd_expander *x, const hd_exprs *given, const char *what,
                                     const int64_t *limits, uint32_t *out) {
  for (uint32_t axis = 0; axis < HD_MIN(given->count, 3); axis++) {
    int64_t size;
    HD_TRY(hd_evaluate_integer(&x->env, given->items[axis], what, 0, limits[axis], &size, x->err));
    out[axis] = (uint32_t)size;
  }
  return HEDDLE_OK;
}

static hd_status evaluate_size(hd_expander *x, const hd_node *node, hd_launch *launch) {
  HD_TRY(evaluate_dimensions(x, &node->grid, "'grid'", GRID_LIMITS, launch->grid));
  HD_TRY(evaluate_dimensions(x, &node->block, "'block'", BLOCK_LIMITS, launch->block));
  uint32_t block = launch->block[0] * launch->block[1] * launch->block[2];
  if (block > MAX_BLOCK)
    return HD_INVALID(x->err, node->block.items[0]->pos, "a block has at most %d threads, not %u",
                      MAX_BLOCK, block);
  int64_t threads = 0, shared = 0;
  if (node->threads && block) {
    HD_TRY(hd_evaluate_integer(&x->env, node->threads, "'threads'", 0, GRID_LIMITS[0] * block,
                               &threads, x->err));
    launch->grid[0] = (uint32_t)((threads + block - 1) / block);
  }
  if (!node->shared) return HEDDLE_OK;
  HD_TRY(hd_evaluate_integer(&x->env, node->shared, "'shared'", 0, INT32_MAX, &shared, x->err));
  launch->shared_bytes = (uint32_t)shared;
  if (shared <= MAX_SHARED_BYTES) return HEDDLE_OK;
  return HD_INVALID(x->err, node->shared->pos,
                    "no GPU gives a block more than %d shared bytes, not %" PRId64,
                    MAX_SHARED_BYTES, shared);
}

static hd_status evaluate_cluster(hd_expander *x, const hd_node *node, hd_launch *launch) {
  if (!node->cluster.count) return HEDDLE_OK;
  int64_t blocks = 1;
  for (uint32_t axis = 0; axis < 3; axis++) launch->cluster[axis] = 1;
  for (uint32_t axis = 0; axis < HD_MIN(node->cluster.count, 3); axis++) {
    int64_t size;
    const hd_expr *given = node->cluster.items[axis];
    HD_TRY(hd_evaluate_integer(&x->env, given, "'cluster'", 1, MAX_CLUSTER, &size, x->err));
    if (launch->grid[axis] % size)
      return HD_INVALID(x->err, given->pos,
                        "clusters of %" PRId64 " do not divide the grid's %u blocks along %c", size,
                        launch->grid[axis], "xyz"[axis]);
    launch->cluster[axis] = (uint32_t)size;
    blocks *= size;
  }
  if (blocks <= MAX_CLUSTER) return HEDDLE_OK;
  return HD_INVALID(x->err, node->cluster.items[0]->pos,
                    "a cluster has at most %d blocks, not %" PRId64, MAX_CLUSTER, blocks);
}

hd_status hd_expand_kernel(hd_expander *x, const hd_node *node) {
  hd_launch launch = {.kernel = node->kernel};
  bool has_size = node->threads || node->grid.count;
  if (has_size)
    launch = (hd_launch){.kernel = node->kernel, .grid = {1, 1, 1}, .block = {DEFAULT_BLOCK, 1, 1}};
  HD_TRY(evaluate_size(x, node, &launch));
  for (uint32_t axis = 0; has_size && axis < 3; axis++)
    if (!launch.grid[axis] || !launch.block[axis]) return hd_add_empty_launch(x, node);

  hd_operands operands = {0};
  HD_TRY(hd_evaluate_flag(&x->env, node->cooperative, "'cooperative'", &launch.is_cooperative,
                          x->err));
  HD_TRY(evaluate_cluster(x, node, &launch));
  HD_TRY(hd_expand_args(x, node, &operands, &launch));
  hd_task task = {.kind = HD_TASK_KERNEL, .pos = node->pos};
  task.access_count = operands.accesses.count;
  task.accesses = HD_COPY_ARRAY(x->arena, hd_access, operands.accesses.items, task.access_count);
  task.launch = HD_COPY_ARRAY(x->arena, hd_launch, &launch, 1);
  return hd_add_launch(x, node, task);
}
