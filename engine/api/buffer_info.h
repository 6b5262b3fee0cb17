// A caller's description of a buffer.
#ifndef HD_API_BUFFER_INFO_H
#define HD_API_BUFFER_INFO_H

#include "engine/api/boundary.h"

#define HD_BAD_BUFFER_INFO "the buffer's size, type, shape and bytes do not agree"

// False unless it is sound.
bool hd_read_buffer_info(const heddle_buffer_info *given, heddle_buffer_info *buffer);

#endif
