// Moves, comparisons, addresses and atomics, and the two halves of a pair.
#include "engine/ptx/evaluate.h"

#include <math.h>

#include "engine/ptx/floats.h"

static hd_ptx_type half_of(hd_ptx_type type) { return (hd_ptx_type){type.kind, type.bits, false}; }

static double real_of(const hd_ptx_instruction *i, hd_ptx_type type, uint64_t bits) {
  return hd_float_value(type, hd_ptx_with(i, HD_DOT_FTZ) ? hd_float_flush(type, bits) : bits);
}

static bool compare(const hd_ptx_instruction *i, uint64_t a, uint64_t b) {
  enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
  static const uint8_t OUTCOMES[HD_DOT_BALLOT + 1] = {[HD_DOT_EQ] = EQUAL,
                                                      [HD_DOT_NE] = LESS | GREATER,
                                                      [HD_DOT_LT] = LESS,
                                                      [HD_DOT_LE] = LESS | EQUAL,
                                                      [HD_DOT_GT] = GREATER,
                                                      [HD_DOT_GE] = GREATER | EQUAL,
                                                      [HD_DOT_LO] = LESS,
                                                      [HD_DOT_LS] = LESS | EQUAL,
                                                      [HD_DOT_HI] = GREATER,
                                                      [HD_DOT_HS] = GREATER | EQUAL,
                                                      [HD_DOT_EQU] = EQUAL | UNORDERED,
                                                      [HD_DOT_NEU] = LESS | GREATER | UNORDERED,
                                                      [HD_DOT_LTU] = LESS | UNORDERED,
                                                      [HD_DOT_LEU] = LESS | EQUAL | UNORDERED,
                                                      [HD_DOT_GTU] = GREATER | UNORDERED,
                                                      [HD_DOT_GEU] = GREATER | EQUAL | UNORDERED,
                                                      [HD_DOT_NUM] = LESS | EQUAL | GREATER,
                                                      [HD_DOT_UNORDERED] = UNORDERED};
  hd_ptx_type type = half_of(i->source_type);
  a = hd_ptx_extend(type, a);
  b = hd_ptx_extend(type, b);
  int order = type.kind == HD_PTX_SIGNED ? HD_ORDER((int64_t)a, (int64_t)b) : HD_ORDER(a, b);
  if (hd_ptx_is_real(type)) {
    double x = real_of(i, type, a), y = real_of(i, type, b);
    order = isunordered(x, y) ? 2 : HD_ORDER(x, y);
  }
  return OUTCOMES[i->mode] >> (order + 1) & 1;
}

static bool join(hd_ptx_mode mode, bool a, bool b) {
  return mode == HD_DOT_AND ? a && b : mode == HD_DOT_OR ? a || b : mode == HD_DOT_XOR ? a != b : a;
}

static void evaluate_comparison(const hd_ptx_instruction *i, const uint64_t *in, uint64_t *out) {
  bool is_pair = i->source_type.is_pair, first = compare(i, in[0], in[1]);
  out[0] = join(i->second_mode, first, in[2] & 1);
  out[1] = join(i->second_mode, is_pair ? compare(i, in[0] >> 16, in[1] >> 16) : !first, in[2] & 1);
  if (i->op == HD_PTX_SETP) return;
  uint64_t truth = hd_ptx_is_real(i->type) ? hd_float_bits(half_of(i->type), 1)
                   : is_pair               ? UINT16_MAX
                                           : UINT64_MAX;
  out[0] = out[0] * truth | (is_pair ? out[1] * truth << 16 : 0);
}

static uint64_t region_of(hd_ptx_space space) {
  return space == HD_LOCAL    ? HD_REGION_LOCAL
         : space == HD_PARAM  ? HD_REGION_PARAM
         : space >= HD_SHARED ? HD_REGION_SHARED
                              : HD_REGION_NULL;
}

// Constant memory passes for global, and the shared memory of another block for this one's.
static bool is_in_space(hd_ptx_space space, uint64_t address) {
  uint64_t region = address >> HD_REGION_BITS;
  if (space == HD_GLOBAL) return region != HD_REGION_SHARED && region != HD_REGION_LOCAL;
  return region == region_of(space);
}

