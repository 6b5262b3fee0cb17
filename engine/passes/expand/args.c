// The arguments and symbols of one instance of a `kernel` node.
#include "engine/ir/code_info.h"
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

// The address that is passed is that of `base`, where there is one.
static hd_status expand_base(hd_expander *x, const hd_given *given, const hd_view *view,
                             hd_arg *arg) {
  const hd_buffer *buffer = &x->program->buffers.items[view->buffer];
  hd_view base;
  HD_TRY(hd_evaluate_view(&x->env, given->base, &base, x->err));
  if (!arg || base.buffer != view->buffer)
    return HD_INVALID(x->err, given->base->pos,
                      arg ? "'base' must be a view of '%s', as 'view' is"
                          : "a symbol gets a copy of its view of '%s', so it takes no 'base'",
                      buffer->name);
  arg->has_base = true;
  arg->shift_bytes = (int64_t)(hd_buffer_offset_bytes(buffer, &base.box) -
                               hd_buffer_offset_bytes(buffer, &view->box));
  return check_view(x, &given->decl, &base, given->base->pos, false);
}

// *access is HD_NONE for `null`. `arg` is NULL for a symbol.
static hd_status expand_view(hd_expander *x, const hd_given *given, hd_operands *operands,
                             hd_arg *arg, uint32_t *access) {
  *access = given->expr ? operands->accesses.count : HD_NONE;
  if (!given->expr) return HEDDLE_OK;
  hd_view view;
  HD_TRY(hd_evaluate_view(&x->env, given->expr, &view, x->err));
  HD_TRY(given->base ? expand_base(x, given, &view, arg)
                     : check_view(x, &given->decl, &view, given->expr->pos, !arg));
  hd_operands_add(operands, view, given->decl.mode, given->expr->pos, x->brief);
  return HEDDLE_OK;
}

static hd_status expand_leaf(hd_expander *x, const hd_given *given, hd_operands *operands,
                             hd_arg *arg) {
  const hd_arg_decl *decl = &given->decl;
  *arg = (hd_arg){.kind = HD_ARG_VALUE, .offset = given->offset, .bytes = decl->bytes};
  if (decl->mode != HD_BY_VALUE) {
    arg->bytes = sizeof(void *);
    if (given->expr) arg->kind = HD_ARG_ADDRESS, arg->pos = given->expr->pos;
    return expand_view(x, given, operands, arg, &arg->access);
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
    HD_TRY(expand_view(x, &given[s], operands, NULL, &accesses[s]));
    uint32_t stand_in = kernel->stand_ins[s];
    hd_view turn = {.buffer = stand_in, .box = x->program->buffers.items[stand_in].whole};
    hd_operands_add(operands, turn, HD_SCRATCH, given[s].decl.pos, x->brief);
  }
  return HEDDLE_OK;
}

// ---- Arguments that only the code declares

static hd_status refuse_inferred(hd_expander *x, const hd_kernel *kernel, const hd_given *given,
                                 const hd_param_info *param, const char *what) {
  return HD_INVALID(x->err, given->decl.pos,
                    "argument %s of kernel '%s' is %s, but its code takes %s", given->decl.name,
                    kernel->name, what, hd_describe_param(param, x->scratch));
}

// PTX alone does not tell the sign of an integer.
static bool find_number_type(const hd_param_info *param, hd_type *out) {
  static const hd_type INTEGERS[] = {HEDDLE_I8, HEDDLE_I16, HEDDLE_I32, HEDDLE_I64};
  if (param->lane_count || param->is_pointer) {
    *out = param->type;
    return !param->is_pointer && param->bytes == hd_type_size(*out);
  }
  if (param->bytes > 8 || (param->kind != HD_PARAM_FLOAT && param->kind != HD_PARAM_INTEGER))
    return false;
  *out = param->kind == HD_PARAM_INTEGER ? INTEGERS[__builtin_ctz(param->bytes | 8)]
         : param->bytes == 8             ? HEDDLE_F64
                                         : HEDDLE_F32;
  return param->bytes == hd_type_size(*out);
}

