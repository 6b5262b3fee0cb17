// An expression as the user wrote it, with its names resolved.
#ifndef HD_IR_EXPR_H
#define HD_IR_EXPR_H

#include "engine/base/arena.h"
#include "engine/ir/op.h"
#include "engine/ir/type.h"

// A division of constant integers that lost a remainder, such as 1/2.
typedef struct {
  const struct hd_expr *division;  // NULL for none.
  bool is_negative;                // The exact quotient.
} hd_truncation;

static inline hd_truncation hd_either_truncation(hd_truncation first, hd_truncation second) {
  return first.division ? first : second;
}

// A plan-time value. `1e6`, and what is computed from it, is a float that may also serve as an
// integer: `integer` then holds what integer arithmetic gives. A complex number is a float too.
typedef struct {
  bool is_float;
  bool has_integer;  // True for all that are no float.
  int64_t integer;
  double real;  // Set for an integer too.
  bool is_complex;
  double imag;               // 0 unless it is complex.
  hd_truncation truncation;  // That went into it.
} hd_number;

static inline hd_number hd_integer(int64_t value) {
  hd_number number = {false, true, value, (double)value, false, 0, {0, false}};
  return number;
}

static inline hd_number hd_real(double value) {
  hd_number number = {true, false, 0, value, false, 0, {0, false}};
  return number;
}

static inline hd_number hd_complex(double real, double imag) {
  hd_number number = {true, false, 0, real, true, imag, {0, false}};
  return number;
}

static inline bool hd_number_is_true(hd_number number) {
  return number.real != 0 || number.imag != 0;
}

typedef enum {
  HD_EXPR_NUMBER,
  HD_EXPR_DEVICES,
  HD_EXPR_VARIABLE,  // Variable `id`; with one argument, an item of that list.
  HD_EXPR_SCALAR,    // Scalar `id`.
  HD_EXPR_INDEX,     // index() or index(axis).
  HD_EXPR_CAST,      // To `type`.
  HD_EXPR_OP,
  HD_EXPR_POSITION,  // Its argument as a subscript is worked out: an integer, all in i64.
  HD_EXPR_STRIDE,    // Of the view that is argument 0, along the axis that is argument 1.
  HD_EXPR_SIZE,      // Likewise; of all its axes where that is NULL.

  // Subscripts
  HD_EXPR_SLICE,  // lo:hi:step. Any argument may be NULL.
  HD_EXPR_NEW_AXIS,
  HD_EXPR_ELLIPSIS,

  // Views
  HD_EXPR_VIEW,  // All of the graph's buffer `id`. Its locals are counted after its buffers.
  // The result of hd_reducer `id` over argument 0. Then come `keepdims` or NULL, and the axes.
  HD_EXPR_REDUCE,
  HD_EXPR_TENSOR,  // `tensor`, in an expression that the expand pass has made.
  // These are of the view that is argument 0.
  HD_EXPR_SUBSCRIPT,
  HD_EXPR_RESHAPE,
  HD_EXPR_TRANSPOSE,
  HD_EXPR_ROLL,  // By argument 1, along argument 2, which may be NULL.
} hd_expr_kind;

typedef enum {
  HD_REDUCER_SUM,
  HD_REDUCER_PROD,
  HD_REDUCER_MIN,
  HD_REDUCER_MAX,
  HD_REDUCER_MEAN,
  HD_REDUCER_ANY,
  HD_REDUCER_ALL,
  HD_REDUCER_ARGMIN,
  HD_REDUCER_ARGMAX,
} hd_reducer;

// By hd_reducer, and then NULL.
extern const char *const HD_REDUCER_NAMES[];

// What an expression holds, at any depth.
enum {
  HD_USES_PARAM = 1 << 0,  // Or `devices`.
  HD_USES_LOCAL = 1 << 1,  // A loop variable or a `let` value.
  HD_USES_CAST = 1 << 2,
  HD_USES_SCALAR = 1 << 3,
  HD_USES_VIEW = 1 << 4,
  HD_USES_INDEX = 1 << 5,
  HD_USES_RUN_TIME = HD_USES_SCALAR | HD_USES_VIEW | HD_USES_INDEX,
};

typedef struct hd_expr {
  hd_expr_kind kind;
  hd_pos pos;
  uint32_t uses;             // HD_USES_* bits.
  uint32_t depth;            // 0 for a leaf.
  uint32_t size;             // How many expressions it is made of, counting a shared one each time.
  uint32_t reduction_count;  // Of those.
  bool is_read_only;         // A view that a sub-graph has as `in`.
  hd_number number;
  const struct hd_tensor *tensor;
  uint32_t id;
  hd_type type;
  hd_op op;
  const struct hd_expr **args;
  uint32_t arg_count;
} hd_expr;

typedef HD_VEC(const hd_expr *) hd_exprs;

static inline bool hd_expr_is_view(const hd_expr *expr) { return expr->kind >= HD_EXPR_VIEW; }

// A copy of `shape` with these arguments, of which any may be NULL, and with what follows from
// them.
hd_expr *hd_make_expr(hd_expr shape, const hd_expr *const *args, uint32_t count, hd_arena *arena);
// It takes as many arguments as the operation does, and has the position of the first.
const hd_expr *hd_make_op(hd_op op, const hd_expr *a, const hd_expr *b, const hd_expr *c,
                          hd_arena *arena);
const hd_expr *hd_make_cast(hd_type type, const hd_expr *operand, hd_arena *arena);
const hd_expr *hd_make_position(const hd_expr *operand, hd_arena *arena);
// Instances of a node that differ in it can still share a kernel.
const hd_expr *hd_make_integer(int64_t value, hd_pos pos, hd_arena *arena);

// Whether it is a minus sign and a number. Only those count from the end of an axis or a list.
static inline bool hd_expr_is_negative_literal(const hd_expr *expr) {
  return expr->kind == HD_EXPR_OP && expr->op == HD_OP_NEG &&
         expr->args[0]->kind == HD_EXPR_NUMBER && expr->args[0]->number.real > 0;
}

#endif
