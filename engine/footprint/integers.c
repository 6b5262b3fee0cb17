// Instructions on integers. A sum or a product holds modulo the register's size, so overflow
// matters only where an instruction reads a number, as to compare, divide or widen it.
#include "engine/footprint/machine.h"

static const hd_ptx_type U32 = {HD_PTX_UNSIGNED, 32, false};

bool hd_read_exactly(hd_symbolic_machine *m, hd_affine *form, hd_ptx_type type, bool may_fork) {
  hd_range all = hd_range_of_type(type), range = hd_range_here(m, form);
  hd_wide size = HD_POWER(type.bits), first = (range.lo - all.lo) >> type.bits,
          last = (range.hi - all.lo) >> type.bits;
  if (last > first + 1 || (last > first && !may_fork)) return false;
  hd_affines *decided = m->decided;
  m->decided = NULL;
  form->constant -=
      size * (last > first && hd_decide(m, form, all.lo + last * size) ? last : first);
  m->decided = decided;
  return true;
}

hd_affine hd_read_as(hd_symbolic_machine *m, hd_affine form, hd_ptx_type type) {
  if (hd_read_exactly(m, &form, type, hd_may_fork_on(m, &form))) return form;
  hd_symbol_kind kind = hd_kind_of(&m->symbols, &form);
  return hd_new_symbol(&m->symbols, hd_range_of_type(type),
                       type.bits < 32 ? HD_MAX(kind, HD_BOUNDED) : HD_DATA);
}

// Some number in the range, which follows from a and b.
static hd_affine some_number(hd_symbolic_machine *m, hd_range range, const hd_affine *a,
                             const hd_affine *b) {
  if (!hd_range_is_within(range, (hd_range){-HD_POWER(64), HD_POWER(64)}))
    return hd_any_number(m, 64);
  bool is_data = hd_kind_of(&m->symbols, a) == HD_DATA || hd_kind_of(&m->symbols, b) == HD_DATA;
  return hd_new_symbol(&m->symbols, range, is_data ? HD_DATA : HD_BOUNDED);
}

static hd_affine sum(hd_symbolic_machine *m, hd_affine a, const hd_affine *b, hd_wide factor) {
  return hd_affine_add(&a, b, factor) ? a : hd_any_number(m, 64);
}

static hd_affine scaled(hd_symbolic_machine *m, const hd_affine *a, hd_wide factor) {
  return sum(m, hd_affine_constant(0), a, factor);
}

static bool is_constant(hd_symbolic_machine *m, const hd_affine *form, hd_wide *out) {
  hd_range range = hd_range_here(m, form);
  *out = range.lo;
  return range.lo == range.hi;
}

// ---- Products and quotients

static hd_affine product(hd_symbolic_machine *m, const hd_affine *a, const hd_affine *b) {
  if (!a->count) return scaled(m, b, a->constant);
  hd_range x = hd_range_here(m, a), y = hd_range_here(m, b), all = {-HD_POWER(62), HD_POWER(62)};
  if (y.lo == y.hi) return scaled(m, a, y.lo);
  if (x.lo == x.hi) return scaled(m, b, x.lo);
  if (!hd_range_is_within(x, all) || !hd_range_is_within(y, all)) return hd_any_number(m, 64);
  hd_range zero = {0, 0};
  return some_number(
      m, hd_range_hull(hd_range_add(zero, x, (int64_t)y.lo), hd_range_add(zero, x, (int64_t)y.hi)),
      a, b);
}

static hd_affine multiply(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                          const hd_affine *in) {
  bool is_narrow = i->op == HD_PTX_MUL24 || i->op == HD_PTX_MAD24;
  if (i->mode == HD_DOT_LO && !is_narrow) return product(m, &in[0], &in[1]);
  hd_ptx_type type = {i->type.kind, is_narrow ? 24 : i->type.bits, false};
  hd_affine a = hd_read_as(m, in[0], type), b = hd_read_as(m, in[1], type);
  if (i->mode != HD_DOT_HI) return product(m, &a, &b);
  if (is_narrow || (a.count && b.count)) return hd_any_number(m, type.bits + 8 * is_narrow);
  // A signed division by a constant rounds otherwise below zero.
  const hd_affine *x = a.count ? &a : &b;
  if (hd_may_fork_on(m, x)) hd_decide(m, x, 0);
  hd_wide factor = (a.count ? b : a).constant, size = HD_POWER(type.bits);
  hd_affine high = hd_divide_form(m, (hd_quotient){*x, factor < 0 ? factor + size : factor, size});
  return sum(m, high, x, -(factor < 0));
}

