// The fewer the threads, the more of their sections are exact. One thread's are, but for what data
// decides.
#include "engine/footprint/footprint.h"

typedef struct {
  hd_section_test test;
  const void *context;
  uint32_t *effort;
  hd_arena *arena, *scratch;
  hd_witness *out;
} search;

static hd_verdict judge(const search *s, const hd_footprint_query *query) {
  hd_arena_clear(s->arena);
  hd_footprint found = hd_find_footprint(query, s->arena, s->scratch);
  hd_verdict verdict = HD_CANNOT;
  for (uint32_t k = 0; k < found.sections.count && verdict != HD_DOES; k++) {
    s->out->section = found.sections.items[k];
    if (s->out->section.depends_on_data) continue;
    hd_verdict own = s->test(s->context, &found, k, s->arena, &s->out->element);
    verdict = HD_MAX(verdict, own);
  }
  return verdict;
}

static bool bisect(const search *s, hd_footprint_query query, bool is_certain) {
  if (!is_certain && !*s->effort) return false;
  *s->effort -= !is_certain;
  hd_verdict verdict = judge(s, &query);
  if (verdict == HD_CANNOT) return false;
  for (uint32_t k = HD_INDEX_COUNT; k-- > 0;) {
    if (query.end[k] - query.first[k] == 1) continue;
    hd_footprint_query upper = query;
    query.end[k] = upper.first[k] = query.first[k] + (query.end[k] - query.first[k]) / 2;
    return bisect(s, query, verdict == HD_DOES) || bisect(s, upper, verdict == HD_DOES);
  }
  for (uint32_t axis = 0; axis < 3; axis++) {
    s->out->thread[axis] = query.first[axis];
    s->out->block[axis] = query.first[3 + axis];
  }
  return verdict == HD_DOES;
}

bool hd_find_witness(const hd_footprint_query *query, hd_section_test test, const void *context,
                     uint32_t *effort, hd_arena *arena, hd_witness *out) {
  search s = {test, context, effort, hd_arena_child(arena), hd_arena_child(arena), out};
  bool is_found = bisect(&s, *query, true);
  hd_arena_clear(s.arena);
  return is_found;
}
