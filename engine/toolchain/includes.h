// The headers that a source may read.
#ifndef HD_TOOLCHAIN_INCLUDES_H
#define HD_TOOLCHAIN_INCLUDES_H

#include "engine/base/table.h"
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

#endif
