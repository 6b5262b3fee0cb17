// Views that a kernel uses as scratch, and so leaves undefined.
#ifndef HD_PASSES_CHECK_SCRATCH_H
#define HD_PASSES_CHECK_SCRATCH_H

#include "engine/ir/program.h"

// The program, with `is_scratch` set on the temps that are nothing else. Refuses a read of a temp's
// elements that may have been scratch last.
hd_status hd_check_scratch(const hd_program *program, hd_arena *arena, const hd_program **out,
                           hd_error *err);

#endif
