#include "engine/render/json_values.h"

#include <yaml.h>

#include "engine/base/text.h"
#include "engine/base/units.h"

typedef struct {
  yaml_emitter_t emitter;
  hd_text text;
  const char *const *quoted_keys;
} writer;

// The emitter takes what the event owns, even if it fails.
static void emit(writer *w, yaml_event_t event) {
  if (!yaml_emitter_emit(&w->emitter, &event)) hd_arena_exhausted(w->text.arena);
}

static void emit_scalar(writer *w, const char *text, bool is_quoted) {
  yaml_event_t event;
  if (!yaml_scalar_event_initialize(
          &event, NULL, NULL, (yaml_char_t *)text, -1, true, true,
          is_quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE))
    hd_arena_exhausted(w->text.arena);
  emit(w, event);
}

static void emit_value(writer *w, json_t *value, int flow_depth, bool is_quoted) {
  const char *key;
  json_t *item;
  if (json_is_object(value)) {
    yaml_mapping_style_t style =
        flow_depth > 0 ? YAML_BLOCK_MAPPING_STYLE : YAML_FLOW_MAPPING_STYLE;
    emit(w, (yaml_event_t){.type = YAML_MAPPING_START_EVENT, .data.mapping_start.style = style});
    json_object_foreach(value, key, item) {
      emit_scalar(w, key, false);
      emit_value(w, item, flow_depth - 1, hd_find_word(w->quoted_keys, key) != HD_NONE);
    }
    emit(w, (yaml_event_t){.type = YAML_MAPPING_END_EVENT});
  } else if (json_is_array(value)) {
    emit(w, (yaml_event_t){.type = YAML_SEQUENCE_START_EVENT});
    for (size_t i = 0; (item = json_array_get(value, i)); i++)
      emit_value(w, item, flow_depth - 1, is_quoted);
    emit(w, (yaml_event_t){.type = YAML_SEQUENCE_END_EVENT});
  } else if (json_is_string(value)) {
    emit_scalar(w, json_string_value(value), is_quoted);
  } else {
    emit_scalar(w, hd_spell_number(json_number_value(value), w->text.arena), false);
  }
}

static int append(void *text, unsigned char *bytes, size_t size) {
  hd_text_append(text, (const char *)bytes, size);
  return true;
}

static void release(void *emitter) { yaml_emitter_delete(emitter); }

const char *hd_yaml_text(hd_json root, int flow_depth, const char *const *quoted_keys) {
  writer *w = HD_NEW(root.arena, writer);
  *w = (writer){.text = hd_text_new(root.arena), .quoted_keys = quoted_keys};
  if (!yaml_emitter_initialize(&w->emitter)) hd_arena_exhausted(root.arena);
  hd_arena_defer(root.arena, release, &w->emitter);
  yaml_emitter_set_output(&w->emitter, append, &w->text);
  yaml_emitter_set_unicode(&w->emitter, true);
  yaml_emitter_set_width(&w->emitter, -1);
  emit(w, (yaml_event_t){.type = YAML_STREAM_START_EVENT});
  emit(w, (yaml_event_t){.type = YAML_DOCUMENT_START_EVENT, .data.document_start.implicit = true});
  emit_value(w, root.value, flow_depth, false);
  emit(w, (yaml_event_t){.type = YAML_DOCUMENT_END_EVENT, .data.document_end.implicit = true});
  return w->text.chars;
}
