// One instance of a `gemm` node: a call for each part of its split, with maps around it where a
// view is not one that a library takes.
#include <inttypes.h>
#include <math.h>

#include "engine/passes/expand/calls.h"

// NVIDIA recommends this much workspace for Hopper and later.
enum { MOST_WORKSPACE_BYTES = 32 << 20 };

// An operand, with the axes of its view that are its rows and columns. A vector lacks one of them,
// and so does its product: that is HD_NONE.
typedef struct {
  hd_view view;
  uint32_t batch_rank;
  uint32_t row_axis, column_axis;
} matrix;

typedef struct {
  const hd_node *node;
  matrix operands[HD_CALL_OPERANDS];
  hd_gemm settings;  // Its factors and `allows_tf32`.
} product;

static int64_t extent_of(const matrix *m, uint32_t axis) {
  return axis == HD_NONE ? 1 : hd_view_shape(&m->view).extents[axis];
}

static int64_t rows_of(const matrix *m) { return extent_of(m, m->row_axis); }
static int64_t columns_of(const matrix *m) { return extent_of(m, m->column_axis); }

// The axis of `m` that runs along batch axis `axis` of c; HD_NONE where it is broadcast there.
static uint32_t batch_axis(const matrix *m, const matrix *c, uint32_t axis) {
  if (axis + m->batch_rank < c->batch_rank) return HD_NONE;
  uint32_t own = axis + m->batch_rank - c->batch_rank;
  return extent_of(m, own) == 1 ? HD_NONE : own;
}

// ---- Types and shapes

static matrix as_matrix(hd_view view, bool has_rows, bool has_columns, bool is_transposed) {
  uint32_t rank = hd_view_shape(&view).rank, own_rank = (uint32_t)has_rows + has_columns;
  matrix m = {view, rank - own_rank, HD_NONE, HD_NONE};
  bool swaps = is_transposed && own_rank == 2;
  if (has_rows) m.row_axis = m.batch_rank + swaps;
  if (has_columns) m.column_axis = rank - 1 - swaps;
  return m;
}

static hd_status check_types(hd_expander *x, const hd_gemm_node *given, const hd_view *views) {
  hd_type a = hd_view_type(x->program, &views[HD_GEMM_A]),
          b = hd_view_type(x->program, &views[HD_GEMM_B]);
  hd_type c = hd_view_type(x->program, &views[HD_GEMM_C]);
  if (hd_type_is_integer(a))
    return HD_INVALID(x->err, given->a->pos,
                      "'gemm' multiplies f16, bf16, f32, f64, c64 or c128, not %s",
                      hd_type_name(a));
  if (b != a)
    return HD_INVALID(x->err, given->b->pos,
                      "'a' is %s and 'b' is %s, but they must have one type ('map' converts)",
                      hd_type_name(a), hd_type_name(b));
  if (c == a || c == hd_type_widened(a)) return HEDDLE_OK;
  return HD_INVALID(x->err, given->c->pos, "'c' must be %s%s, not %s", hd_type_name(a),
                    hd_type_is_half(a) ? " or f32" : "", hd_type_name(c));
}

// The shape of a @ b. False where their leading axes do not broadcast.
static bool product_shape(const matrix *a, const matrix *b, heddle_shape *out) {
  *out = (heddle_shape){.rank = HD_MAX(a->batch_rank, b->batch_rank)};
  for (uint32_t back = 1; back <= out->rank; back++) {
    int64_t of_a = back <= a->batch_rank ? extent_of(a, a->batch_rank - back) : 1;
    int64_t of_b = back <= b->batch_rank ? extent_of(b, b->batch_rank - back) : 1;
    if (of_a != of_b && of_a != 1 && of_b != 1) return false;
    out->extents[out->rank - back] = of_a == 1 ? of_b : of_a;
  }
  if (a->row_axis != HD_NONE) out->extents[out->rank++] = rows_of(a);
  if (b->column_axis != HD_NONE) out->extents[out->rank++] = columns_of(b);
  return true;
}

// A product is repeated along leading axes that only `c` has.
static bool holds(const heddle_shape *c, const heddle_shape *result, uint32_t matrix_rank) {
  if (c->rank < result->rank) return false;
  for (uint32_t back = 1; back <= result->rank; back++) {
    int64_t extent = result->extents[result->rank - back];
    if (extent != c->extents[c->rank - back] && (back <= matrix_rank || extent != 1)) return false;
  }
  return true;
}

