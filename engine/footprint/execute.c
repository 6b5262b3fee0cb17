// Runs a slice for a query: thoroughly, or if that takes too long, with as few paths as will do.
#include "engine/footprint/machine.h"

enum { FUEL = 200000 };

static hd_path start_path(hd_symbolic_machine *m) {
  const hd_footprint_query *query = m->query;
  hd_path path = {.condition.is_exact = !m->slice->may_exit_in_call,
                  .weight = 1,
                  .registers = HD_NEW_ARRAY(m->arena, const hd_symbolic *, m->slice->slot_count)};
  for (uint32_t k = 0; k < HD_INDEX_COUNT; k++) {
    m->indices[k] =
        hd_new_symbol(&m->symbols, (hd_range){query->first[k], query->end[k] - 1}, HD_INDEX);
    path.weight *= query->end[k] - query->first[k];
  }
  for (uint32_t byte = 0; byte < m->slice->kernel->param_bytes; byte++)
    if (m->slice->is_copied[byte] && query->kinds[byte] >= HD_BYTE_OF_POINTER)
      m->found.escaped |= UINT64_C(1) << (query->kinds[byte] - HD_BYTE_OF_POINTER);
  return path;
}

static bool execute(const hd_footprint_query *query, bool is_thorough, hd_arena *arena,
                    hd_footprint *out) {
  const hd_program_slice *slice = query->slice;
  hd_symbolic_machine m = {.query = query,
                           .slice = slice,
                           .symbols.arena = arena,
                           .waiting = HD_NEW_ARRAY(arena, hd_path *, slice->blocks.count),
                           .fuel = FUEL,
                           .is_thorough = is_thorough,
                           .run_loop = hd_run_loop,
                           .arena = arena};
  hd_path path = start_path(&m);
  hd_round whole = {.header = HD_NONE, .end = slice->blocks.count};
  hd_run_round(&m, &whole, &path);
  for (const hd_path *end = whole.exits; end; end = end->next)
    m.found.work.cycles = HD_MAX(m.found.work.cycles, end->cycles);
  for (uint32_t b = 0; b < slice->blocks.count; b++)
    m.found.work.code_instructions += slice->blocks.items[b].instructions;
  *out = m.found;
  return !hd_has_given_up(&m);
}

hd_footprint hd_find_footprint(const hd_footprint_query *query, hd_arena *arena,
                               hd_arena *scratch) {
  hd_footprint found;
  if (!execute(query, true, scratch, &found) && !execute(query, false, scratch, &found))
    found = (hd_footprint){.failure = "it has too many paths to follow"};
  found.sections.items =
      HD_COPY_ARRAY(arena, hd_section, found.sections.items, found.sections.count);
  found.sections.capacity = found.sections.count;
  found.functions.capacity = found.functions.count *= !found.lacks_functions;
  found.functions.items =
      HD_COPY_ARRAY(arena, hd_access_function, found.functions.items, found.functions.count);
  hd_arena_clear(scratch);
  return found;
}
