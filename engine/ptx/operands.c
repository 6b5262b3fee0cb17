// An operand becomes a register or a constant. What is neither is put in a new register first.
#include <string.h>

#include "engine/ptx/decoder.h"

static const hd_ptx_type U32 = {HD_PTX_UNSIGNED, 32, false}, U64 = {HD_PTX_UNSIGNED, 64, false};

hd_ptx_instruction hd_ptx_blank(const hd_ptx_decoder *d, hd_ptx_op op, hd_ptx_type type) {
  return (hd_ptx_instruction){.op = op,
                              .type = type,
                              .source_type = type,
                              .length = 1,
                              .guard = hd_ptx_register_value(d, HD_ALWAYS),
                              .token = d->token};
}

static hd_ptx_value compute(hd_ptx_decoder *d, hd_ptx_instruction instruction) {
  instruction.results[instruction.result_count++] =
      hd_ptx_new_register(d, "", instruction.type.bits);
  HD_PUSH(d->arena, d->kernel->code, instruction);
  return instruction.results[0];
}

static hd_status refuse_operand(hd_ptx_decoder *d, hd_ptx_tokens tokens) {
  hd_text text = hd_text_new(d->scratch);
  for (uint32_t i = 0; i < tokens.count; i++) hd_text_printf(&text, "%s", tokens.items[i].text);
  return HD_REFUSE(d, "it has the operand '%.80s' in '%s'", text.chars, d->token->text);
}

// As hd_ptx_instruction.target has it, or HD_NONE.
static uint32_t find_special(hd_ptx_tokens tokens) {
  static const char *const NAMES[] = {"%tid",
                                      "%ntid",
                                      "%ctaid",
                                      "%nctaid",
                                      "%cluster_ctaid",
                                      "%cluster_nctaid",
                                      "%clusterid",
                                      "%nclusterid",
                                      "%cluster_ctarank",
                                      "%cluster_nctarank",
                                      "%is_explicit_cluster",
                                      "%laneid",
                                      "%warpid",
                                      "%nwarpid",
                                      "%smid",
                                      "%nsmid",
                                      "%gridid",
                                      "%lanemask_eq",
                                      "%lanemask_lt",
                                      "%lanemask_le",
                                      "%lanemask_gt",
                                      "%lanemask_ge",
                                      "%clock",
                                      "%clock_hi",
                                      "%envreg1",
                                      "%envreg2",
                                      "%dynamic_smem_size",
                                      "%total_smem_size",
                                      "%reserved_smem_offset_1",
                                      NULL};
  static const char *const CLOCKS[] = {"%clock64", "%globaltimer", "%globaltimer_lo", NULL},
                           *const AXES[] = {".x", ".y", ".z", NULL};
  const char *name = hd_ptx_text(tokens, 0);
  if (*name != '%' || tokens.count > 2) return HD_NONE;
  uint32_t special = hd_find_word(CLOCKS, name) != HD_NONE ? HD_CLOCK
                     : hd_equal(name, "%globaltimer_hi")   ? HD_CLOCK_HI
                                                           : hd_find_word(NAMES, name);
  uint32_t axis = special <= HD_NCLUSTERID ? hd_find_word(AXES, hd_ptx_text(tokens, 1))
                  : tokens.count == 1      ? 0
                                           : HD_NONE;
  return special == HD_NONE || axis == HD_NONE ? HD_NONE : 3 * special + axis;
}

