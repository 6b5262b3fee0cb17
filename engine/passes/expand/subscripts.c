// NumPy's rules, but a bound out of range is an error, and only a negative literal counts from the
// end.
#include "engine/passes/expand/subscripts.h"

#include <inttypes.h>

#include "engine/passes/expand/ranges.h"

// A view that is being subscripted.
typedef struct {
  hd_env *env;
  hd_tensor *t;
  uint32_t axis;  // That the next subscript is for.
  const char *owner;
  hd_error *err;
} cursor;

const char *hd_extents_format(const hd_extents *size, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  hd_text_printf(&text, "[");
  for (uint32_t axis = 0; axis < size->shape.rank; axis++)
    hd_text_printf(&text, "%s%s%" PRId64, axis ? ", " : "", size->lengths[axis] ? "up to " : "",
                   size->shape.extents[axis]);
  hd_text_printf(&text, "]");
  return text.chars;
}

// ---- Shapes

bool hd_axes_agree(hd_env *env, const hd_extents *a, uint32_t a_axis, const hd_extents *b,
                   uint32_t b_axis) {
  const hd_expr *x = a->lengths[a_axis], *y = b->lengths[b_axis];
  int64_t difference;
  if (!x && !y) return a->shape.extents[a_axis] == b->shape.extents[b_axis];
  return x && y && hd_find_difference(env, x, y, &difference) && !difference;
}

static bool is_unit(const hd_extents *size, uint32_t axis) {
  return axis >= size->shape.rank || (size->shape.extents[axis] == 1 && !size->lengths[axis]);
}

static bool broadcast(hd_env *env, hd_extents *all, const hd_extents *other) {
  hd_extents both = {.shape.rank = HD_MAX(all->shape.rank, other->shape.rank)};
  for (uint32_t back = 1; back <= both.shape.rank; back++) {
    uint32_t a = all->shape.rank - back, b = other->shape.rank - back,
             axis = both.shape.rank - back;
    if (!is_unit(all, a) && !is_unit(other, b) && !hd_axes_agree(env, all, a, other, b))
      return false;
    bool takes_other = back > all->shape.rank || (is_unit(all, a) && back <= other->shape.rank);
    both.shape.extents[axis] = takes_other ? other->shape.extents[b] : all->shape.extents[a];
    both.lengths[axis] = takes_other ? other->lengths[b] : all->lengths[a];
  }
  *all = both;
  return true;
}

static hd_status add_extents(hd_env *env, const hd_expr *expr, hd_extents *all, hd_error *err) {
  if (!(expr->uses & HD_USES_VIEW)) return HEDDLE_OK;
  if (!hd_expr_is_view(expr)) {
    for (uint32_t i = 0; i < expr->arg_count; i++)
      HD_TRY(add_extents(env, expr->args[i], all, err));
    return HEDDLE_OK;
  }
  hd_tensor *t = HD_NEW(env->brief, hd_tensor);
  HD_TRY(hd_evaluate_tensor(env, expr, t, err));
  if (broadcast(env, all, &t->size)) return HEDDLE_OK;
  return HD_INVALID(err, expr->pos,
                    "this view of '%s' has the shape %s, which does not broadcast with the %s of "
                    "the views before it",
                    env->program->buffers.items[t->view.buffer].name,
                    hd_extents_format(&t->size, env->brief), hd_extents_format(all, env->brief));
}

hd_status hd_evaluate_extents(hd_env *env, const hd_expr *expr, hd_extents *out, hd_error *err) {
  *out = (hd_extents){0};
  return add_extents(env, expr, out, err);
}

// ---- Subscripts that only the run knows

static bool varies(const hd_expr *expr) { return expr && expr->uses & HD_USES_RUN_TIME; }

bool hd_is_one_element(const hd_extents *size) {
  for (uint32_t axis = 0; axis < size->shape.rank; axis++)
    if (!is_unit(size, axis)) return false;
  return true;
}

