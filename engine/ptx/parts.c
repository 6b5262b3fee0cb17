#include "engine/ptx/parts.h"

static const char PARAMS[] = ".param .u32 heddle_part_first, .param .u32 heddle_part_count";

static void write_token(const hd_ptx_token *token, hd_text *text) {
  hd_text_printf(text, "%s%s", token->follows_blank ? " " : "", token->text);
}

// A list of no parameters may be left out.
static void write_head(const hd_ptx_item *entry, const char *symbol, hd_text *text) {
  const hd_ptx_token *token = entry->head.items, *end = token + entry->head.count;
  for (; !hd_equal(token->text, entry->name); token++) write_token(token, text);
  hd_text_printf(text, " %s(", symbol);
  if (++token < end && hd_equal(token->text, "(")) {
    const hd_ptx_token *first = ++token;
    for (; token < end && !hd_equal(token->text, ")"); token++) write_token(token, text);
    if (token++ > first) hd_text_printf(text, ", ");
  }
  hd_text_printf(text, "%s)", PARAMS);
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

void hd_ptx_write_part(const hd_ptx_item *entry, const char *symbol, uint32_t axis, bool has_lines,
                       hd_text *text) {
  const char *along = (const char *[]){".x", ".y", ".z"}[axis];
  hd_text_printf(text, "\n");
  write_head(entry, symbol, text);
  hd_text_printf(text,
                 "\n{\n .reg .b32 %%heddle_first, %%heddle_own, %%heddle_ctaid, %%heddle_nctaid;\n"
                 " ld.param.u32 %%heddle_first, [heddle_part_first];\n"
                 " ld.param.u32 %%heddle_nctaid, [heddle_part_count];\n"
                 " mov.u32 %%heddle_own, %%ctaid%s;\n"
                 " add.s32 %%heddle_ctaid, %%heddle_own, %%heddle_first;\n",
                 along);
  for (const hd_ptx_statement *s = entry->body.items; s < entry->body.items + entry->body.count;
       s++) {
    if (has_lines && s->kind == HD_PTX_INSTRUCTION)
      hd_text_printf(text, ".loc %u %u 0\n", s->tokens.items->file, s->tokens.items->line);
    write_statement(s, along, text);
  }
  hd_text_printf(text, "}\n");
}
