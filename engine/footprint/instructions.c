// What an instruction makes of symbolic values. A pointer may be moved, chosen and have numbers
// added to it. It escapes by any other use, and any result that is not understood is data.
#include "engine/footprint/machine.h"
#include "engine/ir/memory.h"
#include "engine/ptx/evaluate.h"

typedef const hd_symbolic *value;

static void set(hd_symbolic_machine *m, hd_ptx_value result, value made) {
  uint32_t slot = m->slice->slots[result.id];
  if (made->pointers && result.bits != 64) {
    m->found.escaped |= made->pointers;
    made = hd_make_unknown(m, result.bits);
  }
  if (made->test && result.bits != 1) made = hd_make_unknown(m, result.bits);
  if (slot != HD_NONE) m->path->registers[slot] = made;
}

static void lose_pointers(hd_symbolic_machine *m, const hd_ptx_instruction *i, uint32_t first) {
  for (uint32_t k = first; k < i->source_count; k++) {
    uint32_t slot = i->sources[k].id == HD_NONE ? HD_NONE : m->slice->slots[i->sources[k].id];
    if (slot != HD_NONE && m->path->registers[slot])
      m->found.escaped |= m->path->registers[slot]->pointers;
  }
}

// A narrow load fills the rest of its register.
static void set_unknown(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  for (uint32_t k = 0; k < i->result_count; k++) {
    uint32_t bits = i->results[k].bits;
    if (m->slice->slots[i->results[k].id] == HD_NONE) continue;
    bool is_extended = i->op == HD_PTX_LD && hd_ptx_type_bits(i->type) < bits;
    hd_affine form = hd_any_number(m, is_extended ? hd_ptx_type_bits(i->type) : bits);
    set(m, i->results[k], hd_make_value(m, is_extended ? hd_read_as(m, form, i->type) : form, 0));
  }
}

// ---- Parameters and indices

static value read_param(hd_symbolic_machine *m, const hd_ptx_instruction *i, uint64_t first,
                        uint32_t bits) {
  const hd_footprint_query *query = m->query;
  uint32_t bytes = hd_ptx_type_bits(i->type) / 8, known_count = 0,
           size = m->slice->kernel->param_bytes;
  uint64_t word = 0, pointers = 0;
  if (first > size || bytes > size - first) return hd_make_unknown(m, bits);
  for (uint32_t k = bytes; k-- > 0;) {
    uint8_t kind = query->kinds[first + k];
    word = word << 8 | query->params[first + k];
    known_count += kind == HD_BYTE_KNOWN;
    if (kind >= HD_BYTE_OF_POINTER) pointers |= UINT64_C(1) << (kind - HD_BYTE_OF_POINTER);
  }
  if (known_count == bytes) return hd_make_constant(m, hd_ptx_extend(i->type, word), bits);
  if (pointers && bytes == 8 && first % 8 == 0 && !hd_ptx_is_real(i->type))
    return hd_make_value(m, hd_affine_constant(0), pointers);
  m->found.escaped |= pointers;
  return hd_make_unknown(m, bits);
}

static void load_params(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  hd_range address = hd_range_here(m, &hd_operand(m, i->sources[0])->form);
  uint64_t first = (uint64_t)address.lo + i->offsets[0], bytes = hd_ptx_type_bits(i->type) / 8;
  if (address.lo == address.hi) {
    for (uint32_t k = 0; k < i->result_count; k++)
      set(m, i->results[k], read_param(m, i, first + k * bytes, i->results[k].bits));
    return;
  }
  for (uint32_t byte = 0; byte < m->slice->kernel->param_bytes; byte++)
    if (m->query->kinds[byte] >= HD_BYTE_OF_POINTER &&
        byte < address.hi + (int64_t)i->offsets[0] + hd_ptx_access_bytes(i) &&
        byte >= address.lo + (int64_t)i->offsets[0])
      m->found.escaped |= UINT64_C(1) << (m->query->kinds[byte] - HD_BYTE_OF_POINTER);
  set_unknown(m, i);
}

static hd_affine read_special(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  const uint32_t *sizes = m->query->sizes, axis = i->target % 3;
  hd_affine rank = m->indices[0];
  switch ((hd_ptx_special)(i->target / 3)) {
    case HD_TID: return m->indices[axis];
    case HD_NTID: return hd_affine_constant(sizes[axis]);
    case HD_CTAID: return m->indices[3 + axis];
    case HD_NCTAID: return hd_affine_constant(sizes[3 + axis]);
    case HD_LANEID:
      hd_affine_add(&rank, &m->indices[1], sizes[0]);
      hd_affine_add(&rank, &m->indices[2], (hd_wide)sizes[0] * sizes[1]);
      return hd_remainder(m, &rank, 32);
    default: return hd_any_number(m, i->results[0].bits);
  }
}

// ---- Computing

static bool fold(hd_symbolic_machine *m, const hd_ptx_instruction *i, const value *in) {
  uint64_t bits[HD_MOST_SOURCES] = {0}, out[HD_MOST_RESULTS] = {0};
  for (uint32_t k = 0; k < i->source_count; k++) {
    if (in[k]->form.count || in[k]->pointers || in[k]->test) return false;
    bits[k] = (uint64_t)in[k]->form.constant;
  }
  hd_ptx_evaluate(i, bits, out);
  for (uint32_t k = 0; k < i->result_count; k++)
    set(m, i->results[k], hd_make_constant(m, out[k], i->results[k].bits));
  return true;
}

