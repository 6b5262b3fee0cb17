// The common arithmetic, as loops over all lanes that the compiler vectorizes. Each gives the bits
// that evaluate.h does.
#include <math.h>
#include <string.h>

#include "engine/interpreter/lanes.h"

typedef uint32_t u32;
typedef int32_t s32;
typedef uint64_t u64;
typedef int64_t s64;
typedef float f32;
typedef double f64;

// A GPU gives one NaN for all of f32.
static inline u32 canonical(f32 value) {
  u32 bits;
  memcpy(&bits, &value, sizeof bits);
  return value == value ? bits : INT32_MAX;
}

// fmin or fmax, with -0 below +0. Equal values differ at most in that sign.
static inline u32 extreme(f32 a, f32 b, bool is_min) {
  u32 x = canonical(a), y = canonical(b);
  return a == b ? (is_min ? x | y : x & y) : (is_min ? a < b : a > b) || b != b ? x : y;
}

// NOLINTBEGIN(bugprone-macro-parentheses): types.

// The handler's name, its opcode and its mode; the kinds of its two types, where `i` is any integer
// and `*` anything, each with its bits; the types of the result's lanes and of each source's; and
// the result.
// clang-format off
#define INTEGER_FORMS(X, N)                                                                        \
  X(mov##N, MOV, NO_MODE, '*', N, '*', N, u##N, u##N, u##N, u##N, a)                               \
  X(add##N, ADD, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a + b)                           \
  X(sub##N, SUB, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a - b)                           \
  X(neg##N, NEG, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, -a)                              \
  X(mul##N, MUL, DOT_LO, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a * b)                            \
  X(mad##N, MAD, DOT_LO, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a * b + c)                        \
  X(and##N, AND, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a & b)                           \
  X(or##N, OR, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a | b)                             \
  X(xor##N, XOR, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, a ^ b)                           \
  X(not##N, NOT, NO_MODE, 'i', N, 'i', N, u##N, u##N, u##N, u##N, ~a)                              \
  X(shl##N, SHL, NO_MODE, 'i', N, 'i', N, u##N, u##N, u32, u32, (a << b % N) & -(u##N)(b < N))     \
  X(shr_s##N, SHR, NO_MODE, 's', N, 's', N, s##N, s##N, u32, u32, a >> HD_MIN(b, N - 1))           \
  X(shr_u##N, SHR, NO_MODE, 'u', N, 'u', N, u##N, u##N, u32, u32, (a >> b % N) & -(u##N)(b < N))   \
  X(min_s##N, MIN, NO_MODE, 's', N, 's', N, s##N, s##N, s##N, s##N, HD_MIN(a, b))                  \
  X(min_u##N, MIN, NO_MODE, 'u', N, 'u', N, u##N, u##N, u##N, u##N, HD_MIN(a, b))                  \
  X(max_s##N, MAX, NO_MODE, 's', N, 's', N, s##N, s##N, s##N, s##N, HD_MAX(a, b))                  \
  X(max_u##N, MAX, NO_MODE, 'u', N, 'u', N, u##N, u##N, u##N, u##N, HD_MAX(a, b))                  \
  X(div_u##N, DIV, NO_MODE, 'u', N, 'u', N, u##N, u##N, u##N, u##N, b ? a / b : ~b)                \
  X(rem_u##N, REM, NO_MODE, 'u', N, 'u', N, u##N, u##N, u##N, u##N, b ? a % b : ~b)

#define FLOAT_FORMS(X, N, R, FINISH, FUSED, ROOT)                                                    \
  X(add_f##N, ADD, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(a + b))                    \
  X(sub_f##N, SUB, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(a - b))                    \
  X(mul_f##N, MUL, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(a * b))                    \
  X(fma_f##N, MAD, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(FUSED(a, b, c)))             \
  X(div_f##N, DIV, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(a / b))                    \
  X(rcp_f##N, RCP, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(1 / a))                    \
  X(sqrt_f##N, SQRT, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(ROOT(a)))                \
  X(neg_f##N, NEG, NO_MODE, 'f', N, 'f', N, R, f##N, f##N, f##N, FINISH(-a))                       \
  X(from_s32_f##N, CVT, NO_MODE, 'f', N, 's', 32, f##N, s32, s32, s32, (f##N)a)                    \
  X(from_u32_f##N, CVT, NO_MODE, 'f', N, 'u', 32, f##N, u32, u32, u32, (f##N)a)

// A lane holds a narrow integer in its low bits.
#define NARROW_FORMS(X, N)                                                                         \
  X(extend_s##N, CVT, NO_MODE, 'i', 32, 's', N, s32, u32, u32, u32, (int##N##_t)a)                 \
  X(extend_u##N, CVT, NO_MODE, 'i', 32, 'u', N, u32, u32, u32, u32, (uint##N##_t)a)                \
  X(narrow_to_u##N, CVT, NO_MODE, 'u', N, 'i', 32, u32, u32, u32, u32, (uint##N##_t)a)             \
  X(from_s##N, CVT, NO_MODE, 'f', 32, 's', N, f32, u32, u32, u32, (int##N##_t)a)                   \
  X(from_u##N, CVT, NO_MODE, 'f', 32, 'u', N, f32, u32, u32, u32, (uint##N##_t)a)

#define FORMS(X)                                                                                   \
  INTEGER_FORMS(X, 32) INTEGER_FORMS(X, 64)                                                        \
  FLOAT_FORMS(X, 32, u32, canonical, fmaf, sqrtf) FLOAT_FORMS(X, 64, f64, , fma, sqrt)             \
  NARROW_FORMS(X, 8) NARROW_FORMS(X, 16)                                                           \
  X(mov16, MOV, NO_MODE, '*', 16, '*', 16, u32, u32, u32, u32, a)                                  \
  X(add16, ADD, NO_MODE, 'i', 16, 'i', 16, u32, u32, u32, u32, a + b)                              \
  X(and16, AND, NO_MODE, 'i', 16, 'i', 16, u32, u32, u32, u32, a & b)                              \
  X(wide_u16, MUL, DOT_WIDE, 'u', 16, 'u', 16, u32, u32, u32, u32, (a & 0xffff) * (b & 0xffff))    \
  X(abs_s32, ABS, NO_MODE, 's', 32, 's', 32, u32, s32, s32, s32, a < 0 ? -(u32)a : (u32)a)         \
  X(div_s32, DIV, NO_MODE, 's', 32, 's', 32, u32, s32, s32, s32, (u32)(b ? (s64)a / b : -1))       \
  X(rem_s32, REM, NO_MODE, 's', 32, 's', 32, u32, s32, s32, s32, (u32)(b ? (s64)a % b : -1))       \
  X(high_s32, MUL, DOT_HI, 's', 32, 's', 32, s32, s32, s32, s32, (s32)((s64)a * b >> 32))          \
  X(high_u32, MUL, DOT_HI, 'u', 32, 'u', 32, u32, u32, u32, u32, (u32)((u64)a * b >> 32))          \
  X(wide_s32, MUL, DOT_WIDE, 's', 32, 's', 32, s64, s32, s32, s32, (s64)a * b)                     \
  X(wide_u32, MUL, DOT_WIDE, 'u', 32, 'u', 32, u64, u32, u32, u32, (u64)a * b)                     \
  X(wide_mad_s32, MAD, DOT_WIDE, 's', 32, 's', 32, u64, s32, s32, u64, (u64)((s64)a * b) + c)      \
  X(wide_mad_u32, MAD, DOT_WIDE, 'u', 32, 'u', 32, u64, u32, u32, u64, (u64)a * b + c)             \
  X(extend_s32, CVT, NO_MODE, 'i', 64, 's', 32, s64, s32, s32, s32, a)                             \
  X(extend_u32, CVT, NO_MODE, 'i', 64, 'u', 32, u64, u32, u32, u32, a)                             \
  X(narrow_64, CVT, NO_MODE, 'i', 32, 'i', 64, u32, u64, u64, u64, (u32)a)                         \
  X(widen_f32, CVT, NO_MODE, 'f', 64, 'f', 32, f64, f32, f32, f32, a)                              \
  X(narrow_f64, CVT, NO_MODE, 'f', 32, 'f', 64, u32, f64, f64, f64, canonical((f32)a))             \
  X(abs_f32, ABS, NO_MODE, 'f', 32, 'f', 32, u32, f32, f32, f32, canonical(fabsf(a)))              \
  X(abs_f64, ABS, NO_MODE, 'f', 64, 'f', 64, f64, f64, f64, f64, fabs(a))                          \
  X(min_f32, MIN, NO_MODE, 'f', 32, 'f', 32, u32, f32, f32, f32, extreme(a, b, true))              \
  X(max_f32, MAX, NO_MODE, 'f', 32, 'f', 32, u32, f32, f32, f32, extreme(a, b, false))

#define ORDERINGS(X, T, kind, N)                                                                   \
  X(eq_##T, EQ, T, kind, N, a == b) X(ne_##T, NE, T, kind, N, (a < b) | (a > b))                   \
  X(lt_##T, LT, T, kind, N, a < b) X(le_##T, LE, T, kind, N, a <= b)                               \
  X(gt_##T, GT, T, kind, N, a > b) X(ge_##T, GE, T, kind, N, a >= b)
#define FLOAT_ORDERINGS(X, T, N)                                                                   \
  ORDERINGS(X, T, 'f', N) X(neu_##T, NEU, T, 'f', N, a != b)                                       \
  X(ltu_##T, LTU, T, 'f', N, !(a >= b)) X(leu_##T, LEU, T, 'f', N, !(a > b))                       \
  X(gtu_##T, GTU, T, 'f', N, !(a <= b)) X(geu_##T, GEU, T, 'f', N, !(a < b))
#define COMPARISONS(X)                                                                             \
  ORDERINGS(X, s32, 's', 32) ORDERINGS(X, u32, 'u', 32) ORDERINGS(X, s64, 's', 64)                 \
  ORDERINGS(X, u64, 'u', 64) FLOAT_ORDERINGS(X, f32, 32) FLOAT_ORDERINGS(X, f64, 64)
// clang-format on

// A source that the instruction lacks is never read.
#define DEFINE_FORM(name, op, mode, kind, bits, source_kind, source_bits, R, A, B, C, value) \
  static HD_HANDLER(do_##name) {                                                             \
    const A *as = hd_row_at(w, u->sources[0]);                                               \
    const B *bs = hd_row_at(w, u->sources[1]);                                               \
    const C *cs = hd_row_at(w, u->sources[2]);                                               \
    R results[HD_LANES];                                                                     \
    for (uint32_t lane = 0; lane < HD_LANES; lane++) {                                       \
      __attribute__((unused)) A a = as[lane];                                                \
      __attribute__((unused)) B b = bs[lane];                                                \
      __attribute__((unused)) C c = cs[lane];                                                \
      results[lane] = (value);                                                               \
    }                                                                                        \
    hd_write_lanes(hd_row_at(w, u->results[0]), results, sizeof(R), mask);                   \
    return u + 1;                                                                            \
  }
FORMS(DEFINE_FORM)  // NOLINT(bugprone-signed-char-misuse,cert-str34-c): it extends the sign.

static inline const hd_uop *write_predicate(const hd_uop *u, hd_warp *w, uint32_t mask,
                                            uint32_t bits) {
  uint32_t *result = hd_row_at(w, u->results[0]);
  *result = (*result & ~mask) | (bits & mask);
  return u + 1;
}

#define DEFINE_COMPARISON(name, mode, T, kind, bits, holds)                       \
  static HD_HANDLER(do_##name) {                                                  \
    const T *as = hd_row_at(w, u->sources[0]), *bs = hd_row_at(w, u->sources[1]); \
    uint32_t all = 0;                                                             \
    for (uint32_t lane = 0; lane < HD_LANES; lane++) {                            \
      T a = as[lane], b = bs[lane];                                               \
      all |= HD_LANE_BITS[lane] & -(uint32_t)(holds);                             \
    }                                                                             \
    return write_predicate(u, w, mask, all);                                      \
  }
COMPARISONS(DEFINE_COMPARISON)

#define DEFINE_SELECT(T)                                                                           \
  static HD_HANDLER(do_select_##T) {                                                               \
    T results[HD_LANES];                                                                           \
    memcpy(results, hd_row_at(w, u->sources[1]), sizeof results);                                  \
    hd_write_lanes(results, hd_row_at(w, u->sources[0]), sizeof(T), hd_mask_of(w, u->sources[2])); \
    hd_write_lanes(hd_row_at(w, u->results[0]), results, sizeof(T), mask);                         \
    return u + 1;                                                                                  \
  }
DEFINE_SELECT(u32)
DEFINE_SELECT(u64)

// NOLINTEND(bugprone-macro-parentheses)

static HD_HANDLER(do_logic) {
  hd_ptx_op op = u->i->op;
  uint32_t a = hd_mask_of(w, u->sources[0]), b = hd_mask_of(w, u->sources[1]);
  return write_predicate(u, w, mask,
                         op == HD_PTX_OR    ? a | b
                         : op == HD_PTX_AND ? a & b
                         : op == HD_PTX_XOR ? a ^ b
                         : op == HD_PTX_NOT ? ~a
                                            : a);
}

// ---- Choosing one

typedef struct {
  hd_handler run;
  hd_ptx_op op;
  hd_ptx_mode mode;
  char kinds[2];
  uint8_t bits[2];
  uint8_t result_bytes, source_bytes[3];
} form;

#define LIST_FORM(name, op, mode, kind, bits, source_kind, source_bits, R, A, B, C, value) \
  {do_##name,                                                                              \
   HD_PTX_##op,                                                                            \
   HD_##mode,                                                                              \
   {kind, source_kind},                                                                    \
   {bits, source_bits},                                                                    \
   sizeof(R),                                                                              \
   {sizeof(A), sizeof(B), sizeof(C)}},
#define LIST_COMPARISON(name, mode, T, kind, bits, holds) \
  {do_##name, HD_PTX_SETP, HD_DOT_##mode, {kind, kind}, {bits, bits}, 0, {sizeof(T), sizeof(T)}},

// clang-format off
static const form ALL_FORMS[] = {
  FORMS(LIST_FORM)
  COMPARISONS(LIST_COMPARISON)
  {do_select_u32, HD_PTX_SELP, HD_NO_MODE, {'*', '*'}, {32, 32}, 4, {4, 4, 0}},
  {do_select_u64, HD_PTX_SELP, HD_NO_MODE, {'*', '*'}, {64, 64}, 8, {8, 8, 0}},
  {do_logic, HD_PTX_AND, HD_NO_MODE, {'*', '*'}, {1, 1}, 0, {0}},
  {do_logic, HD_PTX_OR, HD_NO_MODE, {'*', '*'}, {1, 1}, 0, {0}},
  {do_logic, HD_PTX_XOR, HD_NO_MODE, {'*', '*'}, {1, 1}, 0, {0}},
  {do_logic, HD_PTX_NOT, HD_NO_MODE, {'*', '*'}, {1, 1}, 0, {0}},
  {do_logic, HD_PTX_MOV, HD_NO_MODE, {'*', '*'}, {1, 1}, 0, {0}},
};
// clang-format on

static bool is_type(hd_ptx_type type, char kind, uint8_t bits) {
  char own = (char)(hd_ptx_is_real(type) ? 'f' : type.kind == HD_PTX_SIGNED ? 's' : 'u');
  return type.bits == bits && !type.is_pair &&
         (kind == '*' || kind == own || (kind == 'i' && own != 'f'));
}

hd_handler hd_find_vector_handler(const hd_uop *u) {
  const hd_ptx_instruction *i = u->i;
  bool is_identity = i->op == HD_PTX_CVTA && i->space < HD_SHARED;
  if ((i->flags && !is_identity) || i->rounding != HD_NEAREST || i->second_mode ||
      i->result_count != 1 || i->source_count > 3)
    return NULL;
  for (const form *f = ALL_FORMS; f < ALL_FORMS + HD_COUNT(ALL_FORMS); f++) {
    bool fits = f->op == (is_identity ? HD_PTX_MOV : i->op) && f->mode == i->mode &&
                is_type(i->type, f->kinds[0], f->bits[0]) &&
                is_type(i->source_type, f->kinds[1], f->bits[1]) &&
                u->results[0].bytes == f->result_bytes;
    for (uint32_t k = 0; fits && k < i->source_count; k++)
      fits = u->sources[k].bytes == f->source_bytes[k];
    if (fits) return f->run;
  }
  return NULL;
}
