// One page that needs nothing else: the files of page/, and the data that they draw.
#include <string.h>

#include "engine/render/json_values.h"
#include "engine/render/layout.h"
#include "engine/render/page/page.h"
#include "engine/render/render.h"
#include "engine/render/words.h"

// With no `<`, text cannot end the element that it is in.
static void write_escaped(hd_text *text, const char *string, bool is_json) {
  while (*string) {
    size_t length = strcspn(string, is_json ? "<" : "<&");
    hd_text_append(text, string, length);
    string += length;
    if (*string) hd_text_printf(text, is_json ? "\\u%04x" : "&#%d;", *string++);
  }
}

// Writes the template up to its next slot, and returns what follows that.
static const char *write_up_to(hd_text *text, const char *template, const char *slot) {
  const char *found = strstr(template, slot);
  hd_text_append(text, template, (size_t)(found - template));
  return found + strlen(slot);
}

const char *hd_render_html(const hd_summary *summary, const hd_measured *measured,
                           hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  const char *rest = write_up_to(&text, hd_page_html, "{{title}}");
  write_escaped(&text, hd_printable(hd_plan_title(summary->plan), arena), false);
  rest = write_up_to(&text, rest, "{{css}}");
  hd_text_printf(&text, "%s", hd_page_css);
  rest = write_up_to(&text, rest, "{{data}}");
  write_escaped(&text, hd_page_data(summary, measured, arena), true);
  rest = write_up_to(&text, rest, "{{js}}");
  hd_text_printf(&text, "%s%s", hd_page_js, rest);
  return text.chars;
}