// These round towards zero.
static hd_affine divide(hd_symbolic_machine *m, const hd_ptx_instruction *i, const hd_affine *in) {
  hd_affine a = hd_read_as(m, in[0], i->type), b = hd_read_as(m, in[1], i->type);
  hd_range x = hd_range_here(m, &a), y = hd_range_here(m, &b);
  if (y.lo <= 0) return hd_any_number(m, i->type.bits);
  if (y.lo < y.hi || (x.lo < 0 && x.hi >= 0 && !hd_may_fork_on(m, &a))) {
    hd_range quotients = {x.lo < 0 ? x.lo / y.lo : x.lo / y.hi, x.hi / (x.hi < 0 ? y.hi : y.lo)},
             rests = {HD_MAX(HD_MIN(x.lo, 0), 1 - y.hi), HD_MIN(HD_MAX(x.hi, 0), y.hi - 1)};
    return some_number(m, i->op == HD_PTX_DIV ? quotients : rests, &a, &b);
  }
  int sign = hd_decide(m, &a, 0) ? 1 : -1;
  a = scaled(m, &a, sign);
  a = i->op == HD_PTX_DIV ? hd_divide_form(m, (hd_quotient){a, 1, y.lo})
                          : hd_remainder(m, &a, y.lo);
  return scaled(m, &a, sign);
}

static hd_affine shift(hd_symbolic_machine *m, const hd_ptx_instruction *i, const hd_affine *in) {
  hd_affine count = hd_read_as(m, in[1], U32);
  hd_range counts = hd_range_here(m, &count);
  uint32_t least = (uint32_t)HD_MIN(HD_MAX(counts.lo, 0), i->type.bits),
           most = (uint32_t)HD_MIN(HD_MAX(counts.hi, 0), i->type.bits);
  if (i->op == HD_PTX_SHL) {
    hd_affine power = some_number(m, (hd_range){HD_POWER(least), HD_POWER(most)}, &count, &count);
    return product(m, &power, &in[0]);
  }
  hd_affine a = hd_read_as(m, in[0], i->type);
  if (least == most) return hd_divide_form(m, (hd_quotient){a, 1, HD_POWER(least)});
  hd_range x = hd_range_here(m, &a);
  return some_number(
      m, (hd_range){x.lo >> (x.lo < 0 ? least : most), x.hi >> (x.hi < 0 ? most : least)}, &a,
      &count);
}

// ---- Bits

// Its bits from `first` to `end`, where they are.
static hd_affine field(hd_symbolic_machine *m, const hd_affine *a, uint32_t first, uint32_t end,
                       uint32_t bits) {
  hd_affine upper = end < bits ? hd_remainder(m, a, HD_POWER(end)) : *a;
  if (!first) return upper;
  hd_affine high = hd_divide_form(m, (hd_quotient){upper, 1, HD_POWER(first)});
  return scaled(m, &high, HD_POWER(first));
}

static uint32_t bit_length(hd_wide value) {
  return value > 0 ? 64 - (uint32_t)__builtin_clzll((uint64_t)value) : 0;
}

// Whether b is below the lowest bit that a may have.
static bool lies_below(hd_symbolic_machine *m, const hd_affine *a, const hd_affine *b) {
  uint64_t all = (uint64_t)a->constant;
  for (uint32_t k = 0; k < a->count; k++) all |= (uint64_t)a->factors[k];
  return !all || hd_range_is_within(hd_range_here(m, b), (hd_range){0, (all & -all) - 1});
}

static hd_affine mask_bits(hd_symbolic_machine *m, const hd_affine *a, uint64_t mask,
                           uint32_t bits) {
  hd_affine kept = hd_affine_constant(0);
  for (uint32_t runs = 0; mask; runs++) {
    uint32_t first = (uint32_t)__builtin_ctzll(mask);
    uint64_t carried = mask + (mask & -mask);
    if (runs == 2) {
      hd_affine rest = some_number(m, (hd_range){0, mask}, a, a);
      return sum(m, kept, &rest, 1);
    }
    hd_affine run = field(m, a, first, carried ? (uint32_t)__builtin_ctzll(carried) : 64, bits);
    kept = sum(m, kept, &run, 1);
    mask &= carried;
  }
  return kept;
}

// a | b is a + b - (a & b), and a ^ b is that less a & b once more.
static hd_affine combine_bits(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                              const hd_affine *in) {
  uint32_t bits = i->type.bits;
  hd_wide mask;
  const hd_affine *a = &in[!in[0].count], *b = &in[in[0].count != 0];
  hd_affine both = hd_affine_constant(0);
  bool is_apart = lies_below(m, a, b) || lies_below(m, b, a);
  if (!is_apart && !is_constant(m, b, &mask)) {
    hd_ptx_type type = {HD_PTX_UNSIGNED, i->type.bits, false};
    hd_affine x = hd_read_as(m, *a, type), y = hd_read_as(m, *b, type);
    hd_wide p = hd_range_here(m, &x).hi, q = hd_range_here(m, &y).hi;
    hd_wide most = i->op == HD_PTX_AND ? HD_MIN(p, q) : HD_POWER(bit_length(HD_MAX(p, q))) - 1;
    return some_number(m, (hd_range){0, most}, &x, &y);
  }
  if (!is_apart) both = mask_bits(m, a, (uint64_t)(mask & (HD_POWER(bits) - 1)), bits);
  if (i->op == HD_PTX_AND) return both;
  return sum(m, sum(m, *a, b, 1), &both, i->op == HD_PTX_OR ? -1 : -2);
}

