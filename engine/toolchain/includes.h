// The headers that a source may read.
#ifndef HD_TOOLCHAIN_INCLUDES_H
#define HD_TOOLCHAIN_INCLUDES_H

#include "engine/toolchain/job.h"

// Appends the path and the text of each to `into`, taking every #include as if it were reached.
// False where there may be others, as for `#include MACRO`.
bool hd_append_includes(const hd_compile_job *job, hd_text *into);

// The path of each, where `more_folders` are searched too. The keys in saved profiles depend on the
// order of this list.
hd_strings hd_list_includes(const hd_compile_job *job, hd_strings more_folders, hd_arena *arena);

#endif