static bool is_integer(hd_ptx_type type) {
  return type.bits > 1 && !hd_ptx_is_real(type) && !type.is_pair;
}

static void set_predicates(hd_symbolic_machine *m, const hd_ptx_instruction *i, const value *in) {
  value compared = hd_compare(m, i, in[0], in[1]);
  for (uint32_t k = 0; k < i->result_count; k++) {
    value own = k ? hd_negate(m, compared) : compared;
    if (i->second_mode == HD_DOT_AND || i->second_mode == HD_DOT_OR || i->second_mode == HD_DOT_XOR)
      own = hd_make_test(m, (hd_test){.mode = i->second_mode, .a = own, .b = in[2]});
    set(m, i->results[k], own);
  }
}

static value combine_predicates(hd_symbolic_machine *m, hd_ptx_op op, const value *in) {
  if (op == HD_PTX_NOT) return hd_negate(m, in[0]);
  if (op != HD_PTX_AND && op != HD_PTX_OR && op != HD_PTX_XOR) return NULL;
  hd_ptx_mode mode = op == HD_PTX_AND ? HD_DOT_AND : op == HD_PTX_OR ? HD_DOT_OR : HD_DOT_XOR;
  return hd_make_test(m, (hd_test){.mode = mode, .a = in[0], .b = in[1]});
}

static value select(hd_symbolic_machine *m, const value *in) {
  static const hd_affine NONE = {0};
  if (hd_same_value(in[0], in[1])) return in[0];
  if (hd_value_kind(m, in[2]) == HD_INDEX && hd_may_fork_on(m, &NONE))
    return in[!hd_holds(m, in[2])];
  return hd_join_values(m, in, (hd_path *const[]){m->path, m->path}, 2, HD_NONE);
}

// The pointers that the result is an offset from. False where one escapes.
static bool find_pointers(const hd_ptx_instruction *i, const value *in, uint64_t *out) {
  uint64_t a = in[0]->pointers, b = i->source_count > 1 ? in[1]->pointers : 0,
           c = i->source_count > 2 ? in[2]->pointers : 0;
  *out = a | b | c | (i->source_count > 3 ? in[3]->pointers : 0);
  if (!*out || i->op == HD_PTX_MAD) return !a && !b;
  if (i->op == HD_PTX_SUB && a == b && !(a & (a - 1))) *out = 0;
  return i->type.bits == 64 &&
         (i->op == HD_PTX_ADD ? !a || !b : i->op == HD_PTX_SUB && (!b || !*out));
}

// NULL where it is not understood.
static value compute(hd_symbolic_machine *m, const hd_ptx_instruction *i, const value *in) {
  if (i->op == HD_PTX_MOV || (i->op == HD_PTX_CVTA && i->space < HD_SHARED)) return in[0];
  if (i->op == HD_PTX_SELP) return select(m, in);
  if (i->type.bits == 1) return combine_predicates(m, i->op, in);
  if (i->op == HD_PTX_CVTA && !in[0]->pointers) return hd_make_unknown(m, 32);
  if (i->op == HD_PTX_AND && in[0]->pointers && !in[1]->pointers && !in[1]->form.count &&
      in[1]->form.constant >= 0 && in[1]->form.constant < HD_ALIGNMENT)
    return hd_make_value(
        m, hd_new_symbol(&m->symbols, (hd_range){0, in[1]->form.constant}, HD_DATA), 0);
  hd_affine forms[HD_MOST_SOURCES] = {0}, form;
  uint64_t pointers;
  for (uint32_t k = 0; k < i->source_count; k++) {
    if (in[k]->test) return NULL;
    forms[k] = in[k]->form;
  }
  if (i->flags || i->result_count != 1 || !is_integer(i->type) || !is_integer(i->source_type) ||
      !find_pointers(i, in, &pointers) || !hd_compute_integer(m, i, forms, &form))
    return NULL;
  hd_affine_wrap(&form, i->results[0].bits);
  return hd_make_value(m, form, pointers);
}

static bool follow(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  value in[HD_MOST_SOURCES] = {NULL};
  for (uint32_t k = 0; k < i->source_count; k++) in[k] = hd_operand(m, i->sources[k]);
  if (!in[0] || fold(m, i, in)) return in[0] != NULL;
  if (i->op == HD_PTX_SETP && is_integer(i->type)) {
    set_predicates(m, i, in);
    return true;
  }
  value made = compute(m, i, in);
  if (made) set(m, i->results[0], made);
  return made != NULL;
}

void hd_run_instruction(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  if (i->op == HD_PTX_LD && i->space == HD_PARAM) {
    load_params(m, i);
  } else if (i->op == HD_PTX_SPECIAL) {
    set(m, i->results[0], hd_make_value(m, read_special(m, i), 0));
  } else if (hd_is_global_access(i)) {
    hd_note_access(m, i);
    lose_pointers(m, i, i->op == HD_PTX_COPY_ASYNC ? 2 : 1);
    set_unknown(m, i);
  } else if (i->space == HD_PARAM || !hd_is_followed(i) || !follow(m, i)) {
    lose_pointers(m, i, 0);
    set_unknown(m, i);
  }
  // The parameters' address leads to every pointer.
  if (i->op == HD_PTX_CVTA && i->space == HD_PARAM) m->found.escaped = UINT64_MAX;
}
