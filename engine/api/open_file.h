// Reading a call's files, so that an error quotes the file that it is in.
#ifndef HD_API_OPEN_FILE_H
#define HD_API_OPEN_FILE_H

#include "engine/api/boundary.h"

// Makes it the call's source, decoded and ended by a NUL. The file is read unless its text is
// given.
heddle_status hd_open_source(hd_call *call, hd_source source);

// *out lives in the call's scratch, and is NULL for a NULL path.
heddle_status hd_open_topology(hd_call *call, const char *path, const hd_topology **out);
heddle_status hd_open_profile(hd_call *call, const char *path, const hd_profile **out);

#endif
