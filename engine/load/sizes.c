// Finds the params and `let` values that sizes and subscripts are made of. O(size of the graph).
#include "engine/load/graph_reader.h"

static void add(hd_graph_reader *r, const hd_expr *expr) {
  if (expr) HD_PUSH(r->scratch, r->parser.sizes, expr);
}

static void add_all(hd_graph_reader *r, const hd_exprs *exprs) {
  for (uint32_t i = 0; i < exprs->count; i++) add(r, exprs->items[i]);
}

static void add_nodes(hd_graph_reader *r, const hd_nodes *nodes) {
  for (uint32_t i = 0; i < nodes->count; i++) {
    const hd_node *node = nodes->items[i];
    add_all(r, &node->range);
    add_all(r, &node->grid);
    add_all(r, &node->block);
    add(r, node->threads);
    if (node->kind == HD_NODE_REPEAT) add(r, node->control);
    add_nodes(r, &node->body);
    add_nodes(r, &node->otherwise);
  }
}

// What a cast or a math function takes may be any number.
static bool is_made_of_its_args(const hd_expr *expr) {
  return expr->kind == HD_EXPR_OP && hd_op_describe(expr->op)->op_class != HD_CLASS_MATH;
}

void hd_mark_sizes(hd_graph_reader *r) {
  for (uint32_t b = 0; b < r->graph->buffers.count; b++)
    add_all(r, &r->graph->buffers.items[b].shape);
  for (uint32_t b = 0; b < r->graph->locals.count; b++)
    add_all(r, &r->graph->locals.items[b].shape);
  add_nodes(r, &r->graph->nodes);
  for (hd_exprs *pending = &r->parser.sizes; pending->count;) {
    const hd_expr *expr = pending->items[--pending->count];
    for (uint32_t i = 0; i < expr->arg_count && is_made_of_its_args(expr); i++)
      add(r, expr->args[i]);
    if (expr->kind != HD_EXPR_VARIABLE) continue;
    hd_variable *variable = &r->graph->variables.items[expr->id];
    if (!variable->is_size) add_all(r, &variable->items);
    variable->is_size = true;
  }
}
