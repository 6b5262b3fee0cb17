// Copies token by token, and changes only these: names of the module's items, reads of parameters
// and of the grid, non-coherent loads, and the returns of a chain's link. O(length).
#include "engine/codegen/wrapper_body.h"

#include <string.h>

#include "engine/ptx/analyses.h"

typedef struct {
  const hd_body *body;
  const hd_wrapper_form *form;  // NULL outside the entry.
  hd_table params;              // To their offsets in the row.
  hd_wrapper_module *module;
  hd_text *text;
} copier;

static void put(const copier *c, const char *text) { hd_text_append(c->text, text, strlen(text)); }

static bool is_system_call(const hd_ptx_item *item) {
  return item->kind == HD_PTX_FUNCTION && !item->has_body;
}

static bool is_remapped(const hd_wrapper_form *form, const char *name, const char *axis) {
  if (*axis != '.') return false;
  if (hd_equal(name, "%ntid")) return form->has_mixed_blocks && hd_equal(axis, ".x");
  return form->layout != HD_GRID_OWN && (hd_equal(name, "%ctaid") || hd_equal(name, "%nctaid"));
}

// Two modules may use one name, so each name gets its module's number.
static void put_operands(const copier *c, hd_ptx_tokens tokens, uint32_t first) {
  for (uint32_t i = first; i < tokens.count; i++) {
    const char *text = tokens.items[i].text, *axis = hd_ptx_text(tokens, i + 1);
    const hd_ptx_item *item = hd_ptx_find(c->body->ptx, text);
    uint32_t offset = hd_table_get_name(&c->params, text);
    if (tokens.items[i].follows_blank) put(c, " ");
    if (offset != HD_NONE) {
      hd_text_printf(c->text, "$hd_row+%u", offset);
    } else if (c->form && is_remapped(c->form, text, axis)) {
      hd_text_printf(c->text, "$hd_%s_%s", text + 1, axis + 1);
      i++;
    } else if (item && !is_system_call(item)) {
      hd_text_printf(c->text, "%s$hd%u", text, c->body->module);
    } else {
      put(c, text);
    }
  }
}

static bool reads_argument(const copier *c, const hd_ptx_statement *s) {
  for (uint32_t i = s->operands; i < s->tokens.count; i++)
    if (hd_table_get_name(&c->params, s->tokens.items[i].text) != HD_NONE) return true;
  return false;
}

// A non-coherent load may be moved above a wait or a barrier, and be served from a stale cache.
static bool needs_coherence(const copier *c) {
  return !c->form || c->form->overlaps || c->form->has_chains;
}

// Whether a `ret` becomes a jump to the chain's next link. In a body that may not be chained a
// thread must really exit, or the body's own barriers would wait for it.
static bool is_link(const copier *c) {
  return c->form && c->form->has_chains && c->body->may_chain;
}

static void put_instruction(const copier *c, const hd_ptx_statement *s) {
  const char *opcode = hd_ptx_opcode(s);
  put_operands(c, (hd_ptx_tokens){s->tokens.items, s->opcode}, 0);
  if (is_link(c) && (hd_equal(opcode, "ret") || hd_equal(opcode, "exit"))) {
    put(c, " bra $hd_done");
    return;
  }
  hd_text_printf(c->text, " %s", opcode);
  for (uint32_t i = s->opcode + 1; i < s->operands; i++) {
    const char *modifier = s->tokens.items[i].text;
    if (hd_starts_with(modifier, ".param") && reads_argument(c, s))
      put(c, ".global.nc");
    else if (!hd_equal(modifier, ".nc") || !needs_coherence(c))
      put(c, modifier);
  }
  put_operands(c, s->tokens, s->operands);
}

static void put_line(const copier *c, const hd_ptx_token *token) {
  const char *file = hd_ptx_file(c->body->ptx, token);
  uint32_t none = 0,
           *number =
               file ? hd_table_name_slot(&c->module->file_numbers, file, c->text->arena) : &none;
  if (*number == HD_NONE)
    hd_text_printf(c->text, ".file %u \"%s\"\n", *number = c->module->file_numbers.count, file);
  hd_text_printf(c->text, ".loc %u %u 0\n", *number, token->line);
}

