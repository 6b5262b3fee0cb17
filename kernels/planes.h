// Moves floats and complex numbers between a buffer and arrays of f64, which `gemm` and `fft` work
// in on cpu devices.
#ifndef HD_KERNELS_PLANES_H
#define HD_KERNELS_PLANES_H

#include "engine/ir/type.h"

// Evenly spaced elements of a buffer.
typedef struct {
  hd_type type;
  char *first;
  int64_t step, count;  // In elements.
} hd_line;

// Numbers whose real and imaginary parts are in separate arrays.
typedef struct {
  double *real, *imag;  // Real types leave `imag` alone, and it may then be NULL.
} hd_planes;

static inline hd_planes hd_planes_at(hd_planes planes, int64_t offset) {
  hd_planes moved = {planes.real + offset, planes.imag ? planes.imag + offset : NULL};
  return moved;
}

// Loading is exact, and storing rounds once.
void hd_line_load(hd_line line, hd_planes to);
void hd_line_store(hd_line line, hd_planes from);

#endif
