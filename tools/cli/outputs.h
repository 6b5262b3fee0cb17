// What a command may write. No output may be another output, or a file that the command reads,
// except in an update in place: see is_update. heddle/files.h says how a file is then written.
#ifndef HEDDLE_CLI_OUTPUTS_H
#define HEDDLE_CLI_OUTPUTS_H

#include "tools/cli/cli.h"

// Refuses an output that cannot be written, or may not be. The graph names files too, so it is
// called once with no plan and again with it.
void check_outputs(const arguments *args, const heddle_plan *plan);

// Refuses `path`, which is to be written for the sake of the output `owner`, if the command uses
// it.
void check_side_file(const arguments *args, const heddle_plan *plan, const char *path,
                     const char *owner);

// Whether two paths are arrays of one .safetensors or .npz file, which is written once for both.
bool share_container(const char *a, const char *b);

// Whether an --out replaces the array of an --in or of its own buffer's `file`, or goes beside
// arrays that are read.
bool is_update(const arguments *args, const heddle_plan *plan, const heddle_setting *output);

// NULL for "-". Exits where it fails.
heddle_output *create_output(const char *path);

// Where the summary of a run goes: stdout, unless the run writes data there.
FILE *report_file(const arguments *args);

#endif
