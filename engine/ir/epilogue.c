// GELU can be written in many ways, so a formula of sums, products and tanh is recognised by its
// values. ReLU is not taken: some of cuBLASLt's kernels turn a NaN into 0, and others keep it.
#include "engine/ir/epilogue.h"

#include <math.h>

#include "engine/ir/stitched.h"

enum { MOST_TERMS = 64 };

// ---- The formula

// Through conversions to types that are no narrower than the target's.
static uint32_t unconverted(const hd_formula *formula, uint32_t id) {
  const hd_term *terms = formula->terms;
  hd_type target = terms[formula->count - 1].type;
  while (terms[id].kind == HD_TERM_CONVERT &&
         (terms[id].type == HEDDLE_F32 || terms[id].type == target))
    id = terms[id].args[0];
  return id;
}

static bool loads(const hd_formula *formula, uint32_t id, uint32_t access) {
  const hd_term *term = &formula->terms[unconverted(formula, id)];
  return term->kind == HD_TERM_LOAD && term->id == access;
}

// Whether the term is the product, plus the bias unless that is HD_NONE.
static bool is_argument(const hd_formula *formula, uint32_t id, uint32_t product, uint32_t bias) {
  if (bias == HD_NONE) return loads(formula, id, product);
  const hd_term *sum = &formula->terms[unconverted(formula, id)];
  return sum->kind == HD_TERM_OP && sum->op == HD_OP_ADD &&
         ((loads(formula, sum->args[0], product) && loads(formula, sum->args[1], bias)) ||
          (loads(formula, sum->args[0], bias) && loads(formula, sum->args[1], product)));
}

static double apply(hd_op op, double a, double b) {
  switch (op) {
    case HD_OP_ADD: return a + b;
    case HD_OP_MUL: return a * b;
    case HD_OP_DIV: return a / b;
    case HD_OP_pow: return pow(a, b);
    case HD_OP_tanh: return tanh(a);
    default: return NAN;
  }
}

// NaN where it depends on anything else, or has any other operation.
static double value_at(const hd_formula *formula, uint32_t product, uint32_t bias,
                       double argument) {
  double values[MOST_TERMS] = {0};
  for (uint32_t id = 0; id < formula->count; id++) {
    const hd_term *term = &formula->terms[id];
    bool is_number = term->kind == HD_TERM_LITERAL || term->kind == HD_TERM_CONSTANT;
    values[id] = is_argument(formula, id, product, bias) ? argument
                 : is_number && !hd_type_is_complex(term->type)
                     ? hd_value_real(term->type, term->value)
                 : unconverted(formula, id) != id ? values[term->args[0]]
                 : term->kind == HD_TERM_OP && !hd_type_is_integer(term->type)
                     ? apply(term->op, values[term->args[0]], values[term->args[1]])
                     : NAN;
  }
  return values[formula->count - 1];
}

static bool is_gelu(const hd_formula *formula, uint32_t product, uint32_t bias) {
  static const double POINTS[] = {-1e4, -6, -2.7, -1.3, -0.4, 1e-3, 0.6, 1.7, 3.1, 40, 1e4};
  for (size_t i = 0; i < HD_COUNT(POINTS); i++)
    if (!(fabs(value_at(formula, product, bias, POINTS[i]) - hd_gelu(POINTS[i])) <=
          1e-6 * fabs(POINTS[i])))
      return false;
  return true;
}

// ---- The operands

static bool is_aligned(const hd_program *program, const hd_view *view, int64_t pitch) {
  return !program->buffers.items[view->buffer].is_unaligned &&
         (hd_view_start(program, view) | pitch) * hd_type_size(hd_view_type(program, view)) %
                 HD_EPILOGUE_ALIGNMENT ==
             0;
}

static bool may_have_epilogue(const hd_program *program, const hd_task *product) {
  const hd_library_call *call = product->call;
  if (!call || call->kind != HD_CALL_GEMM || call->gemm.has_factors || !call->gemm.alpha ||
      call->loop_count || call->batch.extent > 1 || call->source_type != call->target_type ||
      hd_type_widened(call->source_type) != HEDDLE_F32)
    return false;
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++)
    if (!is_aligned(program, &product->accesses[i].view, call->gemm.pitches[i])) return false;
  return true;
}

