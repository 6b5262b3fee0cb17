// Quantities with units, to and from text.
#ifndef HD_BASE_UNITS_H
#define HD_BASE_UNITS_H

#include "engine/base/arena.h"

// Reads "40us" or "1.5 ms". False if the text is no such thing, or is negative.
bool hd_parse_duration(const char *text, double *ns);

// "1.5 ms", "64 KiB".
const char *hd_format_duration(double ns, hd_arena *arena);
const char *hd_format_bytes(uint64_t bytes, hd_arena *arena);

// A clock that only goes forward.
uint64_t hd_now_ns(void);

#endif
