// The lanes of a piece are held for as many columns (elements of the inner axis) as fit in the
// cache. Where that is all of them, the domain is read in order, a block at a time. O(domain).
#include "kernels/reduce.h"

#include <string.h>

#include "kernels/element.h"
#include "kernels/elementwise.h"

enum { MOST_TOTALS = 2 * HD_MOST_LANES };

// out[i] = a[i] op b[i]. `out` is `a`, or ends before it.
typedef void (*combiner)(void *out, const void *a, const void *b, size_t count);

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define COMBINER(name, T)                                                          \
  static void name##_##T(void *out, const void *a, const void *b, size_t count) {  \
    for (size_t i = 0; i < count; i++)                                             \
      ((hd_##T *)out)[i] = hd_##name##_##T(((const hd_##T *)a)[i], ((const hd_##T *)b)[i]); \
  }
#define COMBINERS(T) COMBINER(add, T) COMBINER(min, T) COMBINER(max, T) COMBINER(mul, T)
#define ROW(T) {add_##T, min_##T, max_##T, mul_##T}
// NOLINTEND(bugprone-macro-parentheses)

COMBINERS(i32) COMBINERS(u32) COMBINERS(i64) COMBINERS(u64) COMBINERS(f32) COMBINERS(f64)
COMBINER(add, c64) COMBINER(mul, c64) COMBINER(add, c128) COMBINER(mul, c128)

static const combiner COMBINERS_BY_TYPE[HD_TYPE_COUNT][4] = {
    [HEDDLE_I32] = ROW(i32), [HEDDLE_U32] = ROW(u32), [HEDDLE_I64] = ROW(i64),
    [HEDDLE_U64] = ROW(u64), [HEDDLE_F32] = ROW(f32), [HEDDLE_F64] = ROW(f64),
    [HEDDLE_C64] = {add_c64, [3] = mul_c64}, [HEDDLE_C128] = {add_c128, [3] = mul_c128}};
// clang-format on

typedef struct {
  const hd_reduction *reduction;
  hd_evaluation evaluation;
  hd_type type, target_type;
  size_t size;
  combiner combine;
  hd_value identity;
  // The formula's values for the elements from `first` to `end`.
  const char *values;
  int64_t first, end;
  char *totals;  // By lane, then by column.
} reducer;

// The columns from `column` on of one piece.
typedef struct {
  int64_t outer, piece, column;
  size_t width;
} strip;

static void evaluate(reducer *r, int64_t first, int64_t end) {
  r->first = first;
  r->end = HD_MIN(first + HD_BLOCK_ELEMENTS, end);
  r->values = hd_evaluate_block(&r->evaluation, (uint64_t)first, (size_t)(r->end - first));
}

// Combines `count` elements into as many totals. Those up to `horizon` will be wanted next.
static void take(reducer *r, char *totals, int64_t first, int64_t count, int64_t horizon) {
  for (int64_t at = first, end = first + count, length; at < end; at += length) {
    if (at < r->first || at >= r->end) evaluate(r, at, horizon);
    length = HD_MIN(end, r->end) - at;
    char *into = totals + (size_t)(at - first) * r->size;
    r->combine(into, into, r->values + (size_t)(at - r->first) * r->size, (size_t)length);
  }
}

static void fill_lanes(reducer *r, const strip *s) {
  const hd_reduction *shape = r->reduction;
  size_t bytes = shape->lanes * s->width * r->size;
  memcpy(r->totals, &r->identity, r->size);
  for (size_t done = r->size; done < bytes; done *= 2)
    memcpy(r->totals + done, r->totals, HD_MIN(done, bytes - done));

  int64_t piece_length = (int64_t)shape->lanes * shape->depth, width = (int64_t)s->width;
  int64_t start = s->piece * piece_length, end = HD_MIN(start + piece_length, shape->length);
  for (int64_t row = start; row < end; row += shape->lanes) {
    int64_t rows = HD_MIN(end - row, shape->lanes);
    int64_t first = (s->outer * shape->length + row) * shape->inner + s->column;
    if (width == shape->inner) {
      take(r, r->totals, first, rows * width, (int64_t)r->evaluation.nest->volume);
      continue;
    }
    for (int64_t lane = 0; lane < rows; lane++, first += shape->inner)
      take(r, r->totals + (size_t)(lane * width) * r->size, first, width, first + width);
  }
}

static void pair_lanes(reducer *r, size_t width) {
  size_t bytes = width * r->size;
  for (size_t count = r->reduction->lanes / 2; count; count /= 2)
    for (size_t lane = 0; lane < count; lane++)
      r->combine(r->totals + lane * bytes, r->totals + 2 * lane * bytes,
                 r->totals + (2 * lane + 1) * bytes, width);
}

static void store_totals(const reducer *r, const strip *s) {
  const hd_reduction *shape = r->reduction;
  size_t size = hd_type_size(r->target_type);
  int64_t first = s->outer * shape->length * shape->inner + s->column;
  for (size_t i = 0; i < s->width; i++) {
    int64_t offset =
        hd_nest_offset(r->evaluation.nest, 0, (uint64_t)first + i) + s->piece * shape->inner;
    char *into = r->evaluation.operands[0] + offset * (int64_t)size;
    if (r->type == r->target_type)
      memcpy(into, r->totals + i * r->size, size);
    else
      hd_elementwise_convert(r->type, r->totals + i * r->size, r->target_type, into, 1);
  }
}

static void reduce_piece(reducer *r, int64_t outer, int64_t piece) {
  int64_t inner = r->reduction->inner, most_width = MOST_TOTALS / r->reduction->lanes;
  for (int64_t column = 0; column < inner; column += most_width) {
    strip s = {outer, piece, column, (size_t)HD_MIN(inner - column, most_width)};
    fill_lanes(r, &s);
    pair_lanes(r, s.width);
    store_totals(r, &s);
  }
}

void hd_reduce_run(const hd_map *map, hd_type type, const hd_evaluation *evaluation) {
  hd_value totals[MOST_TOTALS];
  hd_op op = map->reduction->op;
  hd_type accumulator = map->formula.terms[map->formula.count - 1].type;
  size_t choice = op == HD_OP_ADD ? 0 : op == HD_OP_MIN ? 1 : op == HD_OP_MAX ? 2 : 3;
  reducer r = {.reduction = map->reduction,
               .evaluation = *evaluation,
               .type = accumulator,
               .target_type = type,
               .size = hd_type_size(accumulator),
               .combine = COMBINERS_BY_TYPE[accumulator][choice],
               .identity = hd_reduction_identity(op, accumulator),
               .totals = (char *)totals};
  evaluate(&r, 0, (int64_t)evaluation->nest->volume);
  for (int64_t outer = 0; outer < r.reduction->outer; outer++)
    for (int64_t piece = 0; piece < r.reduction->pieces; piece++) reduce_piece(&r, outer, piece);
}