// The position must be from 0 to less than `limit`. The shift does not move the view yet.
static hd_status bound_shift(const cursor *c, const hd_expr *position, int64_t limit,
                             hd_shift *out) {
  hd_interval range;
  HD_TRY(hd_find_interval(c->env, position, "a subscript", &range, c->err));
  if (c->t->wraps[c->axis].by)
    return HD_INVALID(
        c->err, position->pos,
        "a rolled axis takes only subscripts that are fixed when the graph is planned");
  bool fits = range.least >= 0 && range.most < limit;
  *out = (hd_shift){position, HD_MAX(range.least, 0), HD_MIN(range.most, limit - 1),
                    .limit = fits ? 0 : limit, .next = c->t->shifts};
  if (out->least <= out->most && (fits || !range.is_exact || c->env->is_in_branch))
    return HEDDLE_OK;
  return HD_INVALID(
      c->err, position->pos,
      "this subscript may be %" PRId64 ", which is out of range: '%s' has %" PRId64 " here",
      range.least < 0 && limit ? range.least
                               : HD_MAX(out->least, HD_MIN(range.most, HD_UNBOUNDED * (limit > 0))),
      c->owner, c->t->size.shape.extents[c->axis]);
}

static void add_shift(const cursor *c, hd_shift shift) {
  c->t->view = hd_tensor_hull(c->env->program, c->t);
  c->t->is_plain = false;
  shift.next = c->t->shifts;
  if (shift.stride || shift.limit) c->t->shifts = HD_COPY_ARRAY(c->env->brief, hd_shift, &shift, 1);
}

// The axes of the index take the place of the one that it picks from.
static hd_status index_at_run_time(cursor *c, const hd_expr *index, bool is_first) {
  hd_tensor *t = c->t;
  hd_extents own;
  hd_shift shift;
  HD_TRY(hd_evaluate_extents(c->env, index, &own, c->err));
  HD_TRY(bound_shift(c, index, t->size.shape.extents[c->axis], &shift));
  t->is_gather = !hd_is_one_element(&own);
  if (t->is_gather && !is_first)
    return HD_INVALID(c->err, index->pos,
                      "only the first subscript may have several elements; transpose() the view to "
                      "gather along another axis");
  if (t->size.shape.rank + own.shape.rank - 1 > HEDDLE_MAX_RANK)
    return HD_INVALID(c->err, index->pos, "a view has at most %d axes", HEDDLE_MAX_RANK);
  shift.stride = t->strides[c->axis];
  add_shift(c, shift);
  hd_tensor_slice(t, c->axis, shift.least, 1, 1);
  hd_tensor_drop_axis(t, c->axis);
  for (uint32_t axis = 0; axis < own.shape.rank; axis++, c->axis++) {
    hd_tensor_add_axis(t, c->axis);
    t->size.shape.extents[c->axis] = own.shape.extents[axis];
    t->size.lengths[c->axis] = own.lengths[axis];
  }
  return HEDDLE_OK;
}

// A bound that is missing is `otherwise`. One that is constant gets an expression for its position.
static hd_status read_bound(const cursor *c, const hd_expr *bound, int64_t otherwise, hd_pos pos,
                            hd_shift *out) {
  int64_t extent = c->t->size.shape.extents[c->axis];
  if (!varies(bound)) {
    if (bound)
      HD_TRY(hd_evaluate_position(c->env, bound, extent, true, c->owner, &otherwise, c->err));
    *out = (hd_shift){hd_make_integer(otherwise, pos, c->env->brief), .least = otherwise,
                      .most = otherwise};
    return HEDDLE_OK;
  }
  hd_extents own;
  HD_TRY(hd_evaluate_extents(c->env, bound, &own, c->err));
  if (hd_is_one_element(&own)) return bound_shift(c, bound, extent + 1, out);
  return HD_INVALID(c->err, bound->pos, "a bound must be one element, but this has the shape %s",
                    hd_extents_format(&own, c->env->brief));
}

static hd_status slice_at_run_time(const cursor *c, const hd_expr *slice, int64_t step) {
  hd_tensor *t = c->t;
  int64_t extent = t->size.shape.extents[c->axis], span;
  hd_shift first, end;
  HD_TRY(read_bound(c, slice->args[0], 0, slice->pos, &first));
  HD_TRY(read_bound(c, slice->args[1], extent, slice->pos, &end));
  bool has_fixed_length = hd_find_difference(c->env, end.position, first.position, &span);
  if (step < 0 || (step > 1 && !has_fixed_length))
    return HD_INVALID(c->err, slice->args[2]->pos,
                      "a slice whose bounds change from run to run takes a step only if that is "
                      "positive, and its length is fixed");
  if (has_fixed_length && span > extent - first.least)
    return HD_INVALID(c->err, slice->pos, "this slice is out of range: '%s' has %" PRId64 " here",
                      c->owner, extent);
  if (!has_fixed_length) span = end.most - first.least;
  first.most = HD_MAX(first.least, HD_MIN(first.most, extent - (has_fixed_length ? span : 1)));
  first.stride = varies(first.position) ? t->strides[c->axis] : 0;
  add_shift(c, end);
  add_shift(c, first);
  hd_tensor_slice(t, c->axis, first.least, span > 0 ? hd_divide_up(span, step) : 0, step);
  if (!has_fixed_length && span > 0)
    t->size.lengths[c->axis] =
        hd_make_op(HD_OP_SUB, end.position, first.position, NULL, c->env->brief);
  return HEDDLE_OK;
}

