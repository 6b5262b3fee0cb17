// `include`: the files that a graph takes sub-graphs, kernels and structs from. Each is read once,
// however many others name it.
#include "engine/base/path.h"
#include "engine/base/text_file.h"
#include "engine/load/graph_reader.h"
#include "engine/load/syntax_hints.h"

enum { MOST_FILES = 256 };

typedef struct {
  hd_path_end end;
  const hd_yaml *top;
  bool is_open;  // Its own includes are being read.
} file;

typedef struct {
  hd_graph_reader *r;
  HD_VEC(file) files;  // By hd_pos.file.
} includer;

// Aliases share their nodes.
static void mark_file(const hd_yaml *node, uint32_t id) {
  if (node->pos.file) return;
  ((hd_yaml *)node)->pos.file = id;
  for (uint32_t i = 0; i < node->items.count; i++) mark_file(node->items.items[i], id);
  for (uint32_t i = 0; i < node->keys.count; i++) mark_file(node->keys.items[i], id);
}

static hd_status parse(hd_graph_reader *r, hd_source source, const hd_yaml **top) {
  hd_sources *included = r->graph->source.included;
  HD_PUSH(r->arena, *included, source);
  hd_status status = hd_yaml_parse(source.text, r->scratch, top, r->err);
  if (status == HEDDLE_OK) status = hd_check_top(*top, r->err);
  status = hd_hint_note(status, source.text, r->err);
  if (status == HEDDLE_OK)
    mark_file(*top, included->count);
  else
    r->err->pos.file = included->count;
  return status;
}

static hd_status read_includes(includer *in, uint32_t id);

static hd_status include(includer *in, const hd_yaml *name) {
  hd_graph_reader *r = in->r;
  HD_TRY(hd_expect(name, HD_YAML_TEXT, "a path in 'include'", r->err));
  const char *folder = hd_path_folder(hd_source_at(&r->graph->source, name->pos)->path, r->scratch);
  hd_source source = {.path = hd_path_join(folder, name->text, r->arena)};
  file *made = HD_NEW(r->scratch, file);
  hd_path_follow(source.path, &made->end);
  for (const file *known = in->files.items;
       made->end.exists && known < in->files.items + in->files.count; known++) {
    if (!known->end.exists || known->end.info.st_dev != made->end.info.st_dev ||
        known->end.info.st_ino != made->end.info.st_ino)
      continue;
    return known->is_open ? HD_INVALID(r->err, name->pos, "'%s' includes itself, through this line",
                                       source.path)
                          : HEDDLE_OK;
  }
  if (in->files.count > MOST_FILES)
    return HD_INVALID(r->err, name->pos, "a graph includes at most %d files", MOST_FILES);
  HD_TRY(hd_text_file_read(source.path, name->pos, r->arena, &source.text, r->err));
  HD_TRY(parse(r, source, &made->top));
  HD_PUSH(r->scratch, in->files, *made);
  return read_includes(in, in->files.count - 1);
}

static hd_status read_includes(includer *in, uint32_t id) {
  const hd_yaml *given = hd_field(in->files.items[id].top, "include");
  hd_yamls names = hd_one_or_many(given && !hd_is_nothing(given) ? given : NULL, in->r->scratch);
  in->files.items[id].is_open = true;
  for (uint32_t i = 0; i < names.count; i++) HD_TRY(include(in, names.items[i]));
  in->files.items[id].is_open = false;
  return HEDDLE_OK;
}

static hd_status merge_section(const includer *in, const char *key, hd_yaml *merged) {
  hd_graph_reader *r = in->r;
  hd_table ids = {0};
  for (const file *f = in->files.items; f < in->files.items + in->files.count; f++) {
    const hd_yaml *section;
    HD_TRY(hd_field_as(f->top, key, HD_YAML_MAPPING, r->scratch, &section, r->err));
    for (uint32_t i = 0; i < section->keys.count; i++) {
      const hd_yaml *name = section->keys.items[i];
      uint32_t *id = hd_table_name_slot(&ids, name->text, r->scratch);
      if (*id != HD_NONE) {
        hd_pos first = merged->keys.items[*id]->pos;
        return HD_INVALID(r->err, name->pos, "'%s' is already under '%s' at %s:%u", name->text, key,
                          hd_source_at(&r->graph->source, first)->path, first.line);
      }
      *id = merged->keys.count;
      HD_PUSH(r->scratch, merged->keys, name);
      HD_PUSH(r->scratch, merged->items, section->items.items[i]);
    }
  }
  return HEDDLE_OK;
}

hd_status hd_check_top(const hd_yaml *top, hd_error *err) {
  static const char *const KNOWN[] = {
      "heddle", "name",    "description", "params",  "scalars", "inputs", "outputs", "state",
      "temps",  "kernels", "nodes",       "structs", "include", "graphs", "let",     NULL};
  HD_TRY(hd_check_version(top, "heddle", "a graph file", err));
  return hd_fields_check(top, "the graph", KNOWN, err);
}

hd_status hd_read_includes(hd_graph_reader *r, const hd_yaml *top, hd_shared_sections *out) {
  includer in = {.r = r};
  HD_PUSH(r->scratch, in.files, (file){.top = top});
  if (hd_field(top, "include")) hd_path_follow(r->graph->source.path, &in.files.items[0].end);
  HD_TRY(read_includes(&in, 0));
  hd_yaml empty = {.kind = HD_YAML_MAPPING};
  *out = (hd_shared_sections){empty, empty, empty};
  HD_TRY(merge_section(&in, "structs", &out->structs));
  HD_TRY(merge_section(&in, "kernels", &out->kernels));
  return merge_section(&in, "graphs", &out->graphs);
}
