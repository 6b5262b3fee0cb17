// A graph as its file gives it: before params have values and before the devices are known.
// An expression that the file leaves out is NULL.
#ifndef HD_IR_GRAPH_H
#define HD_IR_GRAPH_H

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/ir/expr.h"
#include "engine/ir/external.h"

// A file that positions refer to.
typedef struct hd_source {
  const char *path;
  hd_bytes text;
  struct hd_sources *included;  // NULL, or by hd_pos.file, less one.
} hd_source;

typedef struct hd_sources {
  hd_source *items;
  uint32_t count, capacity;
} hd_sources;

// The one that a position is in.
const hd_source *hd_source_at(const hd_source *source, hd_pos pos);
hd_source hd_copy_source(const hd_source *source, hd_arena *arena);

// A param, a loop variable or a `let` value. A loop variable has no items.
typedef struct {
  const char *name;
  hd_pos pos;
  bool is_param;
  bool is_list;
  hd_exprs items;
  const hd_expr *like;  // NULL, or the default of a sub-graph's param, whose kind it keeps.
  bool is_size;         // A size or a subscript is made of it.
} hd_variable;

typedef struct {
  const char *name;
  hd_pos pos;
  hd_type type;
  const hd_expr *init;
  hd_exprs range;  // None, or its first value and its end.
} hd_scalar_decl;

typedef enum {
  HD_MEMORY_DEVICE,
  HD_MEMORY_HOST,     // Pinned between replays; kernels use replicas on their devices.
  HD_MEMORY_MAPPED,   // Pinned, and used in place.
  HD_MEMORY_MANAGED,  // Managed, and used in place.
  HD_MEMORY_PEER,     // On its device, and used in place from those that have a link to it.
} hd_memory;

typedef struct {
  const char *name;
  hd_pos pos;
  heddle_role role;
  hd_memory memory;
  hd_type type;
  hd_exprs shape;
  const hd_expr *init;
  const char *file;
  hd_pos file_pos;
  const hd_expr *device;
} hd_buffer_decl;

typedef HD_VEC(hd_buffer_decl) hd_buffer_decls;

// How a view is used. An argument passed by value has neither bit. Scratch is a write that leaves
// the view undefined.
typedef enum {
  HD_BY_VALUE = 0,
  HD_READ = 1,
  HD_WRITE = 2,
  HD_READ_WRITE = 3,
  HD_SCRATCH = 4 | HD_WRITE,
} hd_mode;

// An argument of a kernel, one of its `symbols`, or a field of a struct.
typedef struct {
  const char *name;
  hd_pos pos;
  hd_type type;  // Of a vector's lanes. It means nothing for a struct or for `void`.
  hd_mode mode;
  const char *type_name;      // As the user wrote it.
  uint32_t bytes, alignment;  // Of the value, or of what it points to.
  bool is_aggregate;          // A vector or a struct.
  bool is_void, is_strided;
} hd_arg_decl;

// What a node gives for one number or pointer: a whole argument or symbol, or a part of one.
typedef struct {
  hd_arg_decl decl;     // Of that part, named as in "box.size[1]".
  uint32_t owner;       // The index of the argument. Symbols are counted after the arguments.
  uint32_t offset;      // In bytes, inside that argument.
  const hd_expr *expr;  // NULL for `null`.
  const hd_expr *base;  // NULL, or the view whose address is passed in the place of that one's.
} hd_given;

// A macro for the compiler: the value of `expr` where there is one, else `text`.
typedef struct {
  const char *name;
  const char *text;
  const hd_expr *expr;
} hd_define;

// A stretch of a kernel's `entry`. A template's argument that uses a param has an `expr`.
typedef struct {
  const char *text;
  const hd_expr *expr;
} hd_entry_part;

typedef enum {
  HD_CODE_CUDA,
  HD_CODE_PTX,
  HD_CODE_CUBIN,
  HD_CODE_FATBIN,
  HD_CODE_EXTERNAL
} hd_code_kind;

typedef struct {
  const char *name;
  hd_pos pos;
  HD_VEC(hd_arg_decl) args;
  hd_pos args_pos;
  // It has code and no `args`. What its nodes give is declared only as a pointer or not.
  bool infers_args;
  HD_VEC(hd_arg_decl) symbols;
  hd_code_kind code_kind;
  const char *file, *code;  // One of them, unless it is external.
  hd_pos code_pos;          // Of `file`, or of the first line of `code`.
  HD_VEC(hd_entry_part) entry;
  hd_pos entry_pos;
  HD_VEC(hd_define) defines;
  hd_strings include;
  hd_strings options;
  heddle_host_function host;  // From heddle_graph_register.
  void *host_user;
  hd_gpu_functions gpu;
} hd_kernel_decl;

