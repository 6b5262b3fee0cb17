// Goes through the entry, and then through each function that is called, statement by statement.
#include "engine/ptx/decode.h"

#include "engine/ptx/decoder.h"

enum { MOST_SCOPES = 256, MOST_PARAM_BYTES = 1 << 20 };

// A function's result or parameter that is a register.
typedef struct {
  hd_ptx_value value;
  uint32_t offset;
} register_slot;

typedef HD_VEC(register_slot) register_slots;

static hd_status open_scope(hd_ptx_decoder *d) {
  hd_ptx_scope *scope = HD_NEW(d->scratch, hd_ptx_scope);
  *scope = (hd_ptx_scope){.outer = d->scope,
                          .depth = d->scope ? d->scope->depth + 1 : 0,
                          .frame_bytes = d->frame_bytes};
  d->scope = scope;
  return scope->depth > MOST_SCOPES
             ? HD_REFUSE(d, "its braces are nested over %d deep", MOST_SCOPES)
             : HEDDLE_OK;
}

static hd_status declare_kernel_params(hd_ptx_decoder *d, const hd_ptx_item *entry) {
  hd_ptx_variables params = hd_ptx_params(entry, d->scratch);
  for (const hd_ptx_variable *p = params.items; p < params.items + params.count; p++) {
    if (d->kernel->param_bytes + p->bytes > MOST_PARAM_BYTES)
      return HD_REFUSE(d, "its parameters are too large");
    hd_ptx_define(d, p->name, (hd_ptx_name){HD_NAMES_ADDRESS, HD_PARAM, d->kernel->param_bytes, 0});
    d->kernel->param_bytes += (uint32_t)hd_round_up(p->bytes, HD_SLOT_BYTES);
  }
  return HEDDLE_OK;
}

// Registers are loaded from their slots at the start. Those of `results` are stored at each return.
static hd_status declare_function_params(hd_ptx_decoder *d, const hd_ptx_item *function,
                                         register_slots *results) {
  hd_ptx_tokens head = function->head;
  uint32_t offset;
  bool is_result = true;
  HD_TRY(hd_ptx_reserve(d, HD_SLOT_BYTES, HD_SLOT_BYTES, &offset));
  for (uint32_t i = 0; i < head.count; i++) {
    is_result &= head.items[i].text != function->name;
    bool is_register = hd_equal(head.items[i].text, ".reg");
    if (!is_register && !hd_equal(head.items[i].text, ".param")) continue;
    uint32_t first = i;
    while (i + 1 < head.count && *head.items[i + 1].text != ',' && *head.items[i + 1].text != ')')
      i++;
    hd_ptx_variable param = hd_ptx_declared(hd_ptx_slice(head, first, i + 1));
    HD_TRY(hd_ptx_reserve(d, hd_round_up(HD_MAX(param.bytes, is_register), HD_SLOT_BYTES),
                          HD_SLOT_BYTES, &offset));
    if (!is_register) {
      hd_ptx_define(d, param.name,
                    (hd_ptx_name){HD_NAMES_FRAME_SLOT, HD_LOCAL, offset, (uint32_t)param.bytes});
      continue;
    }
    register_slot slot = {.offset = offset};
    HD_TRY(hd_ptx_declare(d, hd_ptx_slice(head, first, i + 1)));
    HD_TRY(hd_ptx_read_result(d, hd_ptx_slice(head, i, i + 1), &slot.value));
    if (is_result) HD_PUSH(d->scratch, *results, slot);
    if (!is_result)
      hd_ptx_move_slot(d, HD_PTX_LD, hd_ptx_register_value(d, HD_ALWAYS), slot.value, offset);
  }
  return HEDDLE_OK;
}

static void add_return(hd_ptx_decoder *d, const register_slots *results, hd_ptx_value guard) {
  for (uint32_t i = 0; i < results->count; i++)
    hd_ptx_move_slot(d, HD_PTX_ST, guard, results->items[i].value, results->items[i].offset);
  hd_ptx_instruction end =
      hd_ptx_blank(d, d->function ? HD_PTX_RET : HD_PTX_EXIT, (hd_ptx_type){0});
  end.guard = guard;
  HD_PUSH(d->arena, d->kernel->code, end);
}

// name: .branchtargets first, second;
static void declare_targets(hd_ptx_decoder *d, const hd_ptx_statement *s) {
  hd_ids list = {0};
  for (uint32_t i = 1; i < s->tokens.count; i += 2) {
    HD_PUSH(
        d->scratch, d->jumps,
        (hd_ptx_jump){d->scope, &s->tokens.items[i], d->kernel->target_lists.count, list.count});
    HD_PUSH(d->arena, list, 0);
  }
  if (d->names.count && HD_LAST(d->names).kind == HD_NAMES_LABEL)
    HD_LAST(d->names) =
        (hd_ptx_name){.kind = HD_NAMES_TARGETS, .number = d->kernel->target_lists.count};
  HD_PUSH(d->arena, d->kernel->target_lists, list);
}

static hd_status decode_guarded(hd_ptx_decoder *d, const hd_ptx_statement *s,
                                const register_slots *results) {
  hd_ptx_value guard = hd_ptx_register_value(d, HD_ALWAYS);
  if (s->opcode >= s->tokens.count) return HD_REFUSE(d, "it has a guard with no instruction");
  d->token = &s->tokens.items[s->opcode];
  if (s->opcode)
    HD_TRY(hd_ptx_read_result(d, hd_ptx_slice(s->tokens, s->opcode - 1, s->opcode), &guard));
  if (guard.bits != 1) return HD_REFUSE(d, "it has a guard that is no predicate");
  guard.is_negated = s->opcode == 3;
  if (hd_ptx_is(s, "call")) return hd_ptx_decode_call(d, s, guard);
  if (!hd_ptx_is(s, "ret")) return hd_ptx_decode_instruction(d, s, guard);
  add_return(d, results, guard);
  return HEDDLE_OK;
}