static hd_status read_factor(hd_expander *x, const hd_expr *expr, const hd_expr *transposes,
                             bool is_left, matrix *out) {
  uint32_t rank = hd_view_shape(&out->view).rank;
  bool is_transposed;
  HD_TRY(hd_evaluate_flag(x, transposes, is_left ? "'trans_a'" : "'trans_b'", &is_transposed));
  if (!rank)
    return HD_INVALID(x->err, expr->pos,
                      "'%c' is one element, but must be a matrix or a vector ('map' scales)",
                      is_left ? 'a' : 'b');
  *out = as_matrix(out->view, rank > 1 || !is_left, rank > 1 || is_left, is_transposed);
  return HEDDLE_OK;
}

static hd_status match_shapes(hd_expander *x, const hd_gemm_node *given, matrix *operands) {
  matrix *a = &operands[HD_GEMM_A], *b = &operands[HD_GEMM_B], *c = &operands[HD_GEMM_C];
  HD_TRY(read_factor(x, given->a, given->trans_a, true, a));
  HD_TRY(read_factor(x, given->b, given->trans_b, false, b));
  if (columns_of(a) != rows_of(b))
    return HD_INVALID(
        x->err, given->b->pos,
        "cannot multiply %s by %s: 'a'%s has %" PRId64 " columns and 'b'%s has %" PRId64 " rows",
        hd_view_describe(x, &a->view), hd_view_describe(x, &b->view),
        a->column_axis == a->batch_rank && a->row_axis != HD_NONE ? ", transposed," : "",
        columns_of(a), b->column_axis < b->row_axis ? ", transposed," : "", rows_of(b));
  heddle_shape result, shape = hd_view_shape(&c->view);
  if (!product_shape(a, b, &result))
    return HD_INVALID(x->err, given->b->pos,
                      "cannot multiply %s by %s: their leading axes do not broadcast",
                      hd_view_describe(x, &a->view), hd_view_describe(x, &b->view));
  bool has_rows = a->row_axis != HD_NONE, has_columns = b->column_axis != HD_NONE;
  if (!holds(&shape, &result, (uint32_t)has_rows + has_columns))
    return HD_INVALID(x->err, given->c->pos, "the product has the shape %s, but 'c' has %s",
                      hd_shape_format(&result, x->brief), hd_shape_format(&shape, x->brief));
  *c = as_matrix(c->view, has_rows, has_columns, false);
  return HEDDLE_OK;
}

static hd_status read_operands(hd_expander *x, const hd_gemm_node *given, matrix *out) {
  const hd_expr *exprs[] = {[HD_GEMM_C] = given->c, [HD_GEMM_A] = given->a, [HD_GEMM_B] = given->b};
  hd_view views[HD_CALL_OPERANDS];
  hd_operands operands = {0};
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
    HD_TRY(hd_evaluate_view(&x->env, exprs[i], &views[i], x->err));
    hd_operands_add(&operands, views[i], i == HD_GEMM_C ? HD_WRITE : HD_READ, exprs[i]->pos,
                    x->brief);
    out[i].view = views[i];
  }
  HD_TRY(check_types(x, given, views));
  HD_TRY(match_shapes(x, given, out));
  return hd_check_operands(x, &operands, false);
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

// A map writes them, so they are latched at each launch as any map's scalars are.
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
          (hd_assignment){.target = given->c, .value = p->settings.beta == 0 ? zero : either});
  return hd_expand_lines(x, &map);
}

// ---- The call

// False where neither its rows nor its columns are contiguous.
static bool find_pitch(const hd_expander *x, const matrix *m, int64_t *pitch, bool *is_transposed) {
  int64_t rows = rows_of(m), columns = columns_of(m);
  int64_t row_step = rows == 1 ? 0 : hd_view_step(x, &m->view, m->row_axis);
  int64_t column_step = columns == 1 ? 0 : hd_view_step(x, &m->view, m->column_axis);
  *is_transposed = column_step > 1;
  *pitch = *is_transposed ? HD_MAX(column_step, rows) : HD_MAX(row_step, columns);
  return !*is_transposed || row_step <= 1;
}

