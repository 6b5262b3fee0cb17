// The four float formats of PTX, as bits.
#ifndef HD_PTX_FLOATS_H
#define HD_PTX_FLOATS_H

#include "engine/ptx/instruction.h"

static const hd_ptx_type HD_F16 = {HD_PTX_FLOAT, 16, false}, HD_F32 = {HD_PTX_FLOAT, 32, false},
                         HD_F64 = {HD_PTX_FLOAT, 64, false};

// Exact.
double hd_float_value(hd_ptx_type type, uint64_t bits);
// For a value that the type holds exactly. A NaN is a GPU's: all ones but the sign, or for f64 the
// one given.
uint64_t hd_float_bits(hd_ptx_type type, double value);

// These round once. The first takes magnitude * 2^exponent.
uint64_t hd_round_float(hd_ptx_type type, bool is_negative, uint64_t magnitude, int exponent,
                        hd_ptx_rounding rounding);
uint64_t hd_round_double(hd_ptx_type type, double value, hd_ptx_rounding rounding);

uint64_t hd_float_infinity(hd_ptx_type type);
// A subnormal number becomes a zero of its sign.
uint64_t hd_float_flush(hd_ptx_type type, uint64_t bits);

#endif