// ---- Subscripts

static hd_status apply_slice(const cursor *c, const hd_expr *slice) {
  int64_t extent = c->t->size.shape.extents[c->axis], step = 1;
  if (slice->args[2])
    HD_TRY(hd_evaluate_integer(c->env, slice->args[2], "a step", -HD_UNBOUNDED, HD_UNBOUNDED, &step,
                               c->err));
  if (!step) return HD_INVALID(c->err, slice->args[2]->pos, "the step cannot be 0");
  if (varies(slice)) return slice_at_run_time(c, slice, step);
  int64_t first = step > 0 ? 0 : extent - 1, end = step > 0 ? extent : -1;
  if (slice->args[0])
    HD_TRY(
        hd_evaluate_position(c->env, slice->args[0], extent, step > 0, c->owner, &first, c->err));
  if (slice->args[1])
    HD_TRY(hd_evaluate_position(c->env, slice->args[1], extent, true, c->owner, &end, c->err));
  int64_t span = step > 0 ? end - first : first - end;
  hd_tensor_slice(c->t, c->axis, HD_MAX(first, 0), span > 0 ? hd_divide_up(span, imaxabs(step)) : 0,
                  step);
  return HEDDLE_OK;
}

static hd_status refuse_varying(const hd_tensor *t, uint32_t axis, hd_pos pos, hd_error *err) {
  if (!t->size.lengths[axis]) return HEDDLE_OK;
  return HD_INVALID(err, pos,
                    "the length of axis %u is known only in the run, so this cannot be done to it; "
                    "do it before the slice that gives that length",
                    axis);
}

static hd_status apply_subscript(cursor *c, const hd_expr *subscript, bool is_first) {
  hd_tensor *t = c->t;
  if (subscript->kind == HD_EXPR_NEW_AXIS) {
    if (t->size.shape.rank == HEDDLE_MAX_RANK)
      return HD_INVALID(c->err, subscript->pos, "a view has at most %d axes", HEDDLE_MAX_RANK);
    hd_tensor_add_axis(t, c->axis++);
    return HEDDLE_OK;
  }
  if (subscript->kind != HD_EXPR_SLICE || subscript->args[0] || subscript->args[1] ||
      subscript->args[2])
    HD_TRY(refuse_varying(t, c->axis, subscript->pos, c->err));
  if (subscript->kind == HD_EXPR_SLICE) {
    HD_TRY(apply_slice(c, subscript));
    c->axis++;
    return HEDDLE_OK;
  }
  if (varies(subscript)) {
    bool was_gather = t->is_gather;
    HD_TRY(index_at_run_time(c, subscript, is_first));
    t->is_gather |= was_gather;
    return HEDDLE_OK;
  }
  int64_t index;
  HD_TRY(hd_evaluate_position(c->env, subscript, t->size.shape.extents[c->axis], false, c->owner,
                              &index, c->err));
  hd_tensor_slice(t, c->axis, index, 1, 1);
  hd_tensor_drop_axis(t, c->axis);
  return HEDDLE_OK;
}

static hd_status apply_subscripts(cursor *c, const hd_expr *expr) {
  uint32_t left = c->t->size.shape.rank, leading = 0;
  hd_shift *gather = NULL;
  for (uint32_t i = 1; i < expr->arg_count; i++) {
    if (expr->args[i]->kind == HD_EXPR_NEW_AXIS || expr->args[i]->kind == HD_EXPR_ELLIPSIS ||
        left--)
      continue;
    return HD_INVALID(c->err, expr->args[i]->pos, "too many subscripts: %s'%s' has the shape %s",
                      expr->args[0]->kind == HD_EXPR_VIEW ? "" : "this view of ", c->owner,
                      hd_extents_format(&c->t->size, c->env->brief));
  }
  for (uint32_t i = 1; i < expr->arg_count; i++) {
    if (expr->args[i]->kind == HD_EXPR_ELLIPSIS)
      c->axis += left;
    else
      HD_TRY(apply_subscript(c, expr->args[i], i == 1));
    if (i == 1 && c->t->is_gather) gather = (hd_shift *)c->t->shifts, leading = c->axis;
  }
  if (gather) gather->trailing = c->t->size.shape.rank - leading;
  return HEDDLE_OK;
}

