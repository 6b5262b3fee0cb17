// Numbers in machine files and profiles, which are literals rather than expressions.
// A key that is missing leaves *out as it is.
#ifndef HD_LOAD_QUANTITIES_H
#define HD_LOAD_QUANTITIES_H

#include "engine/load/fields.h"

hd_status hd_read_whole(const hd_yaml *node, const char *what, uint32_t least, uint32_t most,
                        uint32_t *out, hd_error *err);

hd_status hd_field_whole(const hd_yaml *mapping, const char *key, uint32_t least, uint32_t most,
                         uint32_t *out, hd_error *err);
hd_status hd_field_duration(const hd_yaml *mapping, const char *key, double *ns, hd_error *err);
// These three are above zero.
hd_status hd_field_ratio(const hd_yaml *mapping, const char *key, double *out, hd_error *err);
hd_status hd_field_bytes(const hd_yaml *mapping, const char *key, uint64_t *out, hd_error *err);
hd_status hd_field_bandwidth(const hd_yaml *mapping, const char *key, double *out, hd_error *err);

// The root must be a mapping with `key: 1`. `what` is "a machine file" or the like.
hd_status hd_check_version(const hd_yaml *root, const char *key, const char *what, hd_error *err);

#endif
