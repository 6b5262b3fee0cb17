// The arguments and symbols of one instance of a `kernel` node.
#include "engine/passes/expand/expander.h"

static hd_status check_view(hd_expander *x, const hd_arg_decl *decl, const hd_view *view,
                            hd_pos pos, bool is_symbol) {
  const hd_buffer *buffer = &x->program->buffers.items[view->buffer];
  const char *noun = is_symbol ? "symbol" : "argument";
  if (!decl->is_void && buffer->type != decl->type)
    return HD_INVALID(x->err, pos, "%s '%s' %s %s, but '%s' holds %s", noun, decl->name,
                      is_symbol ? "holds" : "points to", decl->type_name, buffer->name,
                      hd_type_name(buffer->type));
  if (!decl->is_strided && !hd_view_is_contiguous(x->program, view))
    return HD_INVALID(x->err, pos, "%s '%s' needs a contiguous view, but %s has gaps%s", noun,
                      decl->name, hd_buffer_format_part(buffer, &view->box, x->scratch),
                      is_symbol ? "" : "; declare it 'strided' if the kernel takes a pitch");
  if (is_symbol || hd_box_is_empty(&view->box) ||
      hd_buffer_offset_bytes(buffer, &view->box) % decl->alignment == 0)
    return HEDDLE_OK;
  return HD_INVALID(x->err, pos, "argument '%s' points to %s, but %s is not aligned to %u bytes",
                    decl->name, decl->type_name,
                    hd_buffer_format_part(buffer, &view->box, x->scratch), decl->alignment);
}

// *access is HD_NONE for `null`.
static hd_status expand_view(hd_expander *x, const hd_given *given, bool is_symbol,
                             hd_operands *operands, uint32_t *access) {
  *access = given->expr ? operands->accesses.count : HD_NONE;
  if (!given->expr) return HEDDLE_OK;
  hd_view view;
  HD_TRY(hd_evaluate_view(&x->env, given->expr, &view, x->err));
  HD_TRY(check_view(x, &given->decl, &view, given->expr->pos, is_symbol));
  hd_operands_add(operands, view, given->decl.mode, given->expr->pos, x->brief);
  return HEDDLE_OK;
}

static hd_status expand_leaf(hd_expander *x, const hd_given *given, hd_operands *operands,
                             hd_arg *arg) {
  const hd_arg_decl *decl = &given->decl;
  *arg = (hd_arg){.kind = HD_ARG_VALUE, .offset = given->offset, .bytes = decl->bytes};
  if (decl->mode != HD_BY_VALUE) {
    arg->bytes = sizeof(void *);
    if (given->expr) arg->kind = HD_ARG_ADDRESS;
    return expand_view(x, given, false, operands, &arg->access);
  }
  if (given->expr->uses & HD_USES_SCALAR) {
    arg->kind = HD_ARG_FORMULA;
    return hd_lower(&x->env, given->expr, decl->type, NULL, x->arena, &arg->formula, x->err);
  }
  const char *what = hd_format(x->brief, "argument '%s' (%s)", decl->name, decl->type_name);
  return hd_evaluate_as(&x->env, given->expr, what, decl->type, &arg->value, x->err);
}

// `given` holds `count` parts.
static hd_status expand_arg(hd_expander *x, const hd_arg_decl *decl, const hd_given *given,
                            uint32_t count, hd_operands *operands, hd_arg *arg) {
  if (!decl->is_aggregate || decl->mode != HD_BY_VALUE) return expand_leaf(x, given, operands, arg);
  hd_arg *fields = HD_NEW_ARRAY(x->arena, hd_arg, count);
  *arg = (hd_arg){
      .kind = HD_ARG_AGGREGATE, .bytes = decl->bytes, .fields = fields, .field_count = count};
  for (uint32_t i = 0; i < count; i++) HD_TRY(expand_leaf(x, &given[i], operands, &fields[i]));
  return HEDDLE_OK;
}

// Even with `null` the kernel may touch the variable, so every launch uses its stand-in.
static hd_status expand_symbols(hd_expander *x, const hd_kernel *kernel, const hd_given *given,
                                hd_operands *operands, hd_launch *launch) {
  uint32_t *accesses = HD_NEW_ARRAY(x->arena, uint32_t, kernel->symbol_count);
  launch->symbols = accesses;
  launch->symbol_count = kernel->symbol_count;
  for (uint32_t s = 0; s < kernel->symbol_count; s++) {
    HD_TRY(expand_view(x, &given[s], true, operands, &accesses[s]));
    uint32_t stand_in = kernel->stand_ins[s];
    hd_view turn = {.buffer = stand_in, .box = x->program->buffers.items[stand_in].whole};
    hd_operands_add(operands, turn, HD_SCRATCH, given[s].decl.pos, x->brief);
  }
  return HEDDLE_OK;
}

hd_status hd_expand_args(hd_expander *x, const hd_node *node, hd_operands *operands,
                         hd_launch *launch) {
  const hd_kernel *kernel = &x->program->kernels.items[node->kernel];
  const hd_given *given = node->given.items;
  hd_arg *args = HD_NEW_ARRAY(x->arena, hd_arg, kernel->arg_count);
  launch->args = args;
  launch->arg_count = kernel->arg_count;
  uint32_t end = 0;
  for (uint32_t i = 0; i < kernel->arg_count; i++) {
    uint32_t first = end;
    while (end < node->given.count && given[end].owner == i) end++;
    HD_TRY(expand_arg(x, &kernel->args[i], &given[first], end - first, operands, &args[i]));
  }
  if (kernel->symbol_count) HD_TRY(expand_symbols(x, kernel, &given[end], operands, launch));
  return hd_check_operands(x, operands, false);
}
