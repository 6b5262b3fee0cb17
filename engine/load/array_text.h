// Tells text from raw elements.
#ifndef HD_LOAD_ARRAY_TEXT_H
#define HD_LOAD_ARRAY_TEXT_H

#include "engine/base/file.h"

// For at most HD_ARRAY_FORMAT_BYTES of a file's start.
bool hd_looks_like_text(hd_bytes first);

#endif
