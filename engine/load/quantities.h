// Numbers that are literals rather than expressions: costs, and all in machine files and profiles.
// For the hd_field_ functions, a key that is missing leaves *out as it is.
#ifndef HD_LOAD_QUANTITIES_H
#define HD_LOAD_QUANTITIES_H

#include "engine/ir/machine.h"
#include "engine/load/fields.h"

// The most that `sm_count` may be. It goes with the greatest `speed`, so a saved machine loads
// again.
enum { HD_MAX_SM_COUNT = 1000000 * HD_REFERENCE_SM_COUNT };

// `key` is the one that the node is under.
hd_status hd_read_whole(const hd_yaml *node, const char *key, uint32_t least, uint32_t most,
                        uint32_t *out, hd_error *err);
hd_status hd_read_duration(const hd_yaml *node, const char *key, double *ns, hd_error *err);

hd_status hd_field_whole(const hd_yaml *mapping, const char *key, uint32_t least, uint32_t most,
                         uint32_t *out, hd_error *err);
hd_status hd_field_duration(const hd_yaml *mapping, const char *key, double *ns, hd_error *err);
// These three are above zero.
hd_status hd_field_ratio(const hd_yaml *mapping, const char *key, double *out, hd_error *err);
hd_status hd_field_bytes(const hd_yaml *mapping, const char *key, uint64_t *out, hd_error *err);
hd_status hd_field_bandwidth(const hd_yaml *mapping, const char *key, double *out, hd_error *err);

#endif
