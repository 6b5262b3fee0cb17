#include "engine/render/yaml_writer.h"

// The emitter takes what the event owns, even if it fails.
static void emit(hd_yaml_writer *w, yaml_event_t event) {
  if (!yaml_emitter_emit(&w->emitter, &event)) hd_arena_exhausted(w->text.arena);
}

static bool make_scalar(yaml_event_t *event, const char *text, yaml_scalar_style_t style) {
  return yaml_scalar_event_initialize(event, NULL, NULL, (yaml_char_t *)text, -1, true, true,
                                      style);
}

static void emit_scalar(hd_yaml_writer *w, const char *text, yaml_scalar_style_t style) {
  hd_arena *arena = w->text.arena;
  yaml_event_t event;
  if (!make_scalar(&event, text, style) && !make_scalar(&event, hd_to_ascii(arena, text), style))
    hd_arena_exhausted(arena);
  emit(w, event);
}

static void emit_key(hd_yaml_writer *w, const char *key) {
  if (key) emit_scalar(w, key, YAML_PLAIN_SCALAR_STYLE);
}

static int append(void *text, unsigned char *bytes, size_t size) {
  hd_text_append(text, (const char *)bytes, size);
  return true;
}

static void release(void *emitter) { yaml_emitter_delete(emitter); }

hd_yaml_writer *hd_yaml_start(hd_arena *arena) {
  hd_yaml_writer *w = HD_NEW(arena, hd_yaml_writer);
  w->text = hd_text_new(arena);
  if (!yaml_emitter_initialize(&w->emitter)) hd_arena_exhausted(arena);
  hd_arena_defer(arena, release, &w->emitter);
  yaml_emitter_set_output(&w->emitter, append, &w->text);
  yaml_emitter_set_unicode(&w->emitter, true);
  yaml_emitter_set_width(&w->emitter, -1);
  emit(w, (yaml_event_t){.type = YAML_STREAM_START_EVENT});
  emit(w, (yaml_event_t){.type = YAML_DOCUMENT_START_EVENT, .data.document_start.implicit = true});
  hd_yaml_open_mapping(w, YAML_BLOCK_MAPPING_STYLE);
  return w;
}

const char *hd_yaml_finish(hd_yaml_writer *w) {
  hd_yaml_close_mapping(w);
  emit(w, (yaml_event_t){.type = YAML_DOCUMENT_END_EVENT, .data.document_end.implicit = true});
  emit(w, (yaml_event_t){.type = YAML_STREAM_END_EVENT});
  return w->text.chars;
}

void hd_yaml_plain(hd_yaml_writer *w, const char *key, const char *format, ...) {
  va_list args;
  va_start(args, format);
  const char *text = hd_format_list(w->text.arena, format, args);
  va_end(args);
  emit_key(w, key);
  emit_scalar(w, text, YAML_PLAIN_SCALAR_STYLE);
}

void hd_yaml_quoted(hd_yaml_writer *w, const char *key, const char *text) {
  emit_key(w, key);
  emit_scalar(w, text, YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

void hd_yaml_open_list(hd_yaml_writer *w, const char *key, yaml_sequence_style_t style) {
  emit_key(w, key);
  emit(w, (yaml_event_t){.type = YAML_SEQUENCE_START_EVENT, .data.sequence_start.style = style});
}

void hd_yaml_close_list(hd_yaml_writer *w) {
  emit(w, (yaml_event_t){.type = YAML_SEQUENCE_END_EVENT});
}

void hd_yaml_open_mapping(hd_yaml_writer *w, yaml_mapping_style_t style) {
  emit(w, (yaml_event_t){.type = YAML_MAPPING_START_EVENT, .data.mapping_start.style = style});
}

void hd_yaml_close_mapping(hd_yaml_writer *w) {
  emit(w, (yaml_event_t){.type = YAML_MAPPING_END_EVENT});
}
