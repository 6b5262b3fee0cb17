// One instance of a `kernel` node. The limits are CUDA's on every compute capability.
#include <inttypes.h>

#include "engine/passes/expander.h"

enum { DEFAULT_BLOCK = 256, MAX_BLOCK = 1024, MAX_PLAIN_SHARED_BYTES = 48 << 10 };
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
  if (shared <= MAX_PLAIN_SHARED_BYTES) return HEDDLE_OK;
  return HD_NOT_YET(x->err, node->shared->pos, "more than 48 KiB of shared memory");
}

static bool is_contiguous(const hd_box *box, const hd_box *whole) {
  bool spans_several = false;
  for (uint32_t axis = 0; axis < box->rank; axis++) {
    int64_t extent = box->hi[axis] - box->lo[axis];
    if (spans_several && extent != whole->hi[axis]) return hd_box_is_empty(box);
    spans_several |= extent > 1;
  }
  return true;
}

static hd_status expand_pointer(hd_expander *x, const hd_arg_decl *decl, const hd_expr *expr,
                                hd_operands *operands) {
  const hd_buffer *buffer = &x->program->buffers.items[expr->id];
  hd_view view;
  HD_TRY(hd_evaluate_view(&x->env, expr, &view, x->err));
  if (buffer->type != decl->type)
    return HD_INVALID(x->err, expr->pos, "argument '%s' points to %s, but '%s' holds %s",
                      decl->name, hd_type_name(decl->type), buffer->name,
                      hd_type_name(buffer->type));
  if (!is_contiguous(&view.box, &buffer->whole))
    return HD_INVALID(x->err, expr->pos, "argument '%s' needs a contiguous view, but %s has gaps",
                      decl->name, hd_buffer_format_part(buffer, &view.box, x->scratch));
  hd_operands_add(operands, view, decl->mode, expr->pos, x->brief);
  return HEDDLE_OK;
}

static hd_status expand_arg(hd_expander *x, const hd_arg_decl *decl, const hd_expr *expr,
                            hd_operands *operands, hd_arg *arg) {
  if (decl->mode != HD_BY_VALUE) {
    *arg = (hd_arg){.kind = HD_ARG_ADDRESS, .access = operands->accesses.count};
    return expand_pointer(x, decl, expr, operands);
  }
  if (expr->uses & HD_USES_SCALAR) {
    arg->kind = HD_ARG_FORMULA;
    return hd_lower(&x->env, expr, decl->type, NULL, x->arena, &arg->formula, x->err);
  }
  arg->kind = HD_ARG_VALUE;
  const char *what =
      hd_format(x->brief, "argument '%s' (%s)", decl->name, hd_type_name(decl->type));
  return hd_evaluate_as(&x->env, expr, what, decl->type, &arg->value, x->err);
}

hd_status hd_expand_kernel(hd_expander *x, const hd_node *node) {
  const hd_kernel *kernel = &x->program->kernels.items[node->kernel];
  hd_launch launch = {.kernel = node->kernel, .grid = {1, 1, 1}, .block = {DEFAULT_BLOCK, 1, 1}};
  HD_TRY(evaluate_size(x, node, &launch));
  for (uint32_t axis = 0; axis < 3; axis++)
    if (!launch.grid[axis] || !launch.block[axis]) return HEDDLE_OK;

  hd_operands operands = {0};
  hd_arg *args = HD_NEW_ARRAY(x->arena, hd_arg, kernel->arg_count);
  for (uint32_t i = 0; i < kernel->arg_count; i++)
    HD_TRY(expand_arg(x, &kernel->args[i], node->args.items[i], &operands, &args[i]));
  HD_TRY(hd_check_operands(x, &operands, false));
  launch.args = args;
  launch.arg_count = kernel->arg_count;
  uint32_t count = operands.accesses.count;
  hd_add_task(
      x,
      (hd_task){.kind = HD_TASK_KERNEL,
                .name = hd_instance_name(node->name, x->indices.items, x->indices.count, x->arena),
                .pos = node->pos,
                .accesses = HD_COPY_ARRAY(x->arena, hd_access, operands.accesses.items, count),
                .access_count = count,
                .launch = HD_COPY_ARRAY(x->arena, hd_launch, &launch, 1)});
  return HEDDLE_OK;
}
