// A fused expression is a map in a form that can be substituted into another. Each operand says for
// itself how it lies along the domain, so that slices, broadcasts and transposes compose.
#ifndef HD_PASSES_FUSE_FUSED_EXPR_H
#define HD_PASSES_FUSE_FUSED_EXPR_H

#include "engine/ir/program.h"

// These keep a kernel's arguments within 4 KiB, and its values in registers. Each index() counts as
// an operand.
enum { HD_MOST_FUSED_EXPR_TERMS = 192, HD_MOST_FUSED_EXPR_OPERANDS = 24 };

// An operand that is broadcast along an axis of the domain stands still there.
enum { HD_STILL = UINT8_MAX };

typedef struct {
  hd_view view;
  uint8_t axes[HEDDLE_MAX_RANK];  // By axis of the domain: the buffer's, or HD_STILL.
  uint32_t next_writer;           // No task before this one overwrites it.
  uint32_t term, task;            // Of a store: its value, and the written task that it is from.
} hd_fused_expr_operand;

typedef HD_VEC(hd_fused_expr_operand) hd_fused_expr_operands;

// The `id` of a load counts `reads`, and that of an index `indices`. Constants with one `id` are
// one and the same. All zeros is an empty fused expression, and its arrays are reused when it is
// filled again.
typedef struct {
  heddle_shape domain;
  const hd_reduction *reduction;  // Into the first store, whose `axes` then mean nothing.
  HD_VEC(hd_term) terms;
  hd_fused_expr_operands reads, stores;
  HD_VEC(hd_affine_access) indices;
} hd_fused_expr;

// Leaves it with no terms and no operands.
void hd_fused_expr_reset(hd_fused_expr *expr, const heddle_shape *domain,
                         const hd_reduction *reduction);

// Whether a map, a condition or a copy is within the bounds above.
bool hd_fused_expr_can_hold(const hd_task *task);
// `next_writers` is by access.
void hd_fused_expr_of_task(const hd_program *program, uint32_t id, const uint32_t *next_writers,
                           hd_arena *arena, hd_fused_expr *out);

// What becomes of a producer's stores in one consumer, with a bit for each.
typedef struct {
  uint32_t read;  // The consumer reads these, and only inside them.
  uint32_t kept;  // These are still to be stored.
} hd_handover;

typedef enum {
  HD_EXPR_MERGED,
  HD_FUSED_EXPR_TOO_LARGE,
  HD_FUSED_EXPR_MISFITS
} hd_fused_expr_outcome;

// The consumer with the producer's formulas in place of loads, and with its own stores first.
// Stores can be kept only where it goes over the same elements in the same order. Whether the
// result may run at the consumer's place in the program is for the caller to judge.
hd_fused_expr_outcome hd_fused_expr_merge(const hd_fused_expr *producer,
                                          const hd_fused_expr *consumer, hd_handover how,
                                          hd_arena *arena, hd_fused_expr *out);

// Whether the two are the same elements at each point of the domain.
bool hd_fused_expr_coincide(const hd_fused_expr_operand *a, const hd_fused_expr_operand *b);
bool hd_fused_expr_overlap(const hd_fused_expr_operand *a, const hd_fused_expr_operand *b);

// Gives the task its map and its accesses.
void hd_fused_expr_to_task(const hd_program *program, const hd_fused_expr *expr, hd_arena *arena,
                           hd_task *task);

// The operations for each element, leaving out those that give the same for all. The formula must
// be within the bounds of a fused expression.
double hd_formula_operations(const hd_formula *formula);
// Its time on a device of speed 1, apart from its launch.
double hd_fused_expr_work_ns(const hd_program *program, const hd_fused_expr *expr);
// The bytes that it reads of buffers other than inputs.
double hd_fused_expr_computed_bytes(const hd_program *program, const hd_fused_expr *expr);

#endif
