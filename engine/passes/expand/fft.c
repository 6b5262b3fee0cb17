// One instance of an `fft` node. For each part of its split, the axes are transformed up to three
// at a time, in the order that NumPy takes: a real source's halved axis first, a real result's
// last.
#include "engine/passes/expand/calls.h"
#include "engine/passes/expand/transform.h"

// cuFFT takes a length with a larger prime factor through Bluestein's algorithm, for which its
// manual gives a workspace of up to 8 times the data. For others the figure is 1.
enum { LARGEST_RADIX = 127, BLUESTEIN_WORKSPACE = 8 };

// ---- Maps

typedef struct {
  hd_term terms[24];
  uint32_t count;
} term_list;

static uint32_t emit(term_list *list, hd_term term) {
  list->terms[list->count] = term;
  return list->count++;
}

static uint32_t emit_op(term_list *list, hd_op op, hd_type type, uint32_t a, uint32_t b) {
  return emit(list, (hd_term){.kind = HD_TERM_OP, .type = type, .op = op, .args = {a, b}});
}

static uint32_t emit_constant(term_list *list, hd_type type, hd_value value) {
  return emit(list, (hd_term){.kind = HD_TERM_CONSTANT, .type = type, .value = value});
}

// `imag`, but 0 at the frequencies 0 and length / 2 of an axis.
static uint32_t emit_hermitian(term_list *list, uint32_t imag, uint32_t axis, int64_t length) {
  hd_type type = list->terms[imag].type;
  uint32_t index = emit(list, (hd_term){.kind = HD_TERM_INDEX, .type = HEDDLE_I64, .id = axis});
  uint32_t zero = emit_constant(list, type, hd_value_of_real(type, 0));
  for (int64_t end = 0; end < (length % 2 ? 1 : 2); end++) {
    uint32_t at =
        emit_constant(list, HEDDLE_I64, hd_value_of_integer(HEDDLE_I64, end * length / 2));
    uint32_t is_at = emit_op(list, HD_OP_EQ, HEDDLE_I32, index, at);
    is_at = emit(list, (hd_term){.kind = HD_TERM_CONVERT, .type = HEDDLE_BOOL, .args = {is_at}});
    imag =
        emit(list,
             (hd_term){
                 .kind = HD_TERM_OP, .type = type, .op = HD_OP_WHERE, .args = {is_at, zero, imag}});
  }
  return imag;
}

// What a map does to complex numbers besides moving them.
typedef struct {
  double scale;
  int64_t real_length;  // If not 0, it prepares axis `real_axis` for a real result of this length.
  uint32_t real_axis;
} adjustment;

// The parts are scaled one by one, since a complex product would turn an infinity into NaN. A real
// `to` gets the real part.
static void add_adjustment(hd_instance *in, const hd_view *to, const hd_view *from,
                           adjustment how) {
  hd_type type = hd_view_type(in->x->program, from), part = hd_type_part(type);
  term_list list = {0};
  uint32_t value = emit(&list, (hd_term){.kind = HD_TERM_LOAD, .type = type, .id = 1});
  uint32_t scale = emit_constant(&list, part, hd_value_of_real(part, how.scale));
  uint32_t real = emit_op(&list, HD_OP_REAL, part, value, 0);
  real = emit_op(&list, HD_OP_MUL, part, real, scale);
  if (!hd_view_is_real(in->x->program, to)) {
    uint32_t imag = emit_op(&list, HD_OP_IMAG, part, value, 0);
    imag = emit_op(&list, HD_OP_MUL, part, imag, scale);
    if (how.real_length) imag = emit_hermitian(&list, imag, how.real_axis, how.real_length);
    emit_op(&list, HD_OP_COMPLEX, type, real, imag);
  }
  hd_instance_map(in, to, from, (hd_formula){list.terms, list.count}, NULL);
}

static void add_widening(hd_instance *in, const hd_view *to, const hd_view *from) {
  hd_term terms[] = {{.kind = HD_TERM_LOAD, .type = hd_view_type(in->x->program, from), .id = 1},
                     {.kind = HD_TERM_CONVERT, .type = hd_view_type(in->x->program, to)}};
  hd_instance_map(in, to, from, (hd_formula){terms, HD_COUNT(terms)}, NULL);
}

// ---- One call. Here `axes` are at most three, and a real side's halved axis is the last of them.

