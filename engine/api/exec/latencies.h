// Any number of durations in fixed memory: a histogram with 16 bins to each power of two.
#ifndef HD_API_EXEC_LATENCIES_H
#define HD_API_EXEC_LATENCIES_H

#include <stdint.h>

enum { HD_BINS_PER_OCTAVE = 16, HD_BIN_COUNT = 61 * HD_BINS_PER_OCTAVE };

// All zeros is an empty one.
typedef struct {
  uint64_t count, total_ns, least_ns, most_ns;
  uint64_t bins[HD_BIN_COUNT];
} hd_latencies;

void hd_latencies_add(hd_latencies *latencies, uint64_t ns);

// The least duration that `percent` of them do not pass, to within 1 part in 32; 0 if there is
// none.
uint64_t hd_latencies_percentile(const hd_latencies *latencies, uint32_t percent);

#endif
