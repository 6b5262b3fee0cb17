#include "engine/ptx/entry_copies.h"

#include "engine/ptx/analyses.h"

static void write_token(const hd_ptx_token *token, hd_text *text) {
  hd_text_printf(text, "%s%s", token->follows_blank ? " " : "", token->text);
}

// A list of no parameters may be left out.
static void write_head(const hd_ptx_item *entry, const char *symbol, const char *params,
                       hd_text *text) {
  const hd_ptx_token *token = entry->head.items, *end = token + entry->head.count;
  for (; !hd_equal(token->text, entry->name); token++) write_token(token, text);
  hd_text_printf(text, " %s(", symbol);
  if (++token < end && hd_equal(token->text, "(")) {
    const hd_ptx_token *first = ++token;
    for (; token < end && !hd_equal(token->text, ")"); token++) write_token(token, text);
    if (token++ > first) hd_text_printf(text, ", ");
  }
  hd_text_printf(text, "%s)", params);
  for (; token < end; token++) write_token(token, text);
}

static void write_statement(const hd_ptx_statement *s, const char *axis, hd_text *text) {
  for (uint32_t i = 0; i < s->tokens.count; i++) {
    const char *name = s->tokens.items[i].text;
    if ((hd_equal(name, "%ctaid") || hd_equal(name, "%nctaid")) &&
        hd_equal(hd_ptx_text(s->tokens, i + 1), axis)) {
      hd_text_printf(text, " %%heddle_%s", name + 1);
      i++;
    } else {
      write_token(&s->tokens.items[i], text);
    }
  }
  hd_text_printf(text, "%s", hd_ptx_ending(s));
}

static void write_line_number(const hd_ptx_statement *s, hd_text *text) {
  if (s->kind == HD_PTX_INSTRUCTION)
    hd_text_printf(text, ".loc %u %u 0\n", s->tokens.items->file, s->tokens.items->line);
}

void hd_ptx_write_part(const hd_ptx_item *entry, const char *symbol, uint32_t axis, bool has_lines,
                       hd_text *text) {
  const char *along = (const char *[]){".x", ".y", ".z"}[axis];
  hd_text_printf(text, "\n");
  write_head(entry, symbol, ".param .u32 heddle_part_first, .param .u32 heddle_part_count", text);
  hd_text_printf(text,
                 "\n{\n .reg .b32 %%heddle_first, %%heddle_own, %%heddle_ctaid, %%heddle_nctaid;\n"
                 " ld.param.u32 %%heddle_first, [heddle_part_first];\n"
                 " ld.param.u32 %%heddle_nctaid, [heddle_part_count];\n"
                 " mov.u32 %%heddle_own, %%ctaid%s;\n"
                 " add.s32 %%heddle_ctaid, %%heddle_own, %%heddle_first;\n",
                 along);
  for (const hd_ptx_statement *s = entry->body.items; s < entry->body.items + entry->body.count;
       s++) {
    if (has_lines) write_line_number(s, text);
    write_statement(s, along, text);
  }
  hd_text_printf(text, "}\n");
}

// ---- Indirect kernels

// The number of the one that the token names, if its value is in memory; else HD_NONE.
static uint32_t find_indirect(const hd_ptx_variables *params, uint64_t args, const char *name) {
  HD_FOR_BITS (i, args)
    if (hd_equal(params->items[i].name, name)) return (uint32_t)i;
  return HD_NONE;
}

static bool reads_grid(const hd_ptx_item *function) {
  for (uint32_t i = 0; i < function->body.count; i++)
    if (hd_ptx_has(function->body.items[i].tokens, "%nctaid")) return true;
  return false;
}

