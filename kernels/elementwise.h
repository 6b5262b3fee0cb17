// One term of a formula over a block of elements: tight loops that the compiler can vectorise.
#ifndef HD_KERNELS_ELEMENTWISE_H
#define HD_KERNELS_ELEMENTWISE_H

#include "engine/ir/formula.h"

// `out` overlaps no input. `type` is that of the operands, or of the last two for `where`.
void hd_elementwise_apply(hd_op op, hd_type type, const void *const args[3], void *out,
                          size_t count);
void hd_elementwise_convert(hd_type from, const void *in, hd_type to, void *out, size_t count);

#endif
