// Saves the files of one command together: all are complete before the first is replaced, and a
// failure or a signal before that leaves nothing behind.
#ifndef HEDDLE_CLI_SAVING_H
#define HEDDLE_CLI_SAVING_H

#include "tools/cli/cli.h"

// Writes the contents of file number `index`. It must not exit.
typedef heddle_status (*file_writer)(void *context, size_t index, heddle_output *output,
                                     heddle_error **err);

// Replaces the files in their order. Exits where it fails.
void save_files(const char *const *paths, size_t count, file_writer write, void *context);

void save_text(const char *path, const char *text);

#endif
