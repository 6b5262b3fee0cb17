// The builder keeps its calls, and leaves their meaning to engine/load/recipe.h. It grows from call
// to call, which an arena cannot, so it uses the heap and remembers when that failed.
#include <stdlib.h>
#include <string.h>

#include "engine/api/boundary.h"
#include "engine/load/recipe.h"

typedef struct string {
  struct string *next;
  char chars[];
} string;

struct heddle_builder {
  hd_recipe recipe;
  uint32_t capacity;
  string *strings;
  bool is_exhausted;
};

static char *new_string(heddle_builder *b, size_t length) {
  string *made = malloc(sizeof *made + length + 1);
  b->is_exhausted |= !made;
  if (!made) return NULL;
  made->next = b->strings;
  b->strings = made;
  return made->chars;
}

static const char *keep(heddle_builder *b, const char *word) {
  char *copy = word ? new_string(b, strlen(word)) : NULL;
  return copy ? memcpy(copy, word, strlen(word) + 1) : NULL;
}

static bool make_room(heddle_builder *b) {
  if (b->recipe.count < b->capacity) return true;
  uint32_t capacity = HD_MAX(2 * b->capacity, 16);
  hd_instruction *items =
      capacity > b->capacity ? realloc(b->recipe.items, capacity * sizeof *items) : NULL;
  b->is_exhausted |= !items;
  if (!items) return false;
  b->recipe.items = items;
  b->capacity = capacity;
  return true;
}

static heddle_item note(heddle_builder *b, hd_instruction call) {
  if (!b || b->is_exhausted || !make_room(b)) return HEDDLE_TOP;
  for (uint32_t i = 0; i < HD_MAX_WORDS; i++) call.words[i] = keep(b, call.words[i]);
  b->recipe.items[b->recipe.count] = call;
  return b->recipe.count++;
}

static heddle_status report_memory(const heddle_builder *b, heddle_error **err) {
  hd_error cause = {0};
  return hd_report(b && !b->is_exhausted ? HEDDLE_OK : HEDDLE_NO_MEMORY, &cause, NULL, err);
}

heddle_status heddle_builder_create(const char *path, heddle_builder **out, heddle_error **err) {
  static const hd_verb VERB = {__func__, HD_ADDS_NOTHING, 1, NULL, NULL, {NULL}};
  HD_REQUIRE_POINTERS(out, err);
  heddle_builder *b = calloc(1, sizeof *b);
  note(b, (hd_instruction){&VERB, 0, {path}});
  heddle_status status = report_memory(b, err);
  if (status != HEDDLE_OK) heddle_builder_destroy(b);
  *out = status == HEDDLE_OK ? b : NULL;
  return status;
}

heddle_status heddle_builder_finish(const heddle_builder *builder, heddle_graph **out,
                                    heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(builder && out, err);
  HD_TRY(report_memory(builder, err));
  HD_BEGIN(call, err);
  hd_listing listing = hd_list_recipe(builder->recipe, call.scratch);
  heddle_graph *made = HD_NEW(call.arena, heddle_graph);
  hd_status status = hd_load_listing(&listing, call.arena, &made->graph, &call.cause);
  call.source = listing.source;
  HD_CALL_TRY(&call, status);
  return HD_GIVE_HANDLE(&call, made, out);
}

const char *heddle_builder_format(heddle_builder *builder, const char *format, ...) {
  if (!builder || !format) return "";
  HD_USE_DEFAULT_MODES();
  va_list args;
  va_start(args, format);
  size_t length = hd_print(NULL, 0, format, args);
  char *text = new_string(builder, length);
  if (text) hd_print(text, length + 1, format, args);
  va_end(args);
  return text && length ? text : "";
}

void heddle_builder_destroy(heddle_builder *builder) {
  if (!builder) return;
  for (string *next; builder->strings; builder->strings = next) {
    next = builder->strings->next;
    free(builder->strings);
  }
  free(builder->recipe.items);
  free(builder);
}

void heddle_build_param(heddle_builder *builder, const char *name, const char *value) {
  static const hd_verb VERB = {__func__, HD_ADDS_PARAM, 2, NULL, "params", {NULL}};
  note(builder, (hd_instruction){&VERB, 0, {name, value}});
}

heddle_item heddle_build_scalar(heddle_builder *builder, const char *name, const char *type) {
  static const hd_verb VERB = {__func__, HD_ADDS_DECLARATION, 2,
                               "scalar", "scalars",           {NULL, "type"}};
  return note(builder, (hd_instruction){&VERB, 0, {name, type}});
}

heddle_item heddle_build_buffer(heddle_builder *builder, heddle_role role, const char *name,
                                const char *type) {
  static const hd_verb VERB = {__func__, HD_ADDS_DECLARATION, 2, "buffer", NULL, {NULL, "type"}};
  return note(builder, (hd_instruction){&VERB, role, {name, type}});
}