static bool move_field(hd_symbolic_machine *m, const hd_ptx_instruction *i, const hd_affine *in,
                       hd_affine *out) {
  const hd_affine *place = &in[i->op == HD_PTX_BFE ? 1 : 2];
  hd_wide first = place[0].constant, length = place[1].constant;
  if (place[0].count || place[1].count || first < 0 || length <= 0 ||
      first + length > i->type.bits || i->type.kind == HD_PTX_SIGNED)
    return false;
  if (i->op == HD_PTX_BFE) {
    hd_affine high = hd_divide_form(m, (hd_quotient){in[0], 1, HD_POWER(first)});
    *out = hd_remainder(m, &high, HD_POWER(length));
    return true;
  }
  hd_affine old = field(m, &in[1], (uint32_t)first, (uint32_t)(first + length), i->type.bits),
            new = field(m, &in[0], 0, (uint32_t)length, i->type.bits - (uint32_t)first);
  *out = sum(m, sum(m, in[1], &old, -1), &new, HD_POWER(first));
  return true;
}

// ---- The rest

static hd_affine extreme(hd_symbolic_machine *m, hd_affine a, hd_affine b, bool is_max) {
  hd_affine excess = sum(m, a, &b, -1);
  hd_range range = hd_range_here(m, &excess), x = hd_range_here(m, &a), y = hd_range_here(m, &b);
  if (range.lo >= 0 || range.hi <= 0) return (range.lo >= 0) == is_max ? a : b;
  if (hd_may_fork_on(m, &excess)) return hd_decide(m, &excess, 0) == is_max ? a : b;
  return some_number(m,
                     is_max ? (hd_range){HD_MAX(x.lo, y.lo), HD_MAX(x.hi, y.hi)}
                            : (hd_range){HD_MIN(x.lo, y.lo), HD_MIN(x.hi, y.hi)},
                     &a, &b);
}

static hd_affine convert(hd_symbolic_machine *m, const hd_ptx_instruction *i, hd_affine a) {
  if (i->type.bits > i->source_type.bits) a = hd_read_as(m, a, i->source_type);
  return i->results[0].bits > i->type.bits ? hd_read_as(m, a, i->type) : a;
}

bool hd_compute_integer(hd_symbolic_machine *m, const hd_ptx_instruction *i, const hd_affine *in,
                        hd_affine *out) {
  switch (i->op) {
    case HD_PTX_ADD: *out = sum(m, in[0], &in[1], 1); return true;
    case HD_PTX_SUB:
      if (!hd_subtract_quotient(m, &in[0], &in[1], out)) *out = sum(m, in[0], &in[1], -1);
      return true;
    case HD_PTX_NEG: *out = scaled(m, &in[0], -1); return true;
    case HD_PTX_NOT: *out = sum(m, hd_affine_constant(-1), &in[0], -1); return true;
    case HD_PTX_MUL:
    case HD_PTX_MUL24: *out = multiply(m, i, in); return true;
    case HD_PTX_MAD:
    case HD_PTX_MAD24: *out = sum(m, multiply(m, i, in), &in[2], 1); return true;
    case HD_PTX_DIV:
    case HD_PTX_REM: *out = divide(m, i, in); return true;
    case HD_PTX_SHL:
    case HD_PTX_SHR: *out = shift(m, i, in); return true;
    case HD_PTX_AND:
    case HD_PTX_OR:
    case HD_PTX_XOR: *out = combine_bits(m, i, in); return true;
    case HD_PTX_BFE:
    case HD_PTX_BFI: return move_field(m, i, in, out);
    case HD_PTX_CVT: *out = convert(m, i, in[0]); return true;
    case HD_PTX_ABS:
      *out = hd_read_as(m, in[0], i->type);
      *out = extreme(m, *out, scaled(m, out, -1), true);
      return true;
    case HD_PTX_MIN:
    case HD_PTX_MAX:
      *out = hd_read_as(m, in[0], i->type);
      *out = extreme(m, *out, hd_read_as(m, in[1], i->type), i->op == HD_PTX_MAX);
      return true;
    case HD_PTX_POPC:
    case HD_PTX_CLZ: *out = some_number(m, (hd_range){0, i->type.bits}, in, in); return true;
    default: return false;
  }
}
