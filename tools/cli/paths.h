// The names of files. Nothing here touches one.
#ifndef HEDDLE_CLI_PATHS_H
#define HEDDLE_CLI_PATHS_H

#include "tools/cli/cli.h"

// A path that leads to the file, where "-" stands for standard input or output.
const char *input_path(const char *given);
const char *output_path(const char *given);

// What follows the last slash.
const char *name_of(const char *path);
// The caller frees the results of these.
char *folder_of(const char *path);
char *join(const char *start, const char *ending);

// The file of a plugin that has been loaded, which the dynamic loader may have searched for.
const char *plugin_path(const char *name);

#endif