static void put_statement(const copier *c, const hd_ptx_statement *s) {
  if (c->module->has_lines && s->kind == HD_PTX_INSTRUCTION) put_line(c, s->tokens.items);
  if (s->kind == HD_PTX_INSTRUCTION)
    put_instruction(c, s);
  else
    put_operands(c, s->tokens, 0);
  put(c, s->kind == HD_PTX_LABEL ? ":\n" : s->kind <= HD_PTX_CLOSE ? "\n" : ";\n");
}

// A pragma is about the statement after it, so nothing may come between them.
static bool may_precede_wait(const hd_ptx_statement *s) {
  if (s->kind == HD_PTX_INSTRUCTION) return hd_ptx_is_private(s);
  return s->kind != HD_PTX_LABEL && !hd_ptx_has(s->tokens, ".pragma");
}

void hd_write_wait(const hd_wrapper_form *form, hd_text *text) {
  if (form->overlaps) hd_text_printf(text, " griddepcontrol.wait;\n");
  if (form->hands_over_late) hd_text_printf(text, " griddepcontrol.launch_dependents;\n");
}

void hd_copy_body(const hd_body *body, const hd_wrapper_form *form, hd_wrapper_module *module,
                  hd_arena *scratch) {
  copier c = {.body = body, .form = form, .module = module, .text = &module->text};
  hd_ptx_variables params = hd_ptx_params(body->entry, scratch);
  hd_ids offsets = hd_row_offsets(body, scratch);
  for (uint32_t i = 0; i < params.count; i++)
    *hd_table_name_slot(&c.params, params.items[i].name, scratch) = offsets.items[i];
  const hd_ptx_statement *s = body->entry->body.items, *end = s + body->entry->body.count;
  put(&c, "{\n");
  // Fetching arguments and working out addresses can overlap the previous launch, so the wait for
  // that comes after them. A chain has waited already, before its first link.
  for (; s < end && may_precede_wait(s); s++) put_statement(&c, s);
  if (!form->has_chains) hd_write_wait(form, c.text);
  for (; s < end; s++) put_statement(&c, s);
  put(&c, is_link(&c) ? "}\n bra $hd_done;\n" : "}\n ret;\n");
}

static bool is_new(const hd_body *body, const hd_ptx_item *item, hd_wrapper_module *module,
                   hd_arena *scratch) {
  const char *key =
      is_system_call(item) ? item->name : hd_format(scratch, "%s %u", item->name, body->module);
  uint32_t *seen = hd_table_name_slot(&module->copied, key, module->text.arena);
  bool was_absent = *seen == HD_NONE;
  *seen = 0;
  return was_absent;
}

// Every function is declared before any is defined, so their order does not matter.
void hd_copy_needs(const hd_body *body, hd_wrapper_module *module, hd_arena *scratch) {
  copier c = {.body = body, .module = module, .text = &module->text};
  hd_ids needs = hd_ptx_needs(body->ptx, body->entry, scratch);
  hd_sort_ids(&needs);
  HD_VEC(const hd_ptx_item *) functions = {0};
  for (uint32_t i = 0; i < needs.count; i++) {
    const hd_ptx_item *item = &body->ptx->items.items[needs.items[i]];
    if (!is_new(body, item, module, scratch)) continue;
    put_operands(&c, item->head, 0);
    put(&c, ";\n");
    if (item->has_body) HD_PUSH(scratch, functions, item);
  }
  for (uint32_t i = 0; i < functions.count; i++) {
    const hd_ptx_item *function = functions.items[i];
    put_operands(&c, function->head, 0);
    put(&c, "\n{\n");
    for (uint32_t s = 0; s < function->body.count; s++) put_statement(&c, &function->body.items[s]);
    put(&c, "}\n");
  }
}

hd_ids hd_row_offsets(const hd_body *body, hd_arena *arena) {
  hd_ptx_variables params = hd_ptx_params(body->entry, arena);
  hd_ids offsets = {0};
  uint32_t end = sizeof(hd_row_header);
  for (uint32_t i = 0; i < params.count; i++) {
    HD_PUSH(arena, offsets, (uint32_t)hd_round_up(end, params.items[i].alignment));
    end = HD_LAST(offsets) + (uint32_t)params.items[i].bytes;
  }
  HD_PUSH(arena, offsets, (uint32_t)hd_round_up(end, 16));
  return offsets;
}
