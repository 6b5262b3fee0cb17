// Array files of which each rank writes only its own regions. All ranks must see the same files.
#ifndef HEDDLE_CLI_SHARED_FILES_H
#define HEDDLE_CLI_SHARED_FILES_H

#include "tools/cli/cli.h"

// Zeros for all of a buffer, of which only the pages that are written take memory.
void *reserve_buffer(const heddle_buffer_info *info);
void release_buffer(const heddle_buffer_info *info, void *data);

// Refuses a file that ranks cannot write together.
void check_shared_outputs(const arguments *args, communicator members);

// Collective. No output is replaced until all ranks have written all of them. Exits where it fails.
void write_shared_outputs(const arguments *args, communicator members, const heddle_plan *plan,
                          heddle_exec *exec);

#endif
