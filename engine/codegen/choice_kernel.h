// The kernels that test the condition of a `while` or an `if`, in the forms that ir/abi.h
// describes.
#ifndef HD_CODEGEN_CHOICE_KERNEL_H
#define HD_CODEGEN_CHOICE_KERNEL_H

#include "engine/codegen/writer.h"

// What has to come before the first kernel that steers.
extern const char HD_STEERING_PRELUDE[];

// The launch goes in `arena`, the text in `scratch`.
hd_kernel_source hd_write_test_kernel(const hd_program *program, const hd_step *step, bool steers,
                                      hd_arena *arena, hd_arena *scratch);
// One that steers with a condition that always holds, and so only counts the rounds of a `repeat`.
hd_kernel_source hd_write_counting_kernel(hd_arena *arena, hd_arena *scratch);

#endif