static bool is_taken_directly(const hd_expander *x, const matrix *m, uint32_t operand) {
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
  const matrix *a = &p->operands[HD_GEMM_A], *c = &p->operands[HD_GEMM_C];
  hd_library_call call = {.kind = HD_CALL_GEMM,
                          .source_type = hd_view_type(x->program, &a->view),
                          .target_type = hd_view_type(x->program, &c->view),
                          .gemm = p->settings};
  call.gemm.m = rows_of(c);
  call.gemm.n = columns_of(c);
  call.gemm.k = columns_of(a);
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++)
    find_pitch(x, &p->operands[i], &call.gemm.pitches[i], &call.gemm.is_transposed[i]);
  for (uint32_t axis = 0; axis < c->batch_rank; axis++) {
    hd_call_axis loop = {.extent = extent_of(c, axis)};
    for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
      uint32_t own = batch_axis(&p->operands[i], c, axis);
      loop.strides[i] = own == HD_NONE ? 0 : hd_view_step(x, &p->operands[i].view, own);
    }
    hd_call_add_loop(&call, loop);
  }
  stack_rows(&call);
  hd_call_choose_batch(&call, true);
  return call;
}

// Whether its matrices lie evenly spaced over all of c's batch.
static bool is_one_batch(const hd_expander *x, const matrix *m, const matrix *c) {
  hd_library_call alone = {0};
  for (uint32_t axis = 0; axis < c->batch_rank; axis++) {
    uint32_t own = batch_axis(m, c, axis);
    int64_t step = own == HD_NONE ? 0 : hd_view_step(x, &m->view, own);
    hd_call_add_loop(&alone, (hd_call_axis){extent_of(c, axis), {step}});
  }
  return alone.loop_count <= 1;
}

// A contiguous temp to stand in for `m`, with the leading axes of `batch`.
static matrix stand_in(hd_instance *in, const char *name, const matrix *m, const matrix *batch) {
  heddle_shape own = hd_view_shape(&m->view), shape = hd_view_shape(&batch->view);
  shape.rank = batch->batch_rank;
  for (uint32_t axis = m->batch_rank; axis < own.rank; axis++)
    shape.extents[shape.rank++] = own.extents[axis];
  return as_matrix(hd_instance_temp(in, name, hd_view_type(in->x->program, &m->view), &shape),
                   m->row_axis != HD_NONE, m->column_axis != HD_NONE, m->column_axis < m->row_axis);
}

// Replaces the operands that need it with contiguous copies.
static void gather_operands(hd_instance *in, product *p) {
  static const char *const NAMES[] = {[HD_GEMM_C] = "c", [HD_GEMM_A] = "a", [HD_GEMM_B] = "b"};
  const matrix c = p->operands[HD_GEMM_C];
  hd_library_call direct = describe(in->x, p);
  bool joins_turns = hd_call_has_small_turns(&direct) && c.batch_rank + 2 <= HEDDLE_MAX_RANK;
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
    matrix *m = &p->operands[i];
    bool spreads = joins_turns && !is_one_batch(in->x, m, &c);
    if (!spreads && is_taken_directly(in->x, m, i)) continue;
    matrix copy = stand_in(in, NAMES[i], m, spreads ? &c : m);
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
  const matrix *m = &p->operands[operand], *c = &p->operands[HD_GEMM_C];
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
  HD_TRY(read_operands(x, given, p.operands));
  hd_type type = sum_type(x, &p);
  HD_TRY(read_scale(x, given->alpha, type, &settings->alpha, &settings->has_factors));
  HD_TRY(read_scale(x, given->beta, type, &settings->beta, &settings->has_factors));
  HD_TRY(hd_evaluate_flag(x, given->tf32, "'tf32'", &settings->allows_tf32));
  settings->allows_tf32 &=
      hd_type_part(hd_view_type(x->program, &p.operands[HD_GEMM_A].view)) == HEDDLE_F32;
  if (!columns_of(&p.operands[HD_GEMM_A])) return expand_as_map(x, &p);
  heddle_shape shape = hd_view_shape(&p.operands[HD_GEMM_C].view);
  return hd_add_parts(x, node, shape.rank ? shape.extents[0] : HD_NO_ROWS, add_part, &p);
}