static hd_library_call describe(const hd_expander *x, const hd_transform *t) {
  hd_library_call call = {.kind = HD_CALL_FFT,
                          .source_type = hd_view_type(x->program, &t->from),
                          .target_type = hd_view_type(x->program, &t->to),
                          .fft.is_inverse = t->is_inverse};
  heddle_shape shape = hd_transform_shape(x->program, t);
  bool ends_in_batch = false;
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    hd_call_axis along = {shape.extents[axis],
                          {[HD_FFT_TO] = hd_view_stride(x->program, &t->to, axis),
                           [HD_FFT_FROM] = hd_view_stride(x->program, &t->from, axis)}};
    if (along.extent > 1) ends_in_batch = !(t->axes & hd_axis_bit(axis));
    if (t->axes & hd_axis_bit(axis))
      call.fft.axes[call.fft.rank++] = along;
    else
      hd_call_add_loop(&call, along);
  }
  // Neighbours in memory belong in one turn, or a GPU reads a whole sector for each element.
  hd_call_choose_batch(&call, !ends_in_batch);
  return call;
}

// Whether a real side starts on a whole complex number in every turn. So must each contiguous line
// of even length, which can be read as complex numbers.
static bool is_aligned(const hd_expander *x, const hd_library_call *call, const hd_view *view,
                       uint32_t operand) {
  if (!hd_view_is_real(x->program, view)) return true;
  const hd_buffer *buffer = &x->program->buffers.items[view->buffer];
  uint64_t offsets = hd_buffer_offset_bytes(buffer, &view->box) / hd_type_size(buffer->type);
  for (uint32_t i = 0; i < call->loop_count; i++)
    offsets |= (uint64_t)call->loops[i].strides[operand];
  const hd_call_axis *line = &call->fft.axes[call->fft.rank - 1];
  if (line->extent % 2 == 0 && line->strides[operand] == 1) {
    offsets |= (uint64_t)call->batch.strides[operand];
    for (const hd_call_axis *outer = call->fft.axes; outer < line; outer++)
      offsets |= (uint64_t)outer->strides[operand];
  }
  return offsets % 2 == 0;
}

static bool has_small_factors(int64_t length) {
  for (int64_t factor = 2; factor <= LARGEST_RADIX; factor++)
    while (length % factor == 0) length /= factor;
  return length == 1;
}

static uint64_t workspace_bytes(const hd_library_call *call) {
  uint64_t bytes = (uint64_t)(hd_fft_volume(&call->fft) * call->batch.extent) *
                   hd_type_size(hd_type_complex(call->source_type));
  for (uint32_t i = 0; i < call->fft.rank; i++)
    if (!has_small_factors(call->fft.axes[i].extent)) return BLUESTEIN_WORKSPACE * bytes;
  return bytes;
}

static void add_call(hd_instance *in, const hd_transform *t) {
  hd_library_call call = describe(in->x, t);
  hd_access accesses[] = {
      [HD_FFT_TO] = {t->to, HD_WRITE},
      [HD_FFT_FROM] = {t->from, hd_view_is_real(in->x->program, &t->to) ? HD_READ_WRITE : HD_READ}};
  hd_instance_call(in, &call, accesses, HD_COUNT(accesses), workspace_bytes(&call));
}

// Axis i of a temp is axis `gathers[i]` of the view that it stands in for; `scatters` is the
// inverse.
typedef struct {
  uint32_t gathers[HEDDLE_MAX_RANK], scatters[HEDDLE_MAX_RANK];
  hd_axis_set axes;  // Of the temp, to be transformed.
} axis_order;

// Puts the other axes side by side, where they make one batch. The last axis stays last, so that
// the copies read and write runs of elements.
static axis_order order_for_one_turn(hd_axis_set axes, uint32_t rank) {
  hd_axis_set later = axes & hd_axis_bit(rank - 1) ? axes : ~axes;
  axis_order order = {0};
  uint32_t count = 0;
  for (uint32_t half = 0; half < 2; half++) {
    for (uint32_t axis = 0; axis < rank; axis++) {
      if ((later >> axis & 1) != half) continue;
      if (axes & hd_axis_bit(axis)) order.axes |= hd_axis_bit(count);
      order.gathers[count] = axis;
      order.scatters[axis] = count++;
    }
  }
  return order;
}

// A contiguous temp to stand in for `view`, with its axes in another order unless `gathers` is
// NULL.
static hd_view stand_in(hd_instance *in, const char *name, const hd_view *view,
                        const uint32_t *gathers) {
  heddle_shape own = hd_view_shape(view), shape = own;
  for (uint32_t axis = 0; gathers && axis < own.rank; axis++)
    shape.extents[axis] = own.extents[gathers[axis]];
  return hd_instance_temp(in, name, hd_view_type(in->x->program, view), &shape);
}

