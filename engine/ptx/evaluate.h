// What an instruction computes in one thread, as the PTX manual has it. Where the manual leaves a
// result open, it is an H100's; but the approximate instructions are as exact as the C library.
#ifndef HD_PTX_EVALUATE_H
#define HD_PTX_EVALUATE_H

#include "engine/ptx/instruction.h"

// For one that only computes. `in` has its sources, whose bits beyond their types mean nothing, and
// zeros after them.
void hd_ptx_evaluate(const hd_ptx_instruction *i, const uint64_t in[HD_MOST_SOURCES],
                     uint64_t out[HD_MOST_RESULTS]);

// What an atomic leaves in the place of one element, or a `redux` makes of two values. `c` is for
// cas.
uint64_t hd_ptx_combine(const hd_ptx_instruction *i, bool is_shared, uint64_t old, uint64_t b,
                        uint64_t c);

// ---- The parts of those. A pair is taken one half at a time.

// out[1] is the carry.
void hd_evaluate_integers(const hd_ptx_instruction *i, hd_ptx_type type, const uint64_t *in,
                          uint64_t *out);
uint64_t hd_evaluate_floats(const hd_ptx_instruction *i, hd_ptx_type type, const uint64_t *in);
uint64_t hd_convert(const hd_ptx_instruction *i, hd_ptx_type to, uint64_t value);

#endif
