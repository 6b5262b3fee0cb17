// One instance of a `gemm` node: a call for each part of its split, with maps around it where a
// view is not one that a library takes.
#include <math.h>

#include "engine/passes/expand/calls.h"
#include "engine/passes/expand/matrices.h"

// NVIDIA recommends this much workspace for Hopper and later.
enum { MOST_WORKSPACE_BYTES = 32 << 20 };

typedef struct {
  const hd_node *node;
  hd_matrix operands[HD_CALL_OPERANDS];
  hd_gemm settings;  // Its factors and `allows_tf32`.
} product;

// The axis of `m` that runs along batch axis `axis` of c; HD_NONE where it is broadcast there.
static uint32_t batch_axis(const hd_matrix *m, const hd_matrix *c, uint32_t axis) {
  if (axis + m->batch_rank < c->batch_rank) return HD_NONE;
  uint32_t own = axis + m->batch_rank - c->batch_rank;
  return hd_matrix_extent(m, own) == 1 ? HD_NONE : own;
}

// ---- alpha and beta

static hd_type sum_type(const hd_expander *x, const product *p) {
  return hd_type_widened(hd_view_type(x->program, &p->operands[HD_GEMM_A].view));
}

// Leaves `value` alone for a NULL `expr`. Sets *varies unless it is a real constant.
static hd_status read_scale(hd_expander *x, const hd_expr *expr, hd_type type, double *value,
                            bool *varies) {
  if (!expr) return HEDDLE_OK;
  hd_formula checked;
  HD_TRY(hd_lower(&x->env, expr, type, NULL, x->brief, &checked, x->err));
  hd_number number;
  if (!(expr->uses & HD_USES_RUN_TIME) && hd_evaluate(&x->env, expr, &number, NULL) == HEDDLE_OK) {
    *value = number.real;
  } else {
    *value = NAN;
    *varies = true;
  }
  return HEDDLE_OK;
}

static const hd_expr *make_expr(hd_expander *x, hd_expr expr, const hd_expr *const *args,
                                uint32_t count) {
  expr.args = HD_COPY_ARRAY(x->brief, const hd_expr *, args, count);
  expr.arg_count = count;
  for (uint32_t i = 0; i < count; i++) expr.uses |= expr.args[i]->uses;
  return HD_COPY_ARRAY(x->brief, hd_expr, &expr, 1);
}

static const hd_expr *make_op(hd_expander *x, hd_op op, const hd_expr *const args[3]) {
  hd_expr expr = {.kind = HD_EXPR_OP, .pos = args[0]->pos, .op = op};
  return make_expr(x, expr, args, hd_op_describe(op)->arity);
}

// `expr` as a value of the type that sums are in, or `otherwise` where it is NULL.
static const hd_expr *make_scale(hd_expander *x, const product *p, const hd_expr *expr,
                                 int64_t otherwise) {
  hd_expr number = {.kind = HD_EXPR_NUMBER, .pos = p->node->pos, .number = hd_integer(otherwise)};
  if (!expr) expr = HD_COPY_ARRAY(x->brief, hd_expr, &number, 1);
  hd_expr cast = {
      .kind = HD_EXPR_CAST, .pos = expr->pos, .uses = HD_USES_CAST, .type = sum_type(x, p)};
  return make_expr(x, cast, &expr, 1);
}

// A temp that holds alpha and then beta. A map writes it, so they are latched at each launch as any
// map's scalars are.
static hd_status add_factors(hd_instance *in, const product *p, hd_view *out) {
  hd_expander *x = in->x;
  const hd_gemm_node *given = p->node->gemm;
  hd_expr index = {.kind = HD_EXPR_INDEX, .pos = in->pos, .uses = HD_USES_INDEX};
  const hd_expr *args[] = {&index, make_scale(x, p, given->beta, 0),
                           make_scale(x, p, given->alpha, 1)};
  *out = hd_instance_temp(in, "factors", sum_type(x, p), &(heddle_shape){1, {2}});
  hd_operands operands = {0};
  hd_operands_add(&operands, *out, HD_WRITE, in->pos, x->brief);
  hd_formula formula;
  HD_TRY(hd_lower(&x->env, make_op(x, HD_OP_WHERE, args), sum_type(x, p), &operands, x->brief,
                  &formula, x->err));
  hd_instance_map(in, out, NULL, formula, NULL);
  return HEDDLE_OK;
}