// ---- Functions of views

static hd_status apply_reshape(const cursor *c, const hd_expr *expr) {
  hd_box old = hd_box_of_shape(&c->t->size.shape);
  heddle_shape shape = {.rank = expr->arg_count - 1};
  int64_t volume = (int64_t)hd_box_volume(&old), known = 1, *open = NULL;
  for (uint32_t axis = 0; axis < old.rank; axis++)
    HD_TRY(refuse_varying(c->t, axis, expr->pos, c->err));
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    const hd_expr *given = expr->args[axis + 1];
    int64_t *extent = &shape.extents[axis];
    HD_TRY(hd_evaluate_integer(c->env, given, "an extent",
                               -(!open && hd_expr_is_negative_literal(given)), INT64_C(1) << 44,
                               extent, c->err));
    if (*extent < 0)
      open = extent;
    else if (__builtin_mul_overflow(known, *extent, &known))
      known = -1;
  }
  if (open && known > 0 && volume % known == 0) known *= *open = volume / known;
  if (known != volume || (open && *open < 0))
    return HD_INVALID(c->err, expr->pos, "cannot reshape %s to %s",
                      hd_shape_format(&c->t->size.shape, c->env->brief),
                      hd_shape_format(&shape, c->env->brief));
  if (hd_tensor_reshape(c->t, &shape)) return HEDDLE_OK;
  return HD_INVALID(c->err, expr->pos,
                    "this reshape would need a copy, since the elements of that view of '%s' are "
                    "not evenly spaced; copy it to a temp first",
                    c->owner);
}

// With no axes given, their order is reversed.
static hd_status apply_transpose(const cursor *c, const hd_expr *expr) {
  uint32_t rank = c->t->size.shape.rank, order[HEDDLE_MAX_RANK], seen = 0;
  if (expr->arg_count > 1 && expr->arg_count - 1 != rank)
    return HD_INVALID(c->err, expr->pos,
                      "transpose() takes all %u axes of the view, in their new order", rank);
  for (uint32_t axis = 0; axis < rank; axis++) {
    order[axis] = rank - 1 - axis;
    if (expr->arg_count > 1)
      HD_TRY(hd_evaluate_axis(c->env, expr->args[axis + 1], "an axis", rank, &order[axis], c->err));
    if (seen >> order[axis] & 1)
      return HD_INVALID(c->err, expr->args[axis + 1]->pos, "axis %u is listed twice", order[axis]);
    seen |= 1U << order[axis];
  }
  hd_tensor_transpose(c->t, order);
  return HEDDLE_OK;
}

static hd_status apply_roll(const cursor *c, const hd_expr *expr) {
  uint32_t rank = c->t->size.shape.rank, axis = 0;
  int64_t shift;
  HD_TRY(hd_evaluate_integer(c->env, expr->args[1], "the shift", -HD_UNBOUNDED, HD_UNBOUNDED,
                             &shift, c->err));
  if (!rank) return HD_INVALID(c->err, expr->pos, "one element has no axis to roll");
  if (!expr->args[2] && rank > 1)
    return HD_INVALID(c->err, expr->pos,
                      "this view has %u axes, so roll() needs one, such as axis=0", rank);
  if (expr->args[2])
    HD_TRY(hd_evaluate_axis(c->env, expr->args[2], "the axis", rank, &axis, c->err));
  HD_TRY(refuse_varying(c->t, axis, expr->pos, c->err));
  if (hd_tensor_roll(c->t, axis, shift)) return HEDDLE_OK;
  return HD_INVALID(c->err, expr->pos,
                    "a slice of a rolled axis cannot be rolled again; copy it to a temp first");
}

const hd_tensor *hd_find_result(hd_env *env, const hd_expr *reduction) {
  enum { MOST_COMPARED = 64 };
  for (uint32_t i = 0; i < env->results.count; i++) {
    const hd_result *known = env->results.items[i];
    if (known->expr == reduction ||
        (i < MOST_COMPARED && hd_exprs_are_equal(env, known->expr, reduction)))
      return &known->tensor;
  }
  return NULL;
}

