// A YAML document as a tree of text, with aliases and merges resolved and `x-` keys dropped.
#ifndef HD_LOAD_YAML_H
#define HD_LOAD_YAML_H

#include "engine/base/file.h"

enum { HD_YAML_MAX_HEIGHT = 128 };

typedef enum { HD_YAML_TEXT, HD_YAML_LIST, HD_YAML_MAPPING } hd_yaml_kind;
typedef enum { HD_YAML_PLAIN, HD_YAML_QUOTED, HD_YAML_LITERAL, HD_YAML_FOLDED } hd_yaml_style;

// The size of a tree with its aliases written out.
typedef struct {
  uint32_t values, text_bytes;
} hd_yaml_weight;

typedef struct hd_yaml hd_yaml;
typedef HD_VEC(const hd_yaml *) hd_yamls;

struct hd_yaml {
  hd_yaml_kind kind;
  hd_yaml_style style;
  hd_pos pos;
  const char *text;
  const char *anchor;                   // Or NULL.
  const char *spelling, *spelling_end;  // In the source, with any quotes. It starts at `pos`.
  hd_yamls items;                       // A list's items, or a mapping's values.
  hd_yamls keys;                        // A mapping's keys: text, and all different.
  hd_yaml_weight weight;
  uint32_t height;  // The levels below it, with its aliases written out.
};

// `source` is as hd_text_file_read gives it, and must outlive the tree.
hd_status hd_yaml_parse(hd_bytes source, hd_arena *arena, const hd_yaml **out, hd_error *err);

// Text that is in no file.
hd_yaml hd_yaml_of_text(const char *text);

#endif
