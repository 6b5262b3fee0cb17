// The preprocessor's directives in a source, found by their # alone. So one that is in a comment or
// under a false #if counts too.
#ifndef HD_TOOLCHAIN_DIRECTIVES_H
#define HD_TOOLCHAIN_DIRECTIVES_H

#include "engine/base/text.h"

// Past spaces, comments and escaped line ends.
const char *hd_skip_blank(const char *at);

// The name of the next directive, such as "ifdef X...", or NULL.
const char *hd_next_directive(const char *at);

// Whether an #if in these sources tests a macro that nvcc may define otherwise than NVRTC: any but
// the sources' own and those of headers.h. O(length).
bool hd_tests_unknown_macro(hd_strings texts, hd_strings options, hd_arena *arena);

#endif
