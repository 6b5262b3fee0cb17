#include "engine/api/exec/latencies.h"

#include "engine/base/arena.h"

void hd_latencies_add(hd_latencies *latencies, uint64_t ns) {
  // What is left of it then has 5 bits at most.
  uint32_t shift = ns < 32 ? 0 : 59 - (uint32_t)__builtin_clzll(ns);
  latencies->bins[(uint64_t)shift * HD_BINS_PER_OCTAVE + (ns >> shift)]++;
  latencies->least_ns = latencies->count++ ? HD_MIN(latencies->least_ns, ns) : ns;
  latencies->most_ns = HD_MAX(latencies->most_ns, ns);
  latencies->total_ns += ns;
}

uint64_t hd_latencies_percentile(const hd_latencies *latencies, uint32_t percent) {
  uint64_t rank = (latencies->count * percent + 99) / 100, bin = 0;
  for (uint64_t seen = latencies->bins[0]; seen < rank;) seen += latencies->bins[++bin];
  uint64_t shift = bin < 32 ? 0 : bin / HD_BINS_PER_OCTAVE - 1;
  uint64_t middle = ((bin - shift * HD_BINS_PER_OCTAVE) << shift) + (UINT64_C(1) << shift) / 2;
  return HD_MIN(HD_MAX(middle, latencies->least_ns), latencies->most_ns);
}
