// Makes and compares what registers hold.
#include "engine/footprint/machine.h"

enum { MOST_DEPTH = 64 };

hd_range hd_range_of_type(hd_ptx_type type) {
  hd_wide least = type.kind == HD_PTX_SIGNED ? -HD_POWER(type.bits - 1) : 0;
  return (hd_range){least, least + HD_POWER(type.bits) - 1};
}

hd_affine hd_any_number(hd_symbolic_machine *m, uint32_t bits) {
  hd_ptx_type type = {bits < 32 ? HD_PTX_UNSIGNED : HD_PTX_SIGNED, (uint8_t)bits, false};
  return hd_new_symbol(&m->symbols, hd_range_of_type(type), HD_DATA);
}

const hd_symbolic *hd_make_value(hd_symbolic_machine *m, hd_affine form, uint64_t pointers) {
  return HD_COPY_ARRAY(m->arena, hd_symbolic, &((hd_symbolic){form, pointers, NULL}), 1);
}

const hd_symbolic *hd_make_constant(hd_symbolic_machine *m, uint64_t value, uint32_t bits) {
  hd_affine form = hd_affine_constant(bits == 1 ? value & 1 : value);
  if (bits > 1) hd_affine_wrap(&form, bits);
  return hd_make_value(m, form, 0);
}

const hd_symbolic *hd_make_unknown(hd_symbolic_machine *m, uint32_t bits) {
  return hd_make_value(m, hd_any_number(m, bits), 0);
}

static uint32_t symbol_count_of(const hd_symbolic *value) {
  if (value->test) return value->test->symbol_count;
  return value->form.count ? value->form.symbols[value->form.count - 1] + 1 : 0;
}

static uint32_t depth_of(const hd_symbolic *value) { return value->test ? value->test->depth : 0; }

const hd_symbolic *hd_make_test(hd_symbolic_machine *m, hd_test test) {
  test.depth = 1 + depth_of(test.a) + depth_of(test.b);
  test.symbol_count = HD_MAX(symbol_count_of(test.a), symbol_count_of(test.b));
  test.outcome = HD_NONE;
  if (test.depth > MOST_DEPTH) return hd_make_value(m, hd_any_number(m, 1), 0);
  hd_symbolic *made = HD_NEW(m->arena, hd_symbolic);
  made->test = HD_COPY_ARRAY(m->arena, hd_test, &test, 1);
  return made;
}

const hd_symbolic *hd_negate(hd_symbolic_machine *m, const hd_symbolic *predicate) {
  static const hd_symbolic YES = {.form.constant = 1};
  return hd_make_test(m, (hd_test){.mode = HD_DOT_XOR, .a = predicate, .b = &YES});
}

const hd_symbolic *hd_operand(hd_symbolic_machine *m, hd_ptx_value operand) {
  if (operand.id == HD_NONE)
    return hd_make_constant(m, operand.value, operand.bits ? operand.bits : 64);
  uint32_t slot = m->slice->slots[operand.id];
  if (slot == HD_NONE) return hd_make_unknown(m, operand.bits);
  const hd_symbolic **held = &m->path->registers[slot];
  if (!*held)
    *held = operand.id == HD_FRAME ? hd_make_constant(m, 0, 64) : hd_make_unknown(m, operand.bits);
  return operand.is_negated ? hd_negate(m, *held) : *held;
}

bool hd_same_value(const hd_symbolic *a, const hd_symbolic *b) {
  return a == b || (a && b && a->test == b->test && a->pointers == b->pointers &&
                    hd_affine_equal(&a->form, &b->form));
}