// A `copy`, or one line of a `map` or a `reduce`.
typedef struct {
  const hd_expr *target;  // A view.
  const hd_expr *value;   // For a copy, a view.
} hd_statement;

typedef struct {
  const hd_expr *a, *b, *c;  // Views.
  const hd_expr *alpha, *beta, *trans_a, *trans_b, *tf32;
} hd_gemm_node;

typedef struct {
  const hd_expr *from, *to;  // Views.
  const hd_expr *inverse;
  hd_exprs axes;
} hd_fft_node;

// An entry of `after`: `sweep` or `sweep[p - 1]`.
typedef struct {
  const char *name;
  hd_pos pos;
  hd_exprs indices;
} hd_node_ref;

typedef enum {
  HD_NODE_KERNEL,
  HD_NODE_COPY,
  HD_NODE_MAP,
  HD_NODE_REDUCE,
  HD_NODE_GEMM,
  HD_NODE_FFT,
  HD_NODE_FOR,
  HD_NODE_REPEAT,
  HD_NODE_IF,
  HD_NODE_WHILE,
  HD_NODE_CALL,
} hd_node_kind;

typedef HD_VEC(struct hd_node *) hd_nodes;

typedef struct hd_node {
  hd_node_kind kind;
  hd_pos pos;
  const char *name;   // The user's, or one made from its kind and line.
  bool is_named;      // By the user.
  const char *alias;  // The YAML anchor of the node or of a list that it is in, or NULL.
  HD_VEC(hd_node_ref) after;
  uint32_t first_let, let_count;  // Its variables: its `let` values, and those of its sub-graph.
  const hd_expr *device;
  const hd_expr *split, *split_axis;
  HD_VEC(double) cost_ns;  // None, one, or one for each device.
  bool cost_is_list;
  hd_pos cost_pos;

  // HD_NODE_KERNEL
  uint32_t kernel;
  HD_VEC(hd_given) given;  // In the kernel's order; or a sub-graph's.
  hd_exprs grid, block, cluster;
  const hd_expr *cooperative;
  const hd_expr *threads, *shared;

  // HD_NODE_COPY, HD_NODE_MAP, HD_NODE_REDUCE
  HD_VEC(hd_statement) lines;

  const hd_gemm_node *gemm;  // HD_NODE_GEMM
  const hd_fft_node *fft;    // HD_NODE_FFT

  // HD_NODE_CALL. Its `body` is the sub-graph's nodes, read anew for this node.
  const char *callee;
  uint32_t first_local, local_count;

  // HD_NODE_FOR
  uint32_t variable;
  hd_exprs range;

  // Blocks
  const hd_expr *control;    // The rounds of a `repeat`, or the condition of an `if` or a `while`.
  hd_nodes body, otherwise;  // `nodes` and `else`.
  HD_VEC(hd_exprs) swaps;    // Of a loop: cycles of whole buffers.

  // HD_NODE_WHILE
  const hd_expr *max;
  bool continues_at_max;
} hd_node;

typedef struct {
  hd_source source;
  const char *name;
  const char *description;
  HD_VEC(hd_variable) variables;  // The params come first.
  HD_VEC(hd_scalar_decl) scalars;
  hd_buffer_decls buffers;
  hd_buffer_decls locals;  // The temps of its calls.
  HD_VEC(hd_kernel_decl) kernels;
  hd_nodes nodes;
} hd_graph;

// Adds the call to the message of a failure inside it. Returns `status`.
hd_status hd_name_call(hd_status status, const hd_graph *graph, const hd_node *call, hd_error *err);

// A value from outside the file, for a param or for a scalar's `init`.
typedef struct {
  bool is_scalar;
  uint32_t id;
  hd_exprs items;
  hd_expr *extent;  // The one item, where an array's shape gave it. Else NULL.
} hd_override;

// What a graph is expanded with, beside its own text.
typedef struct {
  hd_override *items;
  uint32_t count, capacity;
  // By kernel: text that is equal where the files of their code are the same. Where it is NULL,
  // their paths are compared.
  const char **file_ids;
  // By kernel, once they are compiled. Until then, a kernel that infers its `args` gets none.
  const struct hd_kernel_info *const *entries;
  const struct hd_split *splits;  // As in hd_splitting, once the split pass has decided.
} hd_overrides;

#endif
