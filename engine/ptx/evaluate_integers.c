// Arithmetic and logic on integers.
#include "engine/ptx/evaluate.h"

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

static wide value_of(hd_ptx_type type, uint64_t bits) {
  return type.kind == HD_PTX_SIGNED ? (wide)(int64_t)hd_ptx_extend(type, bits)
                                    : (wide)hd_ptx_extend(type, bits);
}

static uint64_t low_bits(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t saturate(const hd_ptx_instruction *i, wide value) {
  return (uint64_t)(hd_ptx_with(i, HD_DOT_SAT) ? HD_MIN(HD_MAX(value, INT32_MIN), INT32_MAX)
                                               : value);
}

// a + b, or a - b, with the carry. A subtraction adds the complement, so its carry is 1 for no
// borrow.
static void add(const hd_ptx_instruction *i, hd_ptx_type type, uint64_t a, uint64_t b,
                uint64_t carry, uint64_t *out) {
  bool subtracts = i->op == HD_PTX_SUB;
  if (!hd_ptx_with(i, HD_DOT_CARRY_IN)) carry = subtracts;
  wide sum = (wide)(a & low_bits(type.bits)) + ((subtracts ? ~b : b) & low_bits(type.bits)) + carry;
  out[0] =
      hd_ptx_with(i, HD_DOT_SAT)
          ? saturate(i, value_of(type, a) + (subtracts ? -value_of(type, b) : value_of(type, b)))
          : (uint64_t)sum;
  out[1] = (uint64_t)(sum >> type.bits);
}

static uint64_t multiply(const hd_ptx_instruction *i, hd_ptx_type type, uint64_t a, uint64_t b) {
  bool is_narrow = i->op == HD_PTX_MUL24 || i->op == HD_PTX_MAD24;
  if (is_narrow) type.bits = 24;
  unsigned_wide product = (unsigned_wide)value_of(type, a) * (unsigned_wide)value_of(type, b);
  return (uint64_t)(product >> (i->mode != HD_DOT_HI ? 0 : is_narrow ? 16 : type.bits));
}

static uint64_t dot_product(const hd_ptx_instruction *i, const uint64_t *in) {
  uint32_t count = i->op == HD_PTX_DP4A ? 4 : 2, first = i->mode == HD_DOT_HI ? 2 : 0;
  hd_ptx_type left = {i->type.kind, (uint8_t)(32 / count), false},
              right = {i->source_type.kind, 8, false};
  uint64_t sum = in[2];
  for (uint32_t k = 0; k < count; k++)
    sum += hd_ptx_extend(left, in[0] >> k * left.bits) *
           hd_ptx_extend(right, in[1] >> 8 * (first + k) % 32);
  return sum;
}

static uint64_t find_top_bit(const hd_ptx_instruction *i, hd_ptx_type type, wide a) {
  uint64_t bits = (uint64_t)(a < 0 ? ~a : a);
  if (!bits) return UINT32_MAX;
  int position = 63 - __builtin_clzll(bits);
  return (uint64_t)(hd_ptx_with(i, HD_DOT_SHIFTAMT) ? type.bits - 1 - position : position);
}

static uint64_t find_nth_bit(uint32_t mask, uint32_t base, int32_t offset) {
  if (!offset) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
  for (int step = offset > 0 ? 1 : -1; base < 32; base += (uint32_t)step)
    if (mask >> base & 1 && !(offset -= step)) return base;
  return UINT32_MAX;
}

static uint64_t reverse(uint64_t a, uint32_t bits) {
  uint64_t reversed = 0;
  for (uint32_t k = 0; k < bits; k++) reversed = reversed << 1 | (a >> k & 1);
  return reversed;
}

static uint64_t extract(hd_ptx_type type, wide a, uint32_t position, uint32_t length) {
  if (!length) return 0;
  type.bits = (uint8_t)HD_MIN(length, 64);
  return hd_ptx_extend(type, (uint64_t)(a >> HD_MIN(position, 64)));
}

static uint64_t insert(uint64_t field, uint64_t into, uint32_t position, uint32_t length) {
  if (position >= 64) return into;
  uint64_t mask = low_bits(length) << position;
  return (into & ~mask) | (field << position & mask);
}

static uint64_t look_up_bits(const uint64_t *in) {
  uint64_t result = 0;
  for (uint32_t row = 0; row < 8; row++)
    if (in[3] >> row & 1)
      result |=
          (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) & (row & 1 ? in[2] : ~in[2]);
  return result;
}

// A selector has a nibble for each byte of the result. Its top bit asks for the byte's sign.
static uint64_t permute(hd_ptx_mode mode, uint64_t bytes, uint32_t control) {
  static const uint16_t SELECTORS[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  uint32_t selector = mode ? SELECTORS[mode - HD_DOT_F4E][control & 3] : control, result = 0;
  for (uint32_t k = 0; k < 4; k++, selector >>= 4) {
    uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * k;
  }
  return result;
}

// A count of bits that is either clamped or wrapped.
static uint32_t count_of(const hd_ptx_instruction *i, uint64_t value) {
  return hd_ptx_with(i, HD_DOT_CLAMP) ? HD_MIN((uint32_t)value, 32) : value & 31;
}

static uint64_t evaluate_bits(const hd_ptx_instruction *i, hd_ptx_type type, const uint64_t *in) {
  wide a = value_of(type, in[0]);
  uint64_t both = in[1] << 32 | (uint32_t)in[0];
  switch (i->op) {
    case HD_PTX_POPC: return (uint64_t)__builtin_popcountll((uint64_t)a);
    case HD_PTX_CLZ:
      return a ? (uint64_t)__builtin_clzll((uint64_t)a) - (64 - type.bits) : type.bits;
    case HD_PTX_BFIND: return find_top_bit(i, type, a);
    case HD_PTX_FNS: return find_nth_bit((uint32_t)in[0], (uint32_t)in[1], (int32_t)in[2]);
    case HD_PTX_BREV: return reverse(in[0], type.bits);
    case HD_PTX_BFE: return extract(type, a, in[1] & 0xff, in[2] & 0xff);
    case HD_PTX_BFI: return insert(in[0], in[1], in[2] & 0xff, in[3] & 0xff);
    case HD_PTX_BMSK: return low_bits(count_of(i, in[1])) << count_of(i, in[0]);
    case HD_PTX_SZEXT: return extract(type, a, 0, count_of(i, in[1]));
    case HD_PTX_AND: return in[0] & in[1];
    case HD_PTX_OR: return in[0] | in[1];
    case HD_PTX_XOR: return in[0] ^ in[1];
    case HD_PTX_NOT: return ~in[0];
    case HD_PTX_CNOT: return !a;
    case HD_PTX_LOP3: return look_up_bits(in);
    case HD_PTX_SHF:
      return both >> (i->mode == HD_DOT_L ? 32 - count_of(i, in[2]) : count_of(i, in[2]));
    case HD_PTX_SHL: return (uint32_t)in[1] < 64 ? in[0] << (uint32_t)in[1] : 0;
    case HD_PTX_SHR: return (uint64_t)(a >> HD_MIN((uint32_t)in[1], 64));
    default: return permute(i->mode, both, (uint32_t)in[2]);
  }
}

void hd_evaluate_integers(const hd_ptx_instruction *i, hd_ptx_type type, const uint64_t *in,
                          uint64_t *out) {
  wide a = value_of(type, in[0]), b = value_of(type, in[1]),
       extreme = (a < b) == (i->op == HD_PTX_MIN) ? a : b;
  switch (i->op) {
    case HD_PTX_ADD:
    case HD_PTX_SUB: add(i, type, in[0], in[1], in[2], out); break;
    case HD_PTX_MUL:
    case HD_PTX_MUL24: *out = multiply(i, type, in[0], in[1]); break;
    case HD_PTX_MAD:
    case HD_PTX_MAD24:
      add(i, (hd_ptx_type){type.kind, (uint8_t)(type.bits << (i->mode == HD_DOT_WIDE)), false},
          multiply(i, type, in[0], in[1]), in[2], in[3], out);
      break;
    case HD_PTX_SAD: *out = in[2] + (uint64_t)(a < b ? b - a : a - b); break;
    case HD_PTX_DIV: *out = b ? (uint64_t)(a / b) : UINT64_MAX; break;
    case HD_PTX_REM: *out = b ? (uint64_t)(a % b) : UINT64_MAX; break;
    case HD_PTX_ABS: *out = (uint64_t)(a < 0 ? -a : a); break;
    case HD_PTX_NEG: *out = -in[0]; break;
    case HD_PTX_MIN:
    case HD_PTX_MAX:
      *out = extreme < 0 && hd_ptx_with(i, HD_DOT_RELU) ? 0 : (uint64_t)extreme;
      break;
    case HD_PTX_DP4A:
    case HD_PTX_DP2A: *out = dot_product(i, in); break;
    default: *out = evaluate_bits(i, type, in);
  }
}
