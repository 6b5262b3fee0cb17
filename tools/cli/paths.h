// Questions about the files on the command line. Nothing here touches one.
#ifndef HEDDLE_CLI_PATHS_H
#define HEDDLE_CLI_PATHS_H

#include <stdio.h>

#include "tools/cli/cli.h"

// Refuses an output that cannot be written, or that would replace another output or the graph.
void check_paths(const arguments *args);
// Where the summary of a run goes: stdout, unless the run writes data there.
FILE *report_file(const arguments *args);

bool is_npy(const char *path);
// Whether it is "-", or something that exists and is neither a file nor a folder.
bool is_pipe(const char *path);
// Whether writing one would replace the other. The files need not exist yet, but their folders do.
bool is_same_target(const char *a, const char *b);

// What follows the last slash.
const char *name_of(const char *path);
// The caller frees the results of these. A path that does not exist yet has no links to follow.
char *folder_of(const char *path);
char *follow_links(const char *path);
char *join(const char *start, const char *ending);

#endif
