// The kernels that evaluate the condition of a `while` or an `if`, in the forms that ir/abi.h
// describes.
#ifndef HD_CODEGEN_CONDITION_KERNEL_H
#define HD_CODEGEN_CONDITION_KERNEL_H

#include "engine/codegen/writer.h"

// What has to come before the first kernel that sets a handle.
extern const char HD_SETTER_PRELUDE[];

// The launch goes in `arena`, the text in `scratch`.
hd_kernel_source hd_write_condition_kernel(const hd_program *program, const hd_step *step,
                                           bool sets_handle, hd_arena *arena, hd_arena *scratch);
// A setter with a condition that always holds, and so only counts the rounds of a `repeat`.
hd_kernel_source hd_write_counting_kernel(hd_arena *arena, hd_arena *scratch);

#endif
