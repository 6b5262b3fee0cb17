// Copies PTX from a user's module into a module of wrappers.
#ifndef HD_CODEGEN_WRAPPER_BODY_H
#define HD_CODEGEN_WRAPPER_BODY_H

#include "engine/codegen/wrapper.h"

// Adds the functions and variables that the body uses, where the module lacks them.
void hd_copy_needs(const hd_body *body, hd_wrapper_module *module, hd_arena *scratch);

// The wait for the previous launch to end, if `form` overlaps it.
void hd_write_wait(const hd_wrapper_form *form, hd_text *text);

// The body, in braces of its own. It reads its arguments from the row at `$hd_row`, and what `form`
// changes of its geometry from `$hd_ctaid_x` and so on. Where it may be a link of a chain, it ends
// by going to `$hd_done`.
void hd_copy_body(const hd_body *body, const hd_wrapper_form *form, hd_wrapper_module *module,
                  hd_arena *scratch);

#endif
