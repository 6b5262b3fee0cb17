// A vertex's ancestry is the union of its sources', each shifted by its distance.
#include "engine/passes/rewrite/batching.h"

enum { REACH = 128 };

static int compare_latest_first(const void *a, const void *b) {
  return HD_ORDER(*(const uint32_t *)b, *(const uint32_t *)a);
}

static bool precedes(const hd_ancestry *ancestry, uint32_t id, uint32_t earlier) {
  return earlier < ancestry->settled_end ||
         (id - earlier <= REACH && ancestry->nearest >> (id - earlier - 1) & 1);
}

hd_ancestry hd_prune(const hd_ancestry *known, uint32_t id, hd_ids *sources) {
  hd_sort(sources->items, sources->count, sizeof *sources->items, compare_latest_first);
  hd_ancestry own = {0};
  uint32_t kept = 0;
  for (uint32_t i = 0; i < sources->count; i++) {
    uint32_t source = sources->items[i];
    if (precedes(&own, id, source) || (kept && sources->items[kept - 1] == source)) continue;
    sources->items[kept++] = source;
    if (id - source <= REACH) own.nearest |= (known[source].nearest << 1 | 1) << (id - source - 1);
    own.settled_end = HD_MAX(own.settled_end, known[source].settled_end);
    own.settled_end += own.settled_end == source;
  }
  sources->count = kept;
  while (own.settled_end < id && precedes(&own, id, own.settled_end)) own.settled_end++;
  return own;
}
