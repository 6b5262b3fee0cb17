// A complex line is two lines of its parts, each with twice the step.
#include "kernels/planes.h"

#include "kernels/element.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PART(T, widen, narrow)                                                             \
  static void load_##T(const char *first, int64_t step, int64_t count, double *to) {       \
    for (int64_t i = 0; i < count; i++) to[i] = widen(((const hd_##T *)first)[i * step]);  \
  }                                                                                        \
  static void store_##T(char *first, int64_t step, int64_t count, const double *from) {    \
    for (int64_t i = 0; i < count; i++) ((hd_##T *)first)[i * step] = narrow(from[i]);     \
  }
// NOLINTEND(bugprone-macro-parentheses)

PART(f16, hd_to_f32_f16, hd_to_f16_f64)
PART(bf16, hd_to_f32_bf16, hd_to_bf16_f64)
PART(f32, (double), (float))
PART(f64, (double), (double))

static const struct {
  void (*load)(const char *first, int64_t step, int64_t count, double *to);
  void (*store)(char *first, int64_t step, int64_t count, const double *from);
} PARTS[HD_TYPE_COUNT] = {
    [HEDDLE_F16] = {load_f16, store_f16}, [HEDDLE_BF16] = {load_bf16, store_bf16},
    [HEDDLE_F32] = {load_f32, store_f32}, [HEDDLE_F64] = {load_f64, store_f64},
};
// clang-format on

void hd_line_load(hd_line line, hd_planes to) {
  hd_type part = hd_type_part(line.type);
  int64_t step = part == line.type ? line.step : 2 * line.step;
  PARTS[part].load(line.first, step, line.count, to.real);
  if (part != line.type)
    PARTS[part].load(line.first + hd_type_size(part), step, line.count, to.imag);
}

void hd_line_store(hd_line line, hd_planes from) {
  hd_type part = hd_type_part(line.type);
  int64_t step = part == line.type ? line.step : 2 * line.step;
  PARTS[part].store(line.first, step, line.count, from.real);
  if (part != line.type)
    PARTS[part].store(line.first + hd_type_size(part), step, line.count, from.imag);
}
