// A predicate is kept as the comparisons that make it, so a branch on it constrains their operands.
#include "engine/footprint/machine.h"

static bool is_null(const hd_symbolic *value) {
  return !value->pointers && !value->form.count && !value->form.constant;
}

// Offsets from one pointer compare as signed numbers, and no pointer is null.
const hd_symbolic *hd_compare(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                              const hd_symbolic *a, const hd_symbolic *b) {
  hd_test test = {.mode = i->mode, .type = i->type, .a = a, .b = b};
  uint64_t pointers = a->pointers | b->pointers;
  if (!pointers) return hd_make_test(m, test);
  test.type.kind = HD_PTX_SIGNED;
  if (a->pointers == b->pointers && !(pointers & (pointers - 1))) return hd_make_test(m, test);
  bool tests_null = (is_null(a) || is_null(b)) && (i->mode == HD_DOT_EQ || i->mode == HD_DOT_NE);
  if (tests_null && !(pointers & HD_OTHER_POINTER))
    return hd_make_value(m, hd_affine_constant(i->mode == HD_DOT_NE), 0);
  if (!tests_null) m->found.escaped |= pointers;
  return hd_make_value(m, hd_any_number(m, 1), 0);
}

hd_symbol_kind hd_value_kind(const hd_symbolic_machine *m, const hd_symbolic *value) {
  if (!value->test) return hd_kind_of(&m->symbols, &value->form);
  hd_symbol_kind a = hd_value_kind(m, value->test->a), b = hd_value_kind(m, value->test->b);
  return HD_MAX(a, b);
}

static bool leave_to_data(hd_symbolic_machine *m, hd_test *test) {
  if (test->outcome == HD_NONE) test->outcome = hd_any_number(m, 1).symbols[0];
  hd_affine outcome = hd_affine_symbol(test->outcome);
  return hd_decide(m, &outcome, 1);
}

static bool decide_comparison(hd_symbolic_machine *m, hd_test *test) {
  hd_affine excess = test->a->form, b = test->b->form;
  if (!hd_read_exactly(m, &excess, test->type, true) || !hd_read_exactly(m, &b, test->type, true) ||
      !hd_affine_add(&excess, &b, -1))
    return leave_to_data(m, test);
  switch (test->mode) {
    case HD_DOT_EQ: return hd_decide(m, &excess, 0) && !hd_decide(m, &excess, 1);
    case HD_DOT_NE: return !hd_decide(m, &excess, 0) || hd_decide(m, &excess, 1);
    case HD_DOT_LT:
    case HD_DOT_LO: return !hd_decide(m, &excess, 0);
    case HD_DOT_LE:
    case HD_DOT_LS: return !hd_decide(m, &excess, 1);
    case HD_DOT_GT:
    case HD_DOT_HI: return hd_decide(m, &excess, 1);
    case HD_DOT_GE:
    case HD_DOT_HS: return hd_decide(m, &excess, 0);
    default: return leave_to_data(m, test);
  }
}

bool hd_holds(hd_symbolic_machine *m, const hd_symbolic *predicate) {
  hd_test *test = predicate->test;
  m->fuel--;
  if (!test) return hd_decide(m, &predicate->form, 1);
  if (test->mode != HD_DOT_AND && test->mode != HD_DOT_OR && test->mode != HD_DOT_XOR)
    return decide_comparison(m, test);
  bool first = hd_holds(m, test->a);
  if (test->mode == HD_DOT_XOR) return first != hd_holds(m, test->b);
  return first == (test->mode == HD_DOT_OR) ? first : hd_holds(m, test->b);
}
