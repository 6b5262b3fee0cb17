// Makes a graph by calls. They say what a graph file says, in its words and with its checks.
//
//   heddle_build_buffer(b, HEDDLE_OUTPUT, "y", "f32[1024]");
//   heddle_item node = heddle_build_map(b, HEDDLE_TOP, "y = 2 * index()");
//   heddle_build_set(b, node, "split", "devices");
//
// The heddle_build_* calls only take note of their arguments, and copy the strings. They return no
// status, and do nothing with a NULL builder. heddle_builder_finish reports the first fault.
//
// The calls are numbered like the lines of a file, from 1 for heddle_builder_create. Every error in
// the graph, from then until its last replay, has such a line and quotes the call.
//
// A builder serves one thread at a time.
#ifndef HEDDLE_BUILDER_H
#define HEDDLE_BUILDER_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define HEDDLE_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#else
#define HEDDLE_PRINTF(format_at)
#endif

typedef struct heddle_builder heddle_builder;

// A scalar, buffer, kernel or node of one builder, or the graph itself.
typedef uint32_t heddle_item;
#define HEDDLE_TOP 0U

// `path` names the graph in errors, and relative paths start from its folder. It may be NULL, for
// the current folder.
HEDDLE_CALL heddle_builder_create(const char *path, heddle_builder **out, heddle_error **err);

// Checks the calls so far as heddle_graph_load checks a file. The graph does not need the builder,
// which may take more calls and be finished again.
HEDDLE_CALL heddle_builder_finish(const heddle_builder *builder, heddle_graph **out,
                                  heddle_error **err);

// Formats an argument for the calls below, in the "C" locale. The string lives as long as the
// builder, and is never NULL.
HEDDLE_API const char *heddle_builder_format(heddle_builder *builder, const char *format, ...)
    HEDDLE_PRINTF(2);

HEDDLE_API void heddle_builder_destroy(heddle_builder *builder);

// ---- Declarations, in any order

// `value` is an expression: "4096", "n / 2".
HEDDLE_API void heddle_build_param(heddle_builder *builder, const char *name, const char *value);
// `type` is such as "f32".
HEDDLE_API heddle_item heddle_build_scalar(heddle_builder *builder, const char *name,
                                           const char *type);
// `type` has the shape: "f32[n, 3]".
HEDDLE_API heddle_item heddle_build_buffer(heddle_builder *builder, heddle_role role,
                                           const char *name, const char *type);
// `args` is a list, as for heddle_build_list: "in f32 src, out f32 dst, i32 count".
HEDDLE_API heddle_item heddle_build_kernel(heddle_builder *builder, const char *name,
                                           const char *args);
// A sub-graph, with `args` as for a kernel. The result is also the block for its nodes.
HEDDLE_API heddle_item heddle_build_graph(heddle_builder *builder, const char *name,
                                          const char *args);

// ---- Nodes. Each goes at the end of `block`: HEDDLE_TOP, or one of the blocks below.

// `args` is a list in the kernel's order: "u[lo:hi], v, hi - lo". It is "" to set them by name.
HEDDLE_API heddle_item heddle_build_launch(heddle_builder *builder, heddle_item block,
                                           const char *kernel, const char *args);
// Calls a sub-graph, with `args` as for a launch.
HEDDLE_API heddle_item heddle_build_call(heddle_builder *builder, heddle_item block,
                                         const char *graph, const char *args);
// `from` and `to` are views: "u[1:]".
HEDDLE_API heddle_item heddle_build_copy(heddle_builder *builder, heddle_item block,
                                         const char *from, const char *to);
// `line` is such as "y = a * x + y".
HEDDLE_API heddle_item heddle_build_map(heddle_builder *builder, heddle_item block,
                                        const char *line);
// `line` is such as "total = sum(x)".
HEDDLE_API heddle_item heddle_build_reduce(heddle_builder *builder, heddle_item block,
                                           const char *line);
// `a`, `b` and `c` are views. Its other keys are such as "gemm.alpha".
HEDDLE_API heddle_item heddle_build_gemm(heddle_builder *builder, heddle_item block, const char *a,
                                         const char *b, const char *c);
// `from` and `to` are views. Its other keys are such as "fft.inverse".
HEDDLE_API heddle_item heddle_build_fft(heddle_builder *builder, heddle_item block,
                                        const char *from, const char *to);

// ---- Blocks: nodes that hold nodes

// `loop` is such as "p in range(devices)".
HEDDLE_API heddle_item heddle_build_for(heddle_builder *builder, heddle_item block,
                                        const char *loop);
// `count` is a constant expression.
HEDDLE_API heddle_item heddle_build_repeat(heddle_builder *builder, heddle_item block,
                                           const char *count);
// `condition` is such as "error > tolerance". `max` bounds the rounds.
HEDDLE_API heddle_item heddle_build_while(heddle_builder *builder, heddle_item block,
                                          const char *condition, const char *max);
// `condition` is decided at plan time if it is constant, else in each replay.
HEDDLE_API heddle_item heddle_build_if(heddle_builder *builder, heddle_item block,
                                       const char *condition);
// The other block of an `if`.
HEDDLE_API heddle_item heddle_build_else(heddle_builder *builder, heddle_item if_node);

// ---- Every other key of a graph file
//
// `key` leads from the item through mappings and lists: "init", "args.src", "gemm.beta",
// "args.boxes[1].x". What is missing on the way is made. "[]" is a new last element, as in
// "options[]"; a single value that is there already becomes the first.

// Gives a key its value. Setting one twice is an error.
HEDDLE_API void heddle_build_set(heddle_builder *builder, heddle_item item, const char *key,
                                 const char *value);

// Appends values to a key's list. They are parted by the commas that are outside all () and []:
// "cdiv(n, 32), 4" is two, and "" is none.
HEDDLE_API void heddle_build_list(heddle_builder *builder, heddle_item item, const char *key,
                                  const char *values);

#ifdef __cplusplus
}
#endif

#endif  // HEDDLE_BUILDER_H
