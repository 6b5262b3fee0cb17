// Writes a recipe as the calls that made it, one a line. Words are not escaped, so that a position
// in one is a position in the listing, and so are the lines of a kernel's code.
#include <string.h>

#include "engine/load/recipe.h"

typedef struct {
  hd_text text;
  size_t counted;  // How much of the text `pos` is past.
  hd_pos pos;
  hd_listed_call *calls;
  size_t *offsets;  // Of each word of each call.
} writer;

static hd_pos here(writer *w) {
  w->pos = hd_pos_after(w->pos, w->text.chars + w->counted, w->text.chars + w->text.length);
  w->counted = w->text.length;
  return w->pos;
}

static void write_role(writer *w, uint32_t role) {
  static const char *const ROLES[] = {"INPUT", "OUTPUT", "STATE", "TEMP"};
  if (role < HD_COUNT(ROLES))
    hd_text_printf(&w->text, "HEDDLE_%s, ", ROLES[role]);
  else
    hd_text_printf(&w->text, "%u, ", role);
}

// A declaration goes by its name, and a node by its kind and line, as in a plan.
static void write_item(writer *w, uint32_t item, uint32_t index) {
  const hd_listed_call *maker = item < index ? &w->calls[item] : NULL;
  const char *name = maker ? maker->words[0].text : NULL;
  if (!item)
    hd_text_printf(&w->text, "HEDDLE_TOP");
  else if (name && maker->verb->effect == HD_ADDS_DECLARATION && hd_is_name(name))
    hd_text_printf(&w->text, "%s", name);
  else if (maker && maker->verb->noun)
    hd_text_printf(&w->text, "%s@%u", maker->verb->noun, maker->pos.line);
  else
    hd_text_printf(&w->text, "%u", item);
}

static void write_subject(writer *w, const hd_instruction *given, uint32_t index) {
  const hd_verb *verb = given->verb;
  if (verb->effect == HD_ADDS_NOTHING) return;
  hd_text_printf(&w->text, "b, ");
  if (verb->effect == HD_ADDS_PARAM || verb->effect == HD_ADDS_DECLARATION) {
    if (!verb->section) write_role(w, given->subject);
    return;
  }
  write_item(w, given->subject, index);
  if (verb->word_count) hd_text_printf(&w->text, ", ");
}

static void write_call(writer *w, const hd_instruction *given, uint32_t index) {
  hd_listed_call *call = &w->calls[index];
  *call = (hd_listed_call){.verb = given->verb, .subject = given->subject, .pos = here(w)};
  hd_text_printf(&w->text, "%s(", given->verb->function);
  write_subject(w, given, index);
  for (uint32_t i = 0; i < given->verb->word_count; i++) {
    const char *word = given->words[i];
    hd_text_printf(&w->text, "%s%s", i ? ", " : "", word ? "\"" : "");
    call->words[i] = (hd_yaml){.style = HD_YAML_QUOTED, .pos = here(w), .text = word};
    w->offsets[(size_t)index * HD_MAX_WORDS + i] = w->text.length;
    hd_text_printf(&w->text, "%s%s", word ? word : "NULL", word ? "\"" : "");
  }
  hd_text_printf(&w->text, ")\n");
}

// Only once the text is complete, since growing moves it.
static void point_at_spellings(const writer *w, uint32_t call_count) {
  for (size_t i = 0; i < (size_t)call_count * HD_MAX_WORDS; i++) {
    hd_yaml *word = &w->calls[i / HD_MAX_WORDS].words[i % HD_MAX_WORDS];
    if (!word->text) continue;
    word->spelling = w->text.chars + w->offsets[i];
    word->spelling_end = word->spelling + strlen(word->text);
  }
}

hd_listing hd_list_recipe(hd_recipe recipe, hd_arena *arena) {
  writer w = {.text = hd_text_new(arena),
              .pos = HD_FILE_START,
              .calls = HD_NEW_ARRAY(arena, hd_listed_call, recipe.count),
              .offsets = HD_NEW_ARRAY(arena, size_t, (size_t)recipe.count * HD_MAX_WORDS)};
  for (uint32_t i = 0; i < recipe.count; i++) write_call(&w, &recipe.items[i], i);
  point_at_spellings(&w, recipe.count);
  const char *path = recipe.items[0].words[0];
  hd_source source = {path ? path : "<builder>", .text = {w.text.chars, w.text.length}};
  return (hd_listing){source, w.calls, recipe.count};
}
