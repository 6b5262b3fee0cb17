// A caller's description of a buffer.
#ifndef HD_API_BUFFER_INFO_H
#define HD_API_BUFFER_INFO_H

#include "engine/api/boundary.h"

// Declares `ours`, a copy of `given`, or returns a misuse unless that is sound.
#define HD_READ_BUFFER_INFO(ours, given, err)          \
  heddle_buffer_info ours;                             \
  HD_REQUIRE(hd_read_buffer_info(given, &(ours)), err, \
             "the buffer's size, type, shape and bytes do not agree")
bool hd_read_buffer_info(const heddle_buffer_info *given, heddle_buffer_info *buffer);

#endif
