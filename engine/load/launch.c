// A `kernel` node: which kernel, its arguments and its size.
#include "engine/load/graph_reader.h"

static hd_status find_kernel(hd_graph_reader *r, const hd_yaml *name, uint32_t *out) {
  HD_TRY(hd_expect(name, HD_YAML_TEXT, "'kernel'", r->err));
  *out = hd_table_get_name(&r->kernel_ids, name->text);
  if (*out != HD_NONE) return HEDDLE_OK;
  hd_nearest nearest = {.typo = name->text};
  for (uint32_t k = 0; k < r->graph->kernels.count; k++)
    hd_nearest_offer(&nearest, r->graph->kernels.items[k].name);
  return HD_INVALID(r->err, name->pos, "unknown kernel '%s'%s", name->text,
                    hd_nearest_hint(&nearest));
}

static hd_status read_dimensions(hd_graph_reader *r, const hd_yaml *given, const char *what,
                                 uint32_t allowed, hd_exprs *out) {
  hd_yamls items = hd_one_or_many(given, r->scratch);
  for (uint32_t i = 0; i < items.count; i++) {
    HD_PUSH(r->arena, *out, NULL);
    HD_TRY(hd_parse_expr(&r->parser, items.items[i], what, allowed, &HD_LAST(*out)));
  }
  if (!given || (out->count >= 1 && out->count <= 3)) return HEDDLE_OK;
  return HD_INVALID(r->err, given->pos, "%s is a number, or a list of up to three", what);
}

static hd_status read_size(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(read_dimensions(r, hd_field(mapping, "grid"), "'grid'", HD_USES_SCALAR, &node->grid));
  HD_TRY(read_dimensions(r, hd_field(mapping, "block"), "'block'", HD_CONSTANT, &node->block));
  HD_TRY(
      read_dimensions(r, hd_field(mapping, "cluster"), "'cluster'", HD_CONSTANT, &node->cluster));
  HD_TRY(hd_parse_field(&r->parser, mapping, "cooperative", HD_CONSTANT, &node->cooperative));
  HD_TRY(hd_parse_field(&r->parser, mapping, "threads", HD_USES_SCALAR, &node->threads));
  HD_TRY(hd_parse_field(&r->parser, mapping, "shared", HD_CONSTANT, &node->shared));
  if (node->threads && node->grid.count)
    return HD_INVALID(r->err, node->threads->pos, "give 'threads' or 'grid', not both");
  if (node->threads && node->block.count > 1)
    return HD_INVALID(r->err, node->block.items[1]->pos,
                      "with 'threads', 'block' is one number; use 'grid' for more axes");
  bool is_external = r->graph->kernels.items[node->kernel].code_kind == HD_CODE_EXTERNAL;
  if (is_external && !node->grid.count && !node->block.count) return HEDDLE_OK;
  if (!node->threads && (!node->grid.count || !node->block.count))
    return HD_INVALID(r->err, node->pos, "a kernel node needs 'threads', or 'grid' and 'block'");
  return HEDDLE_OK;
}

hd_status hd_read_launch(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(find_kernel(r, hd_field(mapping, "kernel"), &node->kernel));
  HD_TRY(hd_read_given(r, mapping, node));
  return read_size(r, mapping, node);
}