static hd_status decode_statement(hd_ptx_decoder *d, const hd_ptx_statement *s,
                                  const register_slots *results) {
  static const char *const IGNORED[] = {".pragma", ".callprototype", ".calltargets", NULL};
  const char *first = (d->token = s->tokens.items)->text;
  switch (s->kind) {
    case HD_PTX_OPEN: return open_scope(d);
    case HD_PTX_CLOSE:
      d->frame_bytes = d->scope->frame_bytes;
      d->scope = d->scope->outer;
      return HEDDLE_OK;
    case HD_PTX_LABEL:
      hd_ptx_define(d, first,
                    (hd_ptx_name){.kind = HD_NAMES_LABEL, .number = d->kernel->code.count});
      return HEDDLE_OK;
    case HD_PTX_DECLARATION:
      if (!hd_equal(first, ".branchtargets"))
        return hd_find_word(IGNORED, first) == HD_NONE ? hd_ptx_declare(d, s->tokens) : HEDDLE_OK;
      declare_targets(d, s);
      return HEDDLE_OK;
    default: return decode_guarded(d, s, results);
  }
}

static hd_status resolve_jumps(hd_ptx_decoder *d) {
  for (const hd_ptx_jump *jump = d->jumps.items; jump < d->jumps.items + d->jumps.count; jump++) {
    const hd_ptx_name *name = hd_ptx_look_up(d, jump->scope, jump->name->text);
    hd_ptx_instruction *from = jump->list == HD_NONE ? &d->kernel->code.items[jump->index] : NULL;
    d->token = jump->name;
    if (!name || name->kind != (from && from->op == HD_PTX_BRX ? HD_NAMES_TARGETS : HD_NAMES_LABEL))
      return HD_REFUSE(d, "it jumps to '%s', which is no label", jump->name->text);
    *(from ? &from->target : &d->kernel->target_lists.items[jump->list].items[jump->index]) =
        (uint32_t)name->number;
  }
  d->jumps.count = 0;
  return HEDDLE_OK;
}

static hd_status decode_function(hd_ptx_decoder *d) {
  hd_ptx_kernel *kernel = d->kernel;
  const hd_ptx_item *item = kernel->functions.items[d->function].item;
  uint32_t first = kernel->code.count, first_register = kernel->registers.count;
  register_slots results = {0};
  d->scope = NULL;
  d->frame_bytes = 0;
  d->token = item->head.items;
  HD_TRY(open_scope(d));
  HD_TRY(d->function ? declare_function_params(d, item, &results) : declare_kernel_params(d, item));
  for (uint32_t i = 0; i < item->body.count; i++)
    HD_TRY(decode_statement(d, &item->body.items[i], &results));
  add_return(d, &results, hd_ptx_register_value(d, HD_ALWAYS));
  hd_ptx_function *function = &kernel->functions.items[d->function];
  *function = (hd_ptx_function){item,
                                first,
                                kernel->code.count,
                                first_register,
                                kernel->registers.count,
                                function->frame_bytes,
                                false};
  return resolve_jumps(d);
}

// Dynamic shared memory is aligned as the strictest of its declarations asks.
static void place_dynamic_shared(hd_ptx_decoder *d) {
  const hd_ptx_module *module = d->kernel->module;
  uint32_t alignment = 16;
  for (uint32_t i = 0; i < module->globals.count; i++)
    if (module->globals.items[i].space == HD_SHARED && module->globals.items[i].is_extern)
      alignment =
          HD_MAX(alignment, HD_MIN(module->globals.items[i].alignment, HD_RESERVED_SHARED_BYTES));
  d->kernel->dynamic_shared =
      d->dynamic_uses.count ? (uint32_t)hd_round_up(d->shared_bytes, alignment) : d->shared_bytes;
  for (uint32_t i = 0; i < d->dynamic_uses.count; i++)
    d->kernel->code.items[d->dynamic_uses.items[i]].sources[0].value = d->kernel->dynamic_shared;
}

static hd_status decode(hd_ptx_decoder *d, const hd_ptx_item *entry) {
  static const uint8_t BITS[] = {[HD_ALWAYS] = 1, [HD_CARRY] = 1, [HD_FRAME] = 64, [HD_SINK] = 64};
  if (d->kernel->module->ptx->address_bits != 64)
    return HD_REFUSE(d, "its addresses do not have 64 bits");
  for (uint32_t i = 0; i < HD_FIRST_REGISTER; i++) hd_ptx_new_register(d, "", BITS[i]);
  for (d->function = hd_ptx_need_function(d, entry); d->function < d->kernel->functions.count;
       d->function++)
    HD_TRY(decode_function(d));
  place_dynamic_shared(d);
  hd_ptx_lay_out(d->kernel, d->scratch);
  return HEDDLE_OK;
}

hd_status hd_ptx_decode(const hd_ptx_module *module, const hd_ptx_item *entry, hd_arena *arena,
                        hd_ptx_kernel *out, const hd_ptx_token **where, hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  *out = (hd_ptx_kernel){.module = module, .frame_alignment = HD_SLOT_BYTES};
  hd_ptx_decoder d = {.kernel = out,
                      .function_ids = hd_new_ids(scratch, module->ptx->items.count),
                      .shared_addresses = hd_new_ids(scratch, module->globals.count),
                      .shared_bytes = HD_RESERVED_SHARED_BYTES,
                      .token = entry->head.items,
                      .arena = arena,
                      .scratch = scratch,
                      .err = err};
  hd_status status = decode(&d, entry);
  *where = d.token;
  hd_arena_clear(scratch);
  return status;
}