heddle_item heddle_build_kernel(heddle_builder *builder, const char *name, const char *args) {
  static const hd_verb VERB = {__func__, HD_ADDS_DECLARATION, 2,
                               "kernel", "kernels",           {NULL, "args[]"}};
  return note(builder, (hd_instruction){&VERB, 0, {name, args}});
}

heddle_item heddle_build_graph(heddle_builder *builder, const char *name, const char *args) {
  static const hd_verb VERB = {__func__, HD_ADDS_DECLARATION, 2, "graph",
                               "graphs", {NULL, "args[]"}};
  return note(builder, (hd_instruction){&VERB, 0, {name, args}});
}

heddle_item heddle_build_call(heddle_builder *builder, heddle_item block, const char *graph,
                              const char *args) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 2, "call", NULL, {"call", "args[]"}};
  return note(builder, (hd_instruction){&VERB, block, {graph, args}});
}

heddle_item heddle_build_launch(heddle_builder *builder, heddle_item block, const char *kernel,
                                const char *args) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 2, "kernel", NULL, {"kernel", "args[]"}};
  return note(builder, (hd_instruction){&VERB, block, {kernel, args}});
}

heddle_item heddle_build_copy(heddle_builder *builder, heddle_item block, const char *from,
                              const char *to) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 2, "copy", NULL, {"copy.from", "copy.to"}};
  return note(builder, (hd_instruction){&VERB, block, {from, to}});
}

heddle_item heddle_build_map(heddle_builder *builder, heddle_item block, const char *line) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 1, "map", NULL, {"map"}};
  return note(builder, (hd_instruction){&VERB, block, {line}});
}

heddle_item heddle_build_reduce(heddle_builder *builder, heddle_item block, const char *line) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 1, "reduce", NULL, {"reduce"}};
  return note(builder, (hd_instruction){&VERB, block, {line}});
}

heddle_item heddle_build_gemm(heddle_builder *builder, heddle_item block, const char *a,
                              const char *b, const char *c) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 3,
                               "gemm",   NULL,         {"gemm.a", "gemm.b", "gemm.c"}};
  return note(builder, (hd_instruction){&VERB, block, {a, b, c}});
}

heddle_item heddle_build_fft(heddle_builder *builder, heddle_item block, const char *from,
                             const char *to) {
  static const hd_verb VERB = {__func__, HD_ADDS_NODE, 2, "fft", NULL, {"fft.from", "fft.to"}};
  return note(builder, (hd_instruction){&VERB, block, {from, to}});
}

heddle_item heddle_build_for(heddle_builder *builder, heddle_item block, const char *loop) {
  static const hd_verb VERB = {__func__, HD_ADDS_BLOCK, 1, "for", NULL, {"for"}};
  return note(builder, (hd_instruction){&VERB, block, {loop}});
}

heddle_item heddle_build_repeat(heddle_builder *builder, heddle_item block, const char *count) {
  static const hd_verb VERB = {__func__, HD_ADDS_BLOCK, 1, "repeat", NULL, {"repeat"}};
  return note(builder, (hd_instruction){&VERB, block, {count}});
}

heddle_item heddle_build_while(heddle_builder *builder, heddle_item block, const char *condition,
                               const char *max) {
  static const hd_verb VERB = {__func__, HD_ADDS_BLOCK, 2, "while", NULL, {"while", "max"}};
  return note(builder, (hd_instruction){&VERB, block, {condition, max}});
}

heddle_item heddle_build_if(heddle_builder *builder, heddle_item block, const char *condition) {
  static const hd_verb VERB = {__func__, HD_ADDS_BLOCK, 1, "if", NULL, {"if"}};
  return note(builder, (hd_instruction){&VERB, block, {condition}});
}

heddle_item heddle_build_else(heddle_builder *builder, heddle_item if_node) {
  static const hd_verb VERB = {__func__, HD_ADDS_ELSE, 0, "else", NULL, {NULL}};
  return note(builder, (hd_instruction){&VERB, if_node, {NULL}});
}

void heddle_build_set(heddle_builder *builder, heddle_item item, const char *key,
                      const char *value) {
  static const hd_verb VERB = {__func__, HD_ADDS_VALUE, 2, NULL, NULL, {NULL}};
  note(builder, (hd_instruction){&VERB, item, {key, value}});
}

void heddle_build_list(heddle_builder *builder, heddle_item item, const char *key,
                       const char *values) {
  static const hd_verb VERB = {__func__, HD_ADDS_VALUES, 2, NULL, NULL, {NULL}};
  note(builder, (hd_instruction){&VERB, item, {key, values}});
}
