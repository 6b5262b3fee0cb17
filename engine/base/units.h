// Quantities with units, to and from text.
#ifndef HD_BASE_UNITS_H
#define HD_BASE_UNITS_H

#include "engine/base/arena.h"

// Reads a whole text such as "0.5" or "1e-3": decimal, finite, and with no sign.
bool hd_parse_number(const char *text, double *out);
// Reads "40us" or "1.5 ms". False if the text is no such thing, or is negative.
bool hd_parse_duration(const char *text, double *ns);
// Likewise "80GiB" or "16 GB", and "48GB/s".
bool hd_parse_bytes(const char *text, uint64_t *bytes);
bool hd_parse_bandwidth(const char *text, double *bytes_per_second);

// Rounded, for people: "1.5 ms", "64 KiB", "48 GB/s".
const char *hd_format_duration(double ns, hd_arena *arena);
const char *hd_format_bytes(uint64_t bytes, hd_arena *arena);
const char *hd_format_bandwidth(double bytes_per_second, hd_arena *arena);

// For files: short text that reads back as exactly the same value.
const char *hd_spell_number(double value, hd_arena *arena);
const char *hd_spell_duration(double ns, hd_arena *arena);
const char *hd_spell_bytes(uint64_t bytes, hd_arena *arena);
const char *hd_spell_bandwidth(double bytes_per_second, hd_arena *arena);

#endif
