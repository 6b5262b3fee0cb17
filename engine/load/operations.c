// The built-in operations: `copy`, `map`, `reduce`, `gemm` and `fft`.
#include "engine/load/graph_reader.h"

static hd_status read_view(hd_graph_reader *r, const hd_yaml *mapping, const char *owner,
                           const char *key, const hd_expr **out) {
  const hd_yaml *text;
  HD_TRY(hd_field_require(mapping, key, owner, &text, r->err));
  bool is_written = hd_equal(key, "to") || hd_equal(key, "c");
  return (is_written ? hd_parse_target : hd_parse_view)(&r->parser, text,
                                                        hd_format(r->scratch, "'%s'", key), out);
}

hd_status hd_read_copy(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const char *const KNOWN[] = {"from", "to", NULL};
  const hd_yaml *given = hd_field(mapping, "copy");
  hd_statement line = {0};
  HD_TRY(hd_fields_check(given, "'copy'", KNOWN, r->err));
  HD_TRY(read_view(r, given, "'copy'", "from", &line.value));
  HD_TRY(read_view(r, given, "'copy'", "to", &line.target));
  HD_PUSH(r->arena, node->lines, line);
  return HEDDLE_OK;
}

// ---- Lines such as `y = 2 * x` and `y = max(x, axis=0)`

static hd_status read_line(hd_parser *p, const hd_yaml *text, const char *what,
                           hd_statement *line) {
  static const hd_op UPDATES[] = {HD_OP_ADD, HD_OP_SUB, HD_OP_MUL, HD_OP_DIV};
  size_t update = 0;
  HD_TRY(hd_parser_start(p, text, what));
  HD_TRY(hd_parser_target(p, &line->target));
  while (update < HD_COUNT(UPDATES) &&
         !hd_parser_is_at(p, hd_op_describe(UPDATES[update])->spelling))
    update++;
  p->token += update < HD_COUNT(UPDATES) && hd_equal(p->token[1].text, "=");
  HD_TRY(hd_parser_expect(p, "="));
  HD_TRY(hd_parser_expr(p, HD_USES_RUN_TIME, &line->value));
  if (update < HD_COUNT(UPDATES))
    line->value = hd_make_op(UPDATES[update], line->target, line->value, NULL, p->arena);
  return hd_parser_finish(p);
}

static hd_status read_lines(hd_graph_reader *r, const hd_yaml *mapping, const char *key,
                            const char *example, hd_node *node) {
  const hd_yaml *given = hd_field(mapping, key);
  hd_yamls lines = hd_one_or_many(given, r->scratch);
  if (!lines.count)
    return HD_INVALID(r->err, given->pos, "'%s' needs a line such as %s", key, example);
  for (uint32_t i = 0; i < lines.count; i++) {
    hd_statement line = {0};
    HD_TRY(
        read_line(&r->parser, lines.items[i], hd_format(r->scratch, "a line of '%s'", key), &line));
    if (node->kind == HD_NODE_REDUCE && !line.value->reduction_count)
      return HD_INVALID(r->err, line.value->pos,
                        "a line of 'reduce' needs a reduction such as sum(x) or max(x, axis=0); "
                        "without one, write 'map'");
    HD_PUSH(r->arena, node->lines, line);
  }
  return HEDDLE_OK;
}

hd_status hd_read_map(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  return read_lines(r, mapping, "map", "y = 2 * x", node);
}

hd_status hd_read_reduce(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  return read_lines(r, mapping, "reduce", "y = sum(x)", node);
}

// ---- Library calls

hd_status hd_read_gemm(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const char *const KNOWN[] = {"a",       "b",       "c",    "alpha", "beta",
                                      "trans_a", "trans_b", "tf32", NULL};
  const hd_yaml *given = hd_field(mapping, "gemm");
  hd_gemm_node *gemm = HD_NEW(r->arena, hd_gemm_node);
  node->gemm = gemm;
  HD_TRY(hd_fields_check(given, "'gemm'", KNOWN, r->err));
  HD_TRY(read_view(r, given, "'gemm'", "a", &gemm->a));
  HD_TRY(read_view(r, given, "'gemm'", "b", &gemm->b));
  HD_TRY(read_view(r, given, "'gemm'", "c", &gemm->c));
  HD_TRY(hd_parse_field(&r->parser, given, "alpha", HD_USES_SCALAR, &gemm->alpha));
  HD_TRY(hd_parse_field(&r->parser, given, "beta", HD_USES_SCALAR, &gemm->beta));
  HD_TRY(hd_parse_field(&r->parser, given, "trans_a", HD_CONSTANT, &gemm->trans_a));
  HD_TRY(hd_parse_field(&r->parser, given, "trans_b", HD_CONSTANT, &gemm->trans_b));
  return hd_parse_field(&r->parser, given, "tf32", HD_CONSTANT, &gemm->tf32);
}

hd_status hd_read_fft(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const char *const KNOWN[] = {"from", "to", "inverse", "axes", NULL};
  const hd_yaml *given = hd_field(mapping, "fft");
  hd_fft_node *fft = HD_NEW(r->arena, hd_fft_node);
  node->fft = fft;
  HD_TRY(hd_fields_check(given, "'fft'", KNOWN, r->err));
  HD_TRY(read_view(r, given, "'fft'", "from", &fft->from));
  HD_TRY(read_view(r, given, "'fft'", "to", &fft->to));
  HD_TRY(hd_parse_field(&r->parser, given, "inverse", HD_CONSTANT, &fft->inverse));
  const hd_yaml *axes = hd_field(given, "axes");
  HD_TRY(hd_parse_constants(&r->parser, axes, "'axes'", &fft->axes));
  if (!axes || fft->axes.count) return HEDDLE_OK;
  return HD_INVALID(r->err, axes->pos, "'axes' needs at least one axis");
}
