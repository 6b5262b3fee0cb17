// Calls. Every result and argument passes through the caller's frame, also one in a register.
#include "engine/ptx/analyses.h"
#include "engine/ptx/decoder.h"

void hd_ptx_move_slot(hd_ptx_decoder *d, hd_ptx_op op, hd_ptx_value guard, hd_ptx_value value,
                      uint32_t offset) {
  hd_ptx_instruction move =
      hd_ptx_blank(d, op, (hd_ptx_type){HD_PTX_BITS, HD_MAX(value.bits, 8), false});
  move.guard = guard;
  move.space = HD_LOCAL;
  move.offsets[0] = offset;
  move.sources[move.source_count++] = hd_ptx_register_value(d, HD_FRAME);
  *(op == HD_PTX_LD ? &move.results[move.result_count++] : &move.sources[move.source_count++]) =
      value;
  HD_PUSH(d->arena, d->kernel->code, move);
}

typedef struct {
  hd_ptx_decoder *d;
  hd_ptx_value guard;
  hd_ptx_call call;
  uint32_t callees_bytes;
  HD_VEC(hd_ptx_value) registers;  // By slot: one that takes a result, or else a constant.
} caller;

// A constant is taken to be 64 bits wide, or for a float, as wide as it is written.
static hd_status add_slot(caller *c, hd_ptx_tokens tokens, bool is_result) {
  hd_ptx_decoder *d = c->d;
  const char *text = hd_ptx_text(tokens, 0);
  const hd_ptx_name *name = tokens.count == 1 ? hd_ptx_look_up(d, d->scope, text) : NULL;
  hd_ptx_slot slot = {0, c->callees_bytes, sizeof(uint64_t)};
  hd_ptx_value value = hd_ptx_constant(0, 0);
  if (name && name->kind == HD_NAMES_FRAME_SLOT) {
    slot = (hd_ptx_slot){(uint32_t)name->number, c->callees_bytes, name->bytes};
  } else {
    hd_ptx_type type = {HD_PTX_BITS,
                        hd_starts_with(text, "0f") || hd_starts_with(text, "0F") ? 32 : 64, false};
    HD_TRY(is_result ? hd_ptx_read_result(d, tokens, &value)
                     : hd_ptx_read_value(d, tokens, type, &value));
    HD_TRY(hd_ptx_reserve(d, slot.bytes, slot.bytes, &slot.callers_offset));
    if (!is_result) hd_ptx_move_slot(d, HD_PTX_ST, c->guard, value, slot.callers_offset);
  }
  c->callees_bytes += (uint32_t)hd_round_up(slot.bytes, HD_SLOT_BYTES);
  c->call.result_count += is_result;
  HD_PUSH(d->arena, c->call.slots, slot);
  HD_PUSH(d->scratch, c->registers, value);
  return HEDDLE_OK;
}

// For a list in brackets.
static hd_status add_slots(caller *c, hd_ptx_tokens list, bool is_result) {
  for (uint32_t first = 1; first + 1 < list.count;) {
    hd_ptx_tokens tokens = hd_ptx_declarator(hd_ptx_slice(list, 0, list.count - 1), first);
    HD_TRY(add_slot(c, tokens, is_result));
    first += tokens.count + 1;
  }
  return HEDDLE_OK;
}

// A pointer may have come from another kernel, so it can be to any function of the module.
static hd_status find_callee(caller *c, hd_ptx_tokens tokens, hd_ptx_instruction *call) {
  hd_ptx_decoder *d = c->d;
  const hd_ptx *ptx = d->kernel->module->ptx;
  const hd_ptx_item *item = hd_ptx_find(ptx, hd_ptx_text(tokens, 0));
  if (!item) {
    c->call.callee = HD_CALLS_INDIRECTLY;
    for (item = ptx->items.items;
         !d->calls_indirectly && item < ptx->items.items + ptx->items.count; item++)
      if (item->kind == HD_PTX_FUNCTION && item->has_body) hd_ptx_need_function(d, item);
    d->calls_indirectly = true;
    return hd_ptx_read_value(d, tokens, call->type, &call->sources[call->source_count++]);
  }
  if (item->kind == HD_PTX_FUNCTION && item->has_body)
    c->call.callee = hd_ptx_need_function(d, item);
  else if (hd_equal(item->name, "vprintf"))
    c->call.callee = HD_CALLS_PRINTF;
  else if (hd_equal(item->name, "__assertfail"))
    c->call.callee = HD_CALLS_ASSERT_FAIL;
  else
    return HD_REFUSE(d, "it calls '%s'", hd_plain_name(item->name, d->scratch));
  d->kernel->prints |= c->call.callee == HD_CALLS_PRINTF;
  return HEDDLE_OK;
}

// call (results), callee, (arguments), prototype;
hd_status hd_ptx_decode_call(hd_ptx_decoder *d, const hd_ptx_statement *s, hd_ptx_value guard) {
  caller c = {.d = d, .guard = guard, .call.caller = d->function, .callees_bytes = HD_SLOT_BYTES};
  hd_ptx_instruction call = hd_ptx_blank(d, HD_PTX_CALL, (hd_ptx_type){HD_PTX_UNSIGNED, 64, false});
  bool has_results = *hd_ptx_text(s->tokens, s->operands) == '(';
  hd_ptx_tokens arguments = hd_ptx_operand(s, has_results + 1);
  if (has_results) HD_TRY(add_slots(&c, hd_ptx_operand(s, 0), true));
  if (*hd_ptx_text(arguments, 0) == '(') HD_TRY(add_slots(&c, arguments, false));
  HD_TRY(find_callee(&c, hd_ptx_operand(s, has_results), &call));
  call.guard = guard;
  call.target = d->kernel->calls.count;
  HD_PUSH(d->arena, d->kernel->calls, c.call);
  HD_PUSH(d->arena, d->kernel->code, call);
  for (uint32_t i = 0; i < c.call.result_count; i++)
    if (c.registers.items[i].id != HD_NONE)
      hd_ptx_move_slot(d, HD_PTX_LD, guard, c.registers.items[i],
                       c.call.slots.items[i].callers_offset);
  return HEDDLE_OK;
}
