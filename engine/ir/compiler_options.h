// What a module's `options` say, where more than the compiler has to know.
#ifndef HD_IR_COMPILER_OPTIONS_H
#define HD_IR_COMPILER_OPTIONS_H

#include "engine/ir/program.h"

// The value that was last given to an option such as "-fmad", with one dash or two, after "=" or as
// the next item. NULL where it was given none.
const char *hd_option_value(const hd_module *module, const char *name);

// Whether it has -Xptxas, or another option that changes how its PTX is assembled and that Heddle
// does not pass on when it assembles that PTX again.
bool hd_has_assembler_options(const hd_module *module);

#endif
