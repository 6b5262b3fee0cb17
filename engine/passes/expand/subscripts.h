// Works out the expressions that are views, and the shapes of those that read views.
#ifndef HD_PASSES_EXPAND_SUBSCRIPTS_H
#define HD_PASSES_EXPAND_SUBSCRIPTS_H

#include "engine/passes/expand/evaluate.h"
#include "engine/passes/expand/tensor.h"

// The temp that holds a reduction in the current line.
typedef struct hd_result {
  const hd_expr *expr;
  hd_tensor tensor;
} hd_result;

// NULL where the line has not worked it out yet.
const hd_tensor *hd_find_result(hd_env *env, const hd_expr *reduction);

hd_status hd_evaluate_tensor(hd_env *env, const hd_expr *expr, hd_tensor *out, hd_error *err);

// What the views in the expression broadcast to.
hd_status hd_evaluate_extents(hd_env *env, const hd_expr *expr, hd_extents *out, hd_error *err);

// Whether two axes have the same length in every run.
bool hd_axes_agree(hd_env *env, const hd_extents *a, uint32_t a_axis, const hd_extents *b,
                   uint32_t b_axis);

// "[4, up to 8]".
const char *hd_extents_format(const hd_extents *size, hd_arena *arena);

// As hd_env.measure.
hd_status hd_measure_view(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err);

// In every run.
bool hd_is_one_element(const hd_extents *size);

// Whether its value depends on the buffer's, and whether it does which elements a view is.
bool hd_expr_reads(const hd_env *env, const hd_expr *expr, uint32_t buffer);
bool hd_subscripts_read(const hd_env *env, const hd_expr *view, uint32_t buffer);

#endif