static void evaluate_arithmetic(const hd_ptx_instruction *i, const uint64_t *in, uint64_t *out) {
  hd_ptx_type type = half_of(i->type);
  if (hd_ptx_is_real(type))
    *out = hd_evaluate_floats(i, type, in);
  else
    hd_evaluate_integers(i, type, in, out);
}

void hd_ptx_evaluate(const hd_ptx_instruction *i, const uint64_t in[HD_MOST_SOURCES],
                     uint64_t out[HD_MOST_RESULTS]) {
  uint32_t part_bits = i->type.bits / i->length;
  switch (i->op) {
    case HD_PTX_MOV: *out = in[0]; return;
    case HD_PTX_PACK:
      *out = 0;
      for (uint32_t k = 0; k < i->length; k++)
        *out |= (in[k] & ((UINT64_C(1) << part_bits) - 1)) << k * part_bits;
      return;
    case HD_PTX_UNPACK:
      for (uint32_t k = 0; k < i->length; k++) out[k] = in[0] >> k * part_bits;
      return;
    case HD_PTX_CVT:
      *out = hd_convert(i, half_of(i->type), in[0]);
      if (i->type.is_pair) *out = *out << 16 | hd_convert(i, half_of(i->type), in[1]);
      return;
    case HD_PTX_CVTA:
      *out = i->space < HD_SHARED
                 ? in[0]
                 : (uint32_t)in[0] |
                       (hd_ptx_with(i, HD_DOT_TO) ? 0 : hd_region_address(region_of(i->space)));
      return;
    case HD_PTX_ISSPACEP: *out = is_in_space(i->space, in[0]); return;
    case HD_PTX_SET:
    case HD_PTX_SETP: evaluate_comparison(i, in, out); return;
    case HD_PTX_SELP: *out = in[2] & 1 ? in[0] : in[1]; return;
    case HD_PTX_SLCT:
      *out = (hd_ptx_is_real(i->source_type) ? real_of(i, HD_F32, in[2]) >= 0 : (int32_t)in[2] >= 0)
                 ? in[0]
                 : in[1];
      return;
    default: evaluate_arithmetic(i, in, out);
  }
  if (!i->type.is_pair) return;
  uint64_t upper[HD_MOST_RESULTS];
  evaluate_arithmetic(i, (const uint64_t[HD_MOST_SOURCES]){in[0] >> 16, in[1] >> 16, in[2] >> 16},
                      upper);
  *out = (uint16_t)*out | *upper << 16;
}

// An f32 is flushed in global memory, but not in shared memory.
uint64_t hd_ptx_combine(const hd_ptx_instruction *i, bool is_shared, uint64_t old, uint64_t b,
                        uint64_t c) {
  old = hd_ptx_extend(i->type, old);
  b = hd_ptx_extend(i->type, b);
  switch (i->mode) {
    case HD_DOT_AND: return old & b;
    case HD_DOT_OR: return old | b;
    case HD_DOT_XOR: return old ^ b;
    case HD_DOT_INC: return old >= b ? 0 : old + 1;
    case HD_DOT_DEC: return !old || old > b ? b : old - 1;
    case HD_DOT_EXCH: return b;
    case HD_DOT_CAS: return old == b ? c : old;
    default: break;
  }
  if (i->mode == HD_DOT_ADD && !hd_ptx_is_real(i->type)) return old + b;
  hd_ptx_instruction plain = {.op = i->mode == HD_DOT_ADD   ? HD_PTX_ADD
                                    : i->mode == HD_DOT_MIN ? HD_PTX_MIN
                                                            : HD_PTX_MAX,
                              .type = i->type,
                              .length = 1,
                              .flags = i->type.bits == 32 && !is_shared ? 1U << HD_DOT_FTZ : 0};
  uint64_t out[HD_MOST_RESULTS];
  hd_ptx_evaluate(&plain, (const uint64_t[HD_MOST_SOURCES]){old, b}, out);
  return *out;
}