// With k = 0 the node is the map c = beta != 0 ? beta * c : 0.
static hd_status expand_as_map(hd_expander *x, const product *p) {
  const hd_gemm_node *given = p->node->gemm;
  const hd_expr *beta = make_scale(x, p, given->beta, 0), *zero = make_scale(x, p, NULL, 0);
  const hd_expr *is_used = make_op(x, HD_OP_NE, (const hd_expr *[3]){beta, zero});
  const hd_expr *scaled = make_op(x, HD_OP_MUL, (const hd_expr *[3]){beta, given->c});
  const hd_expr *either = make_op(x, HD_OP_WHERE, (const hd_expr *[]){is_used, scaled, zero});
  hd_node map = *p->node;
  map.kind = HD_NODE_MAP;
  HD_PUSH(x->brief, map.lines,
          (hd_statement){.target = given->c, .value = p->settings.beta == 0 ? zero : either});
  return hd_expand_lines(x, &map);
}

// ---- The call

// False where neither its rows nor its columns are contiguous.
static bool find_pitch(const hd_expander *x, const hd_matrix *m, int64_t *pitch,
                       bool *is_transposed) {
  int64_t rows = hd_matrix_rows(m), columns = hd_matrix_columns(m);
  int64_t row_stride = rows == 1 ? 0 : hd_view_stride(x->program, &m->view, m->row_axis);
  int64_t column_stride = columns == 1 ? 0 : hd_view_stride(x->program, &m->view, m->column_axis);
  *is_transposed = column_stride > 1;
  *pitch = *is_transposed ? HD_MAX(column_stride, rows) : HD_MAX(row_stride, columns);
  return !*is_transposed || row_stride <= 1;
}

static bool is_taken_directly(const hd_expander *x, const hd_matrix *m, uint32_t operand) {
  int64_t pitch;
  bool is_transposed;
  return find_pitch(x, m, &pitch, &is_transposed) && !(is_transposed && operand == HD_GEMM_C);
}

// Matrices that lie row after row and are all multiplied by one `b` are a single taller matrix.
static void stack_rows(hd_library_call *call) {
  hd_gemm *gemm = &call->gemm;
  if (!call->loop_count || gemm->is_transposed[HD_GEMM_A]) return;
  const hd_call_axis *last = &call->loops[call->loop_count - 1];
  if (last->strides[HD_GEMM_B]) return;
  for (uint32_t i = HD_GEMM_C; i <= HD_GEMM_A; i++)
    if (last->strides[i] != gemm->m * gemm->pitches[i]) return;
  gemm->m *= last->extent;
  call->loop_count--;
}

static hd_library_call describe(const hd_expander *x, const product *p) {
  const hd_matrix *a = &p->operands[HD_GEMM_A], *c = &p->operands[HD_GEMM_C];
  hd_library_call call = {.kind = HD_CALL_GEMM,
                          .source_type = hd_view_type(x->program, &a->view),
                          .target_type = hd_view_type(x->program, &c->view),
                          .gemm = p->settings};
  call.gemm.m = hd_matrix_rows(c);
  call.gemm.n = hd_matrix_columns(c);
  call.gemm.k = hd_matrix_columns(a);
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++)
    find_pitch(x, &p->operands[i], &call.gemm.pitches[i], &call.gemm.is_transposed[i]);
  for (uint32_t axis = 0; axis < c->batch_rank; axis++) {
    hd_call_axis loop = {.extent = hd_matrix_extent(c, axis)};
    for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
      uint32_t own = batch_axis(&p->operands[i], c, axis);
      loop.strides[i] = own == HD_NONE ? 0 : hd_view_stride(x->program, &p->operands[i].view, own);
    }
    hd_call_add_loop(&call, loop);
  }
  stack_rows(&call);
  hd_call_choose_batch(&call, true);
  return call;
}

// Whether its matrices lie evenly spaced over all of c's batch.
static bool is_one_batch(const hd_expander *x, const hd_matrix *m, const hd_matrix *c) {
  hd_library_call alone = {0};
  for (uint32_t axis = 0; axis < c->batch_rank; axis++) {
    uint32_t own = batch_axis(m, c, axis);
    int64_t stride = own == HD_NONE ? 0 : hd_view_stride(x->program, &m->view, own);
    hd_call_add_loop(&alone, (hd_call_axis){hd_matrix_extent(c, axis), {stride}});
  }
  return alone.loop_count <= 1;
}

// A contiguous temp to stand in for `m`, with the leading axes of `batch`.
static hd_matrix stand_in(hd_instance *in, const char *name, const hd_matrix *m,
                          const hd_matrix *batch) {
  heddle_shape own = hd_view_shape(&m->view), shape = hd_view_shape(&batch->view);
  shape.rank = batch->batch_rank;
  for (uint32_t axis = m->batch_rank; axis < own.rank; axis++)
    shape.extents[shape.rank++] = own.extents[axis];
  return hd_as_matrix(hd_instance_temp(in, name, hd_view_type(in->x->program, &m->view), &shape),
                      m->row_axis != HD_NONE, m->column_axis != HD_NONE,
                      m->column_axis < m->row_axis);
}

