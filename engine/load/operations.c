// The built-in operations: `copy`, `map`, `reduce`, `gemm` and `fft`.
#include "engine/load/graph_reader.h"

static hd_status read_view(hd_graph_reader *r, const hd_yaml *mapping, const char *owner,
                           const char *key, const hd_expr **out) {
  const hd_yaml *text;
  HD_TRY(hd_field_require(mapping, key, owner, &text, r->err));
  return hd_parse_view(&r->parser, text, hd_format(r->scratch, "'%s'", key), out);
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

typedef struct {
  const char *key, *what, *example;
  hd_status (*read_value)(hd_parser *p, hd_statement *line);  // All that follows the '='.
} line_form;

static hd_status read_lines(hd_graph_reader *r, const hd_yaml *mapping, const line_form *form,
                            hd_node *node) {
  hd_parser *p = &r->parser;
  const hd_yaml *given = hd_field(mapping, form->key);
  hd_yamls lines = hd_one_or_many(given, r->scratch);
  if (!lines.count)
    return HD_INVALID(r->err, given->pos, "'%s' needs a line such as %s", form->key, form->example);
  for (uint32_t i = 0; i < lines.count; i++) {
    hd_statement line = {0};
    HD_TRY(hd_parser_start(p, lines.items[i], form->what));
    HD_TRY(hd_parser_view(p, &line.target));
    HD_TRY(hd_parser_expect(p, "="));
    HD_TRY(form->read_value(p, &line));
    HD_PUSH(r->arena, node->lines, line);
  }
  return HEDDLE_OK;
}

static hd_status read_mapped(hd_parser *p, hd_statement *line) {
  HD_TRY(hd_parser_expr(p, HD_USES_RUN_TIME, &line->value));
  return hd_parser_finish(p);
}

hd_status hd_read_map(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const line_form FORM = {"map", "a line of 'map'", "y = 2 * x", read_mapped};
  return read_lines(r, mapping, &FORM, node);
}

static hd_status read_op(hd_parser *p, hd_op *out) {
  if (hd_parser_accept(p, "sum"))
    *out = HD_OP_ADD;
  else if (hd_parser_accept(p, "min"))
    *out = HD_OP_MIN;
  else if (hd_parser_accept(p, "max"))
    *out = HD_OP_MAX;
  else
    return hd_parser_unexpected(p, "sum(), min() or max()");
  return HEDDLE_OK;
}

static hd_status read_axis(hd_parser *p, const hd_expr **out) {
  if (!hd_parser_accept(p, ",")) return HEDDLE_OK;
  if (!hd_parser_accept(p, "axis")) return hd_parser_unexpected(p, "an axis such as axis=0");
  HD_TRY(hd_parser_expect(p, "="));
  return hd_parser_expr(p, HD_CONSTANT, out);
}

static hd_status read_reduction(hd_parser *p, hd_statement *line) {
  HD_TRY(read_op(p, &line->op));
  HD_TRY(hd_parser_expect(p, "("));
  HD_TRY(hd_parser_expr(p, HD_USES_RUN_TIME, &line->value));
  HD_TRY(read_axis(p, &line->axis));
  HD_TRY(hd_parser_expect(p, ")"));
  if (p->token->kind == HD_TOKEN_END) return HEDDLE_OK;
  return HD_INVALID(p->err, p->token->pos,
                    "nothing may follow the reduction; work on its result in a 'map'");
}

hd_status hd_read_reduce(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const line_form FORM = {"reduce", "a line of 'reduce'", "y = sum(x)", read_reduction};
  return read_lines(r, mapping, &FORM, node);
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