// The call, through temps where the library cannot take the views.
static void add_pass(hd_instance *in, const hd_transform *t) {
  hd_library_call direct = describe(in->x, t);
  bool copies_from = !is_aligned(in->x, &direct, &t->from, HD_FFT_FROM);
  bool copies_to = !is_aligned(in->x, &direct, &t->to, HD_FFT_TO);
  bool reorders =
      hd_call_has_small_turns(&direct) || (direct.loop_count && (copies_from || copies_to));
  axis_order order = order_for_one_turn(t->axes, hd_transform_shape(in->x->program, t).rank);
  const uint32_t *gathers = reorders ? order.gathers : NULL;
  const uint32_t *scatters = reorders ? order.scatters : NULL;
  hd_transform pass = *t;
  if (reorders) pass.axes = order.axes;
  if (reorders || copies_from) {
    pass.from = stand_in(in, "source", &t->from, gathers);
    hd_instance_copy(in, &pass.from, &t->from, gathers);
  }
  if (reorders || copies_to) {
    bool is_in_place = direct.source_type == direct.target_type;
    pass.to = is_in_place ? pass.from : stand_in(in, "result", &t->to, gathers);
  }
  add_call(in, &pass);
  if (reorders || copies_to) hd_instance_copy(in, &t->to, &pass.to, scatters);
}

// ---- The three kinds of transform. Here `axes` leaves out those of length 1.

// The last of `axes`, as many as one call takes.
static hd_axis_set last_few(hd_axis_set axes) {
  while (__builtin_popcount(axes) > HD_FFT_MAX_RANK) axes &= axes - 1;
  return axes;
}

// After the first pass, in place.
static void add_complex(hd_instance *in, hd_transform t) {
  if (!t.axes) hd_instance_copy(in, &t.to, &t.from, NULL);
  for (hd_axis_set left = t.axes; left; t.from = t.to) {
    t.axes = last_few(left);
    left &= ~t.axes;
    add_pass(in, &t);
  }
}

// The scaling goes first, where it fuses with the product that comes before most inverses.
static void add_inverse(hd_instance *in, hd_transform t, double scale) {
  add_adjustment(in, &t.to, &t.from, (adjustment){.scale = scale});
  t.from = t.to;
  add_complex(in, t);
}

static void add_from_real(hd_instance *in, const hd_transform *t) {
  hd_transform first = *t, rest = *t;
  if (t->axes & hd_axis_bit(t->last_axis)) {
    first.axes = last_few(t->axes & (hd_axis_bit(t->last_axis + 1) - 1));
    rest.axes &= ~first.axes;
    add_pass(in, &first);
  } else {
    add_widening(in, &t->to, &t->from);
  }
  rest.from = t->to;
  if (rest.axes) add_complex(in, rest);
}

// The library destroys its source, so it gets a copy. The map that makes it also scales, and drops
// the imaginary parts that NumPy ignores and cuFFT does not.
static void add_to_real(hd_instance *in, const hd_transform *t, double scale) {
  bool has_real_pass = t->axes & hd_axis_bit(t->last_axis);
  hd_transform others = *t, last = *t;
  others.axes &= ~hd_axis_bit(t->last_axis);
  last.axes = hd_axis_bit(t->last_axis);
  if (others.axes || has_real_pass)
    last.from = others.to = stand_in(in, "spectrum", &t->from, NULL);
  if (others.axes) add_complex(in, others);
  adjustment how = {scale, hd_view_shape(&t->to).extents[t->last_axis], t->last_axis};
  add_adjustment(in, has_real_pass ? &last.from : &t->to, others.axes ? &others.to : &t->from, how);
  if (has_real_pass) add_pass(in, &last);
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  hd_transform t = *(const hd_transform *)context;
  if (!(t.axes & hd_axis_bit(0))) {
    t.from = hd_view_cut(&t.from, 0, first, end);
    t.to = hd_view_cut(&t.to, 0, first, end);
  }
  if (hd_box_is_empty(&t.to.box)) return HEDDLE_OK;
  heddle_shape shape = hd_transform_shape(x->program, &t);
  double points = 1;
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    if (shape.extents[axis] == 1) t.axes &= ~hd_axis_bit(axis);
    if (t.axes & hd_axis_bit(axis)) points *= (double)shape.extents[axis];
  }
  hd_instance in = hd_instance_start(x, t.node);
  if (hd_view_is_real(x->program, &t.from))
    add_from_real(&in, &t);
  else if (hd_view_is_real(x->program, &t.to))
    add_to_real(&in, &t, 1 / points);
  else if (t.is_inverse && t.axes)
    add_inverse(&in, t, 1 / points);
  else
    add_complex(&in, t);
  return HEDDLE_OK;
}

hd_status hd_expand_fft(hd_expander *x, const hd_node *node) {
  hd_transform t;
  hd_stagings stagings = {0};
  HD_TRY(hd_read_transform(x, node, &t, &stagings));
  HD_TRY(hd_add_row_parts(x, node, hd_transform_shape(x->program, &t), add_part, &t));
  return hd_unstage(x, node, &stagings);
}