static hd_status expand_inferred(hd_expander *x, const hd_kernel *kernel, hd_given given,
                                 const hd_param_info *param, hd_operands *operands, hd_arg *arg) {
  hd_arg_decl *decl = &given.decl;
  if (decl->mode == HD_BY_VALUE) {
    if (!find_number_type(param, &decl->type))
      return refuse_inferred(x, kernel, &given, param, "a number");
    decl->bytes = param->bytes;
    decl->type_name = hd_type_name(decl->type);
    return expand_leaf(x, &given, operands, arg);
  }
  if (param->bytes != sizeof(void *) || param->kind == HD_PARAM_FLOAT ||
      (param->type_name && !param->is_pointer))
    return refuse_inferred(x, kernel, &given, param, "a pointer");
  decl->is_void = decl->is_strided = true;
  decl->type_name = param->type_name;
  decl->alignment = param->lane_count % 2 || !param->lane_count
                        ? 1
                        : HD_MIN(param->lane_count * hd_type_size(param->type), 16);
  HD_TRY(expand_leaf(x, &given, operands, arg));
  if (!given.expr) return HEDDLE_OK;
  hd_access *access = &operands->accesses.items[arg->access];
  const hd_buffer *buffer = &x->program->buffers.items[access->view.buffer];
  if (param->is_const || buffer->role == HEDDLE_INPUT) access->mode = HD_READ;
  if (hd_param_takes(param, buffer->type)) return HEDDLE_OK;
  return refuse_inferred(
      x, kernel, &given, param,
      hd_format(x->scratch, "'%s', which holds %s", buffer->name, hd_type_name(buffer->type)));
}

static hd_status infer_args(hd_expander *x, const hd_node *node, uint32_t count,
                            hd_operands *operands, hd_launch *launch) {
  const hd_kernel *kernel = &x->program->kernels.items[node->kernel];
  const hd_kernel_info *entry = x->entries ? x->entries[node->kernel] : NULL;
  if (x->entries && !entry && count)
    return HD_FAIL(x->err, HEDDLE_UNAVAILABLE, node->pos,
                   "kernel '%s' declares no 'args', so it needs the CUDA Toolkit to find them",
                   kernel->name);
  if (!entry) return HEDDLE_OK;
  if (count != entry->params.count)
    return HD_INVALID(x->err, node->pos, "the code of kernel '%s' takes %u argument%s, not %u",
                      kernel->name, entry->params.count, entry->params.count == 1 ? "" : "s",
                      count);
  hd_arg *args = HD_NEW_ARRAY(x->arena, hd_arg, count);
  launch->args = args;
  launch->arg_count = count;
  for (uint32_t i = 0; i < count; i++)
    HD_TRY(expand_inferred(x, kernel, node->given.items[i], &entry->params.items[i], operands,
                           &args[i]));
  return HEDDLE_OK;
}

// ---- All of a node's

static hd_status expand_declared(hd_expander *x, const hd_node *node, hd_operands *operands,
                                 hd_launch *launch) {
  const hd_kernel *kernel = &x->program->kernels.items[node->kernel];
  const hd_given *given = node->given.items;
  hd_arg *args = HD_NEW_ARRAY(x->arena, hd_arg, kernel->arg_count);
  launch->args = args;
  launch->arg_count = kernel->arg_count;
  for (uint32_t i = 0, end = 0; i < kernel->arg_count; i++) {
    uint32_t first = end;
    while (end < node->given.count && given[end].owner == i) end++;
    HD_TRY(expand_arg(x, &kernel->args[i], &given[first], end - first, operands, &args[i]));
  }
  return HEDDLE_OK;
}

// Arguments may overlap, as in CUDA, and the footprints pass sees to what they write.
hd_status hd_expand_args(hd_expander *x, const hd_node *node, hd_operands *operands,
                         hd_launch *launch) {
  const hd_kernel *kernel = &x->program->kernels.items[node->kernel];
  uint32_t count = node->given.count - kernel->symbol_count;
  HD_TRY(kernel->infers_args ? infer_args(x, node, count, operands, launch)
                             : expand_declared(x, node, operands, launch));
  if (!kernel->symbol_count) return HEDDLE_OK;
  uint32_t first = operands->accesses.count;
  HD_TRY(expand_symbols(x, kernel, &node->given.items[count], operands, launch));
  return hd_check_operands(x, operands, first, false);
}