const char *hd_ptx_obstacle_to_indirection(const hd_ptx *ptx, const hd_ptx_item *entry,
                                           const hd_indirection *how, hd_arena *scratch) {
  hd_ptx_variables params = hd_ptx_params(entry, scratch);
  for (const hd_ptx_statement *s = entry->body.items; s < entry->body.items + entry->body.count;
       s++)
    for (uint32_t i = 0; i < s->tokens.count; i++)
      if (!hd_ptx_loads_param(s) &&
          find_indirect(&params, how->args, s->tokens.items[i].text) != HD_NONE)
        return "it takes the address of that argument";
  hd_ids needs = hd_ptx_needs(ptx, entry, scratch);
  for (uint32_t i = 0; how->has_grid && i < needs.count; i++)
    if (&ptx->items.items[needs.items[i]] != entry && reads_grid(&ptx->items.items[needs.items[i]]))
      return "a function that is not inlined reads gridDim";
  return NULL;
}

static void write_indirect_statement(const hd_ptx_statement *s, const hd_ptx_variables *params,
                                     const hd_indirection *how, hd_text *text) {
  uint32_t arg = HD_NONE;
  for (uint32_t i = 0; i < s->tokens.count && arg == HD_NONE; i++)
    arg = find_indirect(params, how->args, s->tokens.items[i].text);
  for (uint32_t i = 0; i < s->tokens.count; i++) {
    const char *name = s->tokens.items[i].text;
    if (how->has_grid && hd_equal(name, "%nctaid"))
      hd_text_printf(text, " %%heddle_grid_%s", hd_ptx_text(s->tokens, ++i) + 1);
    else if (arg != HD_NONE && hd_starts_with(name, ".param"))
      hd_text_printf(text, ".global");
    else if (arg != HD_NONE && hd_equal(name, params->items[arg].name))
      hd_text_printf(text, "%%heddle_at_%u", arg);
    else
      write_token(&s->tokens.items[i], text);
  }
  hd_text_printf(text, "%s", hd_ptx_ending(s));
}

void hd_ptx_write_indirect(const hd_ptx_item *entry, const char *symbol, const hd_indirection *how,
                           bool has_lines, hd_text *text) {
  hd_text added = hd_text_new(text->arena), opening = hd_text_new(text->arena);
  HD_FOR_BITS (bit, how->args) {
    uint32_t i = (uint32_t)bit;
    hd_text_printf(&added, ", .param .u64 heddle_value_%u", i);
    hd_text_printf(&opening,
                   " .reg .b64 %%heddle_to_%u, %%heddle_at_%u;\n ld.param.u64 %%heddle_to_%u, "
                   "[heddle_value_%u];\n"
                   " cvta.to.global.u64 %%heddle_at_%u, %%heddle_to_%u;\n",
                   i, i, i, i, i, i);
  }
  for (const char *k = how->has_grid ? "xyz" : ""; *k; k++) {
    hd_text_printf(&added, ", .param .u32 heddle_size_%c", *k);
    hd_text_printf(
        &opening,
        " .reg .b32 %%heddle_grid_%c, %%heddle_block_%c;\n .reg .pred %%heddle_idle_%c;\n", *k, *k,
        *k);
    hd_text_printf(&opening,
                   " ld.param.u32 %%heddle_grid_%c, [heddle_size_%c];\n mov.u32 %%heddle_block_%c, "
                   "%%ctaid.%c;\n",
                   *k, *k, *k, *k);
    hd_text_printf(&opening,
                   " setp.ge.u32 %%heddle_idle_%c, %%heddle_block_%c, %%heddle_grid_%c;\n "
                   "@%%heddle_idle_%c bra $heddle_end;\n",
                   *k, *k, *k, *k);
  }
  hd_text_printf(text, "\n");
  write_head(entry, symbol, added.chars + 2, text);
  hd_text_printf(text, "\n{\n%s", opening.chars);
  hd_ptx_variables params = hd_ptx_params(entry, text->arena);
  for (const hd_ptx_statement *s = entry->body.items; s < entry->body.items + entry->body.count;
       s++) {
    if (has_lines) write_line_number(s, text);
    write_indirect_statement(s, &params, how, text);
  }
  hd_text_printf(text, "%s}\n", how->has_grid ? "$heddle_end:\n ret;\n" : "");
}
