// The headers that a source may read.
#ifndef HD_TOOLCHAIN_INCLUDES_H
#define HD_TOOLCHAIN_INCLUDES_H

#include "engine/base/table.h"
#include "engine/base/text.h"
#include "engine/toolchain/job.h"

typedef struct {
  hd_strings paths;   // One for each header. The keys in saved profiles depend on their order.
  hd_strings names;   // Every path that led to one.
  hd_table written;   // Their names, as the directives have them.
  hd_strings texts;   // The source's, and then each header's.
  bool has_computed;  // There is an `#include MACRO`.
  bool may_miss;      // There may be others, for that or another reason.
} hd_includes;

// Takes every #include as if it were reached. `more_folders` come before those of the options.
hd_includes hd_find_includes(const hd_compile_job *job, hd_strings more_folders, hd_arena *arena);

// Past spaces, comments and escaped line ends.
const char *hd_skip_blank(const char *at);

// The name of the next directive, such as "ifdef X...", or NULL.
const char *hd_next_directive(const char *at);

// Whether an #if in these sources tests a macro that nvcc may define otherwise than NVRTC: any but
// the sources' own and those of headers.h. O(length).
bool hd_tests_unknown_macro(hd_strings texts, hd_strings options, hd_arena *arena);

#endif