// The step from one row to the next of an access that goes over the map's domain as over an m by n
// matrix; or else -1.
static int64_t find_pitch(const hd_program *program, const hd_task *map, uint32_t access,
                          const hd_gemm *gemm) {
  heddle_shape domain = hd_map_shape_of(map);
  hd_affine_access own =
      hd_map_access(program, map->map, access, &map->accesses[access].view, domain.rank);
  uint32_t last = domain.rank - 1;
  if (domain.rank < 2 || domain.extents[last] != gemm->n || own.strides[last] != 1) return -1;
  int64_t pitch = hd_stride_along(&own, &domain, 0, last);
  for (uint32_t axis = 0; !pitch && axis < last; axis++)
    if (own.strides[axis] && domain.extents[axis] > 1) return -1;
  return pitch;
}

// Finds which of the map's reads is the product, and which the bias.
static bool find_reads(const hd_program *program, const hd_task *product, const hd_task *map,
                       uint32_t *of_product, uint32_t *of_bias) {
  const hd_gemm *gemm = &product->call->gemm;
  const hd_view *c = &product->accesses[HD_GEMM_C].view;
  *of_product = *of_bias = HD_NONE;
  for (uint32_t a = 1; a < map->access_count; a++) {
    const hd_view *view = &map->accesses[a].view;
    int64_t pitch = find_pitch(program, map, a, gemm);
    if (*of_product == HD_NONE && hd_views_coincide(view, c) && pitch == gemm->pitches[HD_GEMM_C])
      *of_product = a;
    else if (*of_bias == HD_NONE && !pitch &&
             hd_view_type(program, view) == product->call->target_type &&
             is_aligned(program, view, 0) && !hd_views_overlap(view, c) &&
             !hd_views_overlap(view, &map->accesses->view))
      *of_bias = a;
    else
      return false;
  }
  return *of_product != HD_NONE;
}

static bool may_be_target(const hd_program *program, const hd_task *product, const hd_view *target,
                          int64_t pitch) {
  const hd_access *c = &product->accesses[HD_GEMM_C];
  return pitch > 0 && is_aligned(program, target, pitch) &&
         hd_view_type(program, target) == product->call->target_type &&
         hd_box_volume(&target->box) == hd_box_volume(&c->view.box) &&
         (hd_views_coincide(target, &c->view) ||
          (c->mode == HD_WRITE && !hd_views_overlap(target, &c->view))) &&
         !hd_views_overlap(target, &product->accesses[HD_GEMM_A].view) &&
         !hd_views_overlap(target, &product->accesses[HD_GEMM_B].view);
}

// cuBLASLt's tanh is good to 4e-6 of GELU's argument, which is too coarse for all of f32.
bool hd_add_epilogue(const hd_program *program, const hd_task *product, const hd_task *map,
                     hd_arena *arena, hd_task *out) {
  uint32_t of_product, of_bias;
  if (!may_have_epilogue(program, product) || map->kind != HD_TASK_MAP || map->map->reduction ||
      map->map->domain || map->map->sweeps || map->map->stored_count ||
      map->map->formula.count > MOST_TERMS ||
      !find_reads(program, product, map, &of_product, &of_bias))
    return false;
  const hd_formula *formula = &map->map->formula;
  hd_library_call call = *product->call;
  call.gemm.pitches[HD_GEMM_C] = find_pitch(program, map, 0, &call.gemm);
  call.gemm.has_bias = of_bias != HD_NONE;
  call.gemm.has_gelu = (hd_type_is_half(call.target_type) || call.gemm.allows_tf32) &&
                       is_gelu(formula, of_product, of_bias);
  if (!may_be_target(program, product, &map->accesses->view, call.gemm.pitches[HD_GEMM_C]) ||
      !(call.gemm.has_gelu ||
        (call.gemm.has_bias && is_argument(formula, formula->count - 1, of_product, of_bias))))
    return false;
  out->access_count = product->access_count + call.gemm.has_bias;
  hd_access *accesses = HD_NEW_ARRAY(arena, hd_access, out->access_count);
  for (uint32_t a = 0; a < HD_CALL_OPERANDS; a++) accesses[a] = product->accesses[a];
  accesses[HD_GEMM_C].view = map->accesses->view;
  if (call.gemm.has_bias) accesses[HD_GEMM_BIAS] = map->accesses[of_bias];
  accesses[out->access_count - 1] = product->accesses[product->access_count - 1];
  out->accesses = accesses;
  out->call = HD_COPY_ARRAY(arena, hd_library_call, &call, 1);
  return true;
}