static hd_status evaluate_source(hd_env *env, const hd_expr *expr, hd_tensor *out, hd_error *err) {
  if (expr->kind == HD_EXPR_VIEW) {
    uint32_t buffer = env->buffers[expr->id];
    if (buffer == HD_NONE)
      return HD_INVALID(err, expr->pos,
                        "the shape of a temp cannot use another temp of its sub-graph");
    *out = hd_tensor_of(env->program,
                        &(hd_view){buffer, 0, env->program->buffers.items[buffer].whole});
    return HEDDLE_OK;
  }
  const hd_tensor *known = expr->kind == HD_EXPR_TENSOR ? expr->tensor : hd_find_result(env, expr);
  if (!known)
    return HD_INVALID(err, expr->pos,
                      "a reduction cannot stand here; give its result a buffer in a node before");
  *out = *known;
  return HEDDLE_OK;
}

hd_status hd_evaluate_tensor(hd_env *env, const hd_expr *expr, hd_tensor *out, hd_error *err) {
  if (expr->kind == HD_EXPR_VIEW || expr->kind == HD_EXPR_TENSOR || expr->kind == HD_EXPR_REDUCE)
    return evaluate_source(env, expr, out, err);
  HD_TRY(hd_evaluate_tensor(env, expr->args[0], out, err));
  cursor c = {env, out, 0, env->program->buffers.items[out->view.buffer].name, err};
  if (out->is_gather)
    return HD_INVALID(err, expr->pos,
                      "no view can be taken of a gather; take it of the table or of the indices");
  switch (expr->kind) {
    case HD_EXPR_RESHAPE: return apply_reshape(&c, expr);
    case HD_EXPR_TRANSPOSE: return apply_transpose(&c, expr);
    case HD_EXPR_ROLL: return apply_roll(&c, expr);
    default: return apply_subscripts(&c, expr);
  }
}

bool hd_expr_reads(const hd_env *env, const hd_expr *expr, uint32_t buffer) {
  if (!expr || !(expr->uses & HD_USES_VIEW)) return false;
  if (expr->kind == HD_EXPR_VIEW) return env->buffers[expr->id] == buffer;
  for (uint32_t i = 0; i < expr->arg_count; i++)
    if (hd_expr_reads(env, expr->args[i], buffer)) return true;
  return false;
}

bool hd_subscripts_read(const hd_env *env, const hd_expr *view, uint32_t buffer) {
  if (view->kind == HD_EXPR_REDUCE) return hd_expr_reads(env, view, buffer);
  for (uint32_t i = 1; i < view->arg_count; i++)
    if (hd_expr_reads(env, view->args[i], buffer)) return true;
  return view->arg_count && hd_subscripts_read(env, view->args[0], buffer);
}

// ---- size() and stride()

// A kernel gets a contiguous copy of a view that is not fixed.
static int64_t stride_of(const hd_tensor *t, uint32_t axis) {
  int64_t stride = 1;
  for (uint32_t inner = axis + 1; inner < t->size.shape.rank; inner++)
    stride *= t->size.shape.extents[inner];
  return hd_tensor_is_fixed(t) ? t->strides[axis] : stride;
}

hd_status hd_measure_view(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err) {
  bool is_stride = expr->kind == HD_EXPR_STRIDE;
  if (!env->program->listed_buffer_count)
    return HD_INVALID(err, expr->pos, "%s() has no value until the buffers are declared",
                      is_stride ? "stride" : "size");
  hd_tensor *t = HD_NEW(env->brief, hd_tensor);
  HD_TRY(hd_evaluate_tensor(env, expr->args[0], t, err));
  int64_t first = 0, end = t->size.shape.rank, wanted, size = 1;
  if (expr->args[1]) {
    HD_TRY(hd_evaluate_integer(env, expr->args[1], "an axis", INT64_MIN, INT64_MAX, &wanted, err));
    first = hd_expr_is_negative_literal(expr->args[1]) ? wanted + end : wanted;
    if (first < 0 || first >= end)
      return HD_INVALID(err, expr->args[1]->pos,
                        "there is no axis %" PRId64 ": this view has %" PRId64, wanted, end);
    end = first + 1;
  }
  for (int64_t axis = first; !is_stride && axis < end; axis++) {
    if (t->size.lengths[axis])
      return HD_INVALID(
          err, expr->pos,
          "size() is a constant, but the length of this axis is known only in the run");
    size *= t->size.shape.extents[axis];
  }
  *out = hd_integer(is_stride ? stride_of(t, (uint32_t)first) : size);
  return HEDDLE_OK;
}
