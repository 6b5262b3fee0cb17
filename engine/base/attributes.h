// Who may use a file, and what else it carries beside its contents.
#ifndef HD_BASE_ATTRIBUTES_H
#define HD_BASE_ATTRIBUTES_H

#include <stdbool.h>
#include <sys/stat.h>

// Gives the open file `fd` the owner, group, permissions and extended attributes of `old`, whose
// status is `info`. An ACL is such an attribute. False if it cannot have them all; it then still
// has no permission that `old` lacks, if only its owner had any.
bool hd_copy_attributes(const char *old, const struct stat *info, int fd);

#endif
