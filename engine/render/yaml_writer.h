// Writes a YAML mapping with libyaml's emitter. Running out of memory leaves through the arena.
#ifndef HD_RENDER_YAML_WRITER_H
#define HD_RENDER_YAML_WRITER_H

#include <yaml.h>

#include "engine/base/text.h"

typedef struct {
  yaml_emitter_t emitter;
  hd_text text;
} hd_yaml_writer;

hd_yaml_writer *hd_yaml_start(hd_arena *arena);
const char *hd_yaml_finish(hd_yaml_writer *w);

// Each of these adds a value to the open mapping, under `key`; or to the open list, for a NULL key.
void hd_yaml_plain(hd_yaml_writer *w, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// For text that no reader may take for a number, a boolean or null. A name from the builder need
// not be UTF-8, and then has a '?' for each byte that is not ASCII.
void hd_yaml_quoted(hd_yaml_writer *w, const char *key, const char *text);
void hd_yaml_open_list(hd_yaml_writer *w, const char *key, yaml_sequence_style_t style);
void hd_yaml_close_list(hd_yaml_writer *w);
// An item of the open list.
void hd_yaml_open_mapping(hd_yaml_writer *w, yaml_mapping_style_t style);
void hd_yaml_close_mapping(hd_yaml_writer *w);

#endif