// Replaces an operand with a contiguous copy where the library cannot take it, or where that turns
// many small calls into one.
static void gather_operands(hd_instance *in, product *p) {
  static const char *const NAMES[] = {[HD_GEMM_C] = "c", [HD_GEMM_A] = "a", [HD_GEMM_B] = "b"};
  const hd_matrix c = p->operands[HD_GEMM_C];
  hd_library_call direct = describe(in->x, p);
  bool joins_turns = hd_call_has_small_turns(&direct) && c.batch_rank + 2 <= HEDDLE_MAX_RANK;
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
    hd_matrix *m = &p->operands[i];
    bool spreads = joins_turns && !is_one_batch(in->x, m, &c);
    if (!spreads && is_taken_directly(in->x, m, i)) continue;
    hd_matrix copy = stand_in(in, NAMES[i], m, spreads ? &c : m);
    if (i != HD_GEMM_C || p->settings.beta != 0) hd_instance_copy(in, &copy.view, &m->view, NULL);
    *m = copy;
  }
}

// cuBLAS picks among the algorithms that fit, so any size is correct. It grows with the work, since
// a graph may have hundreds of small products side by side.
static uint64_t workspace_bytes(const hd_library_call *call) {
  const hd_gemm *gemm = &call->gemm;
  double source_bytes =
      (double)(gemm->m + gemm->n) * (double)gemm->k * hd_type_size(call->source_type);
  double wanted = fmax(hd_call_operations(call) / 512, source_bytes / 8);
  uint64_t bytes = HD_GEMM_LEAST_WORKSPACE;
  while (bytes < MOST_WORKSPACE_BYTES && (double)bytes < wanted) bytes *= 2;
  return bytes;
}

// The axis of an operand that runs along the first axis of c, or HD_NONE.
static uint32_t split_axis(const product *p, uint32_t operand) {
  const hd_matrix *m = &p->operands[operand], *c = &p->operands[HD_GEMM_C];
  if (c->batch_rank) return batch_axis(m, c, 0);
  if (c->row_axis != HD_NONE) return operand == HD_GEMM_B ? HD_NONE : m->row_axis;
  return operand == HD_GEMM_A ? HD_NONE : m->column_axis;
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const product *whole = context;
  if (first == end || hd_box_is_empty(&whole->operands[HD_GEMM_C].view.box)) return HEDDLE_OK;
  product part = *whole;
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
    uint32_t axis = split_axis(whole, i);
    if (axis != HD_NONE)
      part.operands[i].view = hd_view_cut(&whole->operands[i].view, axis, first, end);
  }
  hd_view target = part.operands[HD_GEMM_C].view;
  hd_instance in = hd_instance_start(x, part.node);
  hd_access accesses[HD_GEMM_FACTORS + 1] = {[HD_GEMM_FACTORS] = {.mode = HD_READ}};
  if (part.settings.has_factors) HD_TRY(add_factors(&in, &part, &accesses[HD_GEMM_FACTORS].view));
  gather_operands(&in, &part);
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++)
    accesses[i] = (hd_access){part.operands[i].view, HD_READ};
  accesses[HD_GEMM_C].mode = part.settings.beta == 0 ? HD_WRITE : HD_READ_WRITE;
  hd_library_call call = describe(x, &part);
  hd_instance_call(&in, &call, accesses, HD_CALL_OPERANDS + part.settings.has_factors,
                   workspace_bytes(&call));
  const hd_view *result = &accesses[HD_GEMM_C].view;
  if (result->buffer != target.buffer) hd_instance_copy(&in, &target, result, NULL);
  return HEDDLE_OK;
}

hd_status hd_expand_gemm(hd_expander *x, const hd_node *node) {
  const hd_gemm_node *given = node->gemm;
  product p = {.node = node, .settings = {.alpha = 1}};
  hd_gemm *settings = &p.settings;
  HD_TRY(hd_read_matrices(x, given, p.operands));
  hd_type type = sum_type(x, &p);
  HD_TRY(read_scale(x, given->alpha, type, &settings->alpha, &settings->has_factors));
  HD_TRY(read_scale(x, given->beta, type, &settings->beta, &settings->has_factors));
  HD_TRY(hd_evaluate_flag(&x->env, given->tf32, "'tf32'", &settings->allows_tf32, x->err));
  settings->allows_tf32 &=
      hd_type_part(hd_view_type(x->program, &p.operands[HD_GEMM_A].view)) == HEDDLE_F32;
  if (!hd_matrix_columns(&p.operands[HD_GEMM_A])) return expand_as_map(x, &p);
  return hd_add_row_parts(x, node, hd_view_shape(&p.operands[HD_GEMM_C].view), add_part, &p);
}
