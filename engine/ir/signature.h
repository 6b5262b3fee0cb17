// Checks declarations against compiled code. The driver copies arguments as bytes, so a double
// given for a float would go unnoticed.
#ifndef HD_IR_SIGNATURE_H
#define HD_IR_SIGNATURE_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"

// Fails unless the kernel's `args` match its function's parameters in number, size and known kind.
hd_status hd_check_signature(const hd_kernel *kernel, const hd_kernel_info *entry, hd_arena *arena,
                             hd_error *err);

#endif