// A register or a constant, to which *offset is to be added.
static hd_status find_base(hd_ptx_decoder *d, const char *text, uint32_t bits, hd_ptx_name *name,
                           hd_ptx_value *out, uint64_t *offset) {
  HD_TRY(hd_ptx_resolve(d, text, name));
  switch (name->kind) {
    case HD_NAMES_REGISTER:
      *out = hd_ptx_register_value(d, (uint32_t)name->number);
      return HEDDLE_OK;
    case HD_NAMES_FRAME_SLOT:
      *out = hd_ptx_register_value(d, HD_FRAME);
      *offset += name->number;
      return HEDDLE_OK;
    case HD_NAMES_ADDRESS:
      *out = hd_ptx_constant(name->number, bits);
      return bits == 64 || name->number <= UINT32_MAX
                 ? HEDDLE_OK
                 : HD_REFUSE(d, "it keeps the address of '%s' in 32 bits", text);
    case HD_NAMES_DYNAMIC_SHARED: {
      hd_ptx_instruction move = hd_ptx_blank(d, HD_PTX_MOV, bits == 64 ? U64 : U32);
      move.sources[move.source_count++] = hd_ptx_constant(0, move.type.bits);
      HD_PUSH(d->scratch, d->dynamic_uses, d->kernel->code.count);
      *out = compute(d, move);
      return HEDDLE_OK;
    }
    default: return HD_REFUSE(d, "it uses the label '%s' as a value", text);
  }
}

hd_status hd_ptx_read_value(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_type type,
                            hd_ptx_value *out) {
  bool is_negated = hd_equal(hd_ptx_text(tokens, 0), "!");
  uint32_t bits = hd_ptx_type_bits(type), special = find_special(tokens);
  if (special != HD_NONE) {
    hd_ptx_instruction read = hd_ptx_blank(d, HD_PTX_SPECIAL, bits == 64 ? U64 : U32);
    read.target = special;
    d->kernel->uses_reserved_shared |= special / 3 == HD_RESERVED_SMEM;
    *out = compute(d, read);
    return HEDDLE_OK;
  }
  const char *text;
  uint64_t number;
  hd_ptx_name name;
  if (!hd_ptx_read_sum(d->kernel->module->ptx, hd_ptx_slice(tokens, is_negated, tokens.count), type,
                       &text, &number))
    return refuse_operand(d, tokens);
  *out = hd_ptx_constant(0, bits);
  if (text) HD_TRY(find_base(d, text, bits, &name, out, &number));
  if (out->id == HD_NONE) {
    out->value = bits == 1 || is_negated ? (number != 0) != is_negated : out->value + number;
  } else if (number || out->id == HD_FRAME) {
    hd_ptx_instruction sum = hd_ptx_blank(d, HD_PTX_ADD, out->bits == 64 ? U64 : U32);
    sum.sources[sum.source_count++] = *out;
    sum.sources[sum.source_count++] = hd_ptx_constant(number, sum.type.bits);
    *out = compute(d, sum);
  } else {
    out->is_negated = is_negated;
  }
  return out->is_negated && out->bits != 1 ? refuse_operand(d, tokens) : HEDDLE_OK;
}

hd_status hd_ptx_read_result(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_value *out) {
  hd_ptx_name name = {.kind = HD_NAMES_REGISTER, .number = HD_SINK};
  if (tokens.count != 1) return refuse_operand(d, tokens);
  if (!hd_equal(tokens.items[0].text, "_")) HD_TRY(hd_ptx_resolve(d, tokens.items[0].text, &name));
  if (name.kind != HD_NAMES_REGISTER) return refuse_operand(d, tokens);
  *out = hd_ptx_register_value(d, (uint32_t)name.number);
  return HEDDLE_OK;
}

// The parameters of a function, and the arguments of a call, are in the frame.
hd_status hd_ptx_read_address(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_instruction *to) {
  const char *text;
  hd_ptx_name name = {.space = HD_GENERIC};
  uint64_t *offset = &to->offsets[to->source_count];
  hd_ptx_value *base = &to->sources[to->source_count++];
  if (*hd_ptx_text(tokens, 0) != '[' || *hd_ptx_text(tokens, tokens.count - 1) != ']' ||
      !hd_ptx_read_sum(d->kernel->module->ptx, hd_ptx_slice(tokens, 1, tokens.count - 1), U64,
                       &text, offset))
    return refuse_operand(d, tokens);
  *base = hd_ptx_constant(0, 64);
  if (text) HD_TRY(find_base(d, text, 64, &name, base, offset));
  if (to->space == HD_GENERIC && name.space != HD_GENERIC) to->space = name.space;
  if (to->space == HD_PARAM && (d->function || name.kind == HD_NAMES_FRAME_SLOT))
    to->space = HD_LOCAL;
  return HEDDLE_OK;
}
