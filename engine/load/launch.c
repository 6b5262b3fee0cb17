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

static hd_status args_by_name(hd_graph_reader *r, const hd_kernel_decl *kernel,
                              const hd_yaml *mapping, hd_yamls *out) {
  const char **names = HD_NEW_ARRAY(r->scratch, const char *, kernel->args.count + 1);
  for (uint32_t i = 0; i < kernel->args.count; i++) names[i] = kernel->args.items[i].name;
  const char *what = hd_format(r->scratch, "the 'args' of kernel '%s'", kernel->name);
  HD_TRY(hd_fields_check(mapping, what, names, NULL, r->err));
  for (uint32_t i = 0; i < kernel->args.count; i++) {
    const hd_yaml *value = hd_field(mapping, names[i]);
    if (!value)
      return HD_INVALID(r->err, mapping->pos, "argument '%s' of kernel '%s' is missing", names[i],
                        kernel->name);
    HD_PUSH(r->scratch, *out, value);
  }
  return HEDDLE_OK;
}

static hd_status read_args(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  const hd_kernel_decl *kernel = &r->graph->kernels.items[node->kernel];
  const hd_yaml *args = hd_field(mapping, "args");
  hd_yamls values = {0};
  if (args && args->kind == HD_YAML_MAPPING)
    HD_TRY(args_by_name(r, kernel, args, &values));
  else
    values = hd_one_or_many(args, r->scratch);
  if (values.count != kernel->args.count)
    return HD_INVALID(r->err, args ? args->pos : node->pos,
                      "kernel '%s' takes %u argument%s, not %u", kernel->name, kernel->args.count,
                      kernel->args.count == 1 ? "" : "s", values.count);
  for (uint32_t i = 0; i < values.count; i++) {
    const hd_arg_decl *arg = &kernel->args.items[i];
    const char *what = hd_format(r->scratch, "argument '%s'", arg->name);
    const hd_expr *value;
    HD_TRY(arg->mode == HD_BY_VALUE
               ? hd_parse_expr(&r->parser, values.items[i], what, HD_USES_SCALAR, &value)
               : hd_parse_view(&r->parser, values.items[i], what, &value));
    HD_PUSH(r->arena, node->args, value);
  }
  return HEDDLE_OK;
}

static hd_status read_dimensions(hd_graph_reader *r, const hd_yaml *given, const char *what,
                                 hd_exprs *out) {
  HD_TRY(hd_parse_constants(&r->parser, given, what, out));
  if (!given || (out->count >= 1 && out->count <= 3)) return HEDDLE_OK;
  return HD_INVALID(r->err, given->pos, "%s is a number, or a list of up to three", what);
}

static hd_status read_size(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(read_dimensions(r, hd_field(mapping, "grid"), "'grid'", &node->grid));
  HD_TRY(read_dimensions(r, hd_field(mapping, "block"), "'block'", &node->block));
  HD_TRY(hd_parse_field(&r->parser, mapping, "threads", HD_CONSTANT, &node->threads));
  HD_TRY(hd_parse_field(&r->parser, mapping, "shared", HD_CONSTANT, &node->shared));
  if (node->threads && node->grid.count)
    return HD_INVALID(r->err, node->threads->pos, "give 'threads' or 'grid', not both");
  if (node->threads && node->block.count > 1)
    return HD_INVALID(r->err, node->block.items[1]->pos,
                      "with 'threads', 'block' is one number; use 'grid' for more axes");
  if (!node->threads && (!node->grid.count || !node->block.count))
    return HD_INVALID(r->err, node->pos, "a kernel node needs 'threads', or 'grid' and 'block'");
  return HEDDLE_OK;
}

hd_status hd_read_launch(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(find_kernel(r, hd_field(mapping, "kernel"), &node->kernel));
  HD_TRY(read_args(r, mapping, node));
  return read_size(r, mapping, node);
}
