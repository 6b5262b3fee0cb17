// Traffic and arithmetic are added, although a GPU overlaps them. So work is repeated only as far
// as the traffic that it saves would have taken as long, which also suits cpu devices.
#include "engine/passes/common/rates.h"
#include "engine/passes/fuse/fused_expr.h"

enum { REMOTE_SLOWDOWN = 50 };
enum { ACCESS_OPERATIONS = 2, DIVISION_OPERATIONS = 8 };

// The views of a stencil meet in the cache, so what a read shares with an earlier one is free.
static double fresh_bytes(const hd_program *program, const hd_fused_expr *expr, uint32_t id) {
  const hd_view *view = &expr->reads.items[id].view;
  uint64_t shared = 0;
  for (const hd_fused_expr_operand *other = expr->reads.items; other < expr->reads.items + id;
       other++) {
    if (other->view.buffer != view->buffer) continue;
    hd_view both = *view;
    for (uint32_t axis = 0; axis < both.box.rank; axis++) {
      both.box.lo[axis] = HD_MAX(both.box.lo[axis], other->view.box.lo[axis]);
      both.box.hi[axis] = HD_MIN(both.box.hi[axis], other->view.box.hi[axis]);
    }
    shared = HD_MAX(shared, hd_view_bytes(program, &both));
  }
  return (double)(hd_view_bytes(program, view) - shared);
}

static double slowdown(const hd_program *program, const hd_view *view) {
  hd_memory memory = program->buffers.items[view->buffer].memory;
  return memory == HD_MEMORY_MAPPED || memory == HD_MEMORY_PEER ? REMOTE_SLOWDOWN : 1;
}

static double traffic_ns(const hd_program *program, const hd_fused_expr *expr) {
  double bytes = 0;
  for (uint32_t i = 0; i < expr->reads.count; i++)
    bytes += fresh_bytes(program, expr, i) * slowdown(program, &expr->reads.items[i].view);
  for (uint32_t i = 0; i < expr->stores.count; i++) {
    const hd_view *view = &expr->stores.items[i].view;
    bytes += (double)hd_view_bytes(program, view) * slowdown(program, view);
  }
  return bytes / HD_BYTES_PER_NS;
}

double hd_formula_operations(const hd_formula *formula) {
  bool varies[HD_MOST_FUSED_EXPR_TERMS] = {false};
  double count = 0;
  for (uint32_t id = 0; id < formula->count; id++) {
    const hd_term *term = &formula->terms[id];
    varies[id] = term->kind == HD_TERM_LOAD || term->kind == HD_TERM_INDEX;
    for (uint32_t i = 0, arity = hd_term_arity(term); i < arity; i++)
      varies[id] |= varies[term->args[i]];
    if (term->kind != HD_TERM_OP || !varies[id]) continue;
    bool divides = term->op == HD_OP_DIV || term->op == HD_OP_MOD || term->op == HD_OP_CDIV;
    count += hd_term_operations(term) * (divides ? DIVISION_OPERATIONS : 1);
  }
  return count;
}

// A block has one SM, however many are idle, and a reduction's block may have many elements.
double hd_fused_expr_work_ns(const hd_program *program, const hd_fused_expr *expr) {
  hd_box box = hd_box_of_shape(&expr->domain);
  double in_a_block = HD_MAP_BLOCK_THREADS;
  if (expr->reduction)
    in_a_block = HD_MAX(in_a_block, (double)expr->reduction->lanes * expr->reduction->depth);
  double elements = HD_MAX((double)hd_box_volume(&box), in_a_block * HD_REFERENCE_SM_COUNT);
  double operations = hd_formula_operations(&(hd_formula){expr->terms.items, expr->terms.count}) +
                      ACCESS_OPERATIONS * (expr->reads.count + expr->stores.count);
  return traffic_ns(program, expr) + elements * operations / HD_OPERATIONS_PER_NS;
}

double hd_fused_expr_computed_bytes(const hd_program *program, const hd_fused_expr *expr) {
  double bytes = 0;
  for (uint32_t i = 0; i < expr->reads.count; i++)
    if (program->buffers.items[expr->reads.items[i].view.buffer].role != HEDDLE_INPUT)
      bytes += fresh_bytes(program, expr, i);
  return bytes;
}
