// Compares four list schedules: all on one device, splits and loops in bands, unconnected parts
// dealt out whole, and HEFT (Topcuoglu, Hariri and Wu, IEEE TPDS 2002). The first two are called
// regular. A local search then starts from the best.
#include <math.h>

#include "engine/passes/place/improve.h"

// To replace a regular placement, another must also gain this much in each round.
static const double REGULARITY_NS = 2000;

// ---- Priorities

static double mean_duration_ns(const hd_problem *problem, uint32_t vertex) {
  double sum_ns = 0;
  for (uint32_t d = 0; d < problem->program->device_count; d++)
    sum_ns += hd_problem_cost(problem, vertex, d).duration_ns;
  return sum_ns / problem->program->device_count;
}

static double mean_crossing_ns(const hd_paths *paths, uint64_t bytes) {
  uint32_t count = paths->machine->device_count;
  double sum_ns = 0;
  for (uint32_t from = 0; from < count; from++)
    for (uint32_t to = 0; to < count; to++) sum_ns += hd_crossing_ns(paths, from, to, bytes);
  return count > 1 ? sum_ns / (count * (count - 1)) : 0;
}

// The longest path from each vertex to the end, at mean costs.
static double *upward_ranks(const hd_problem *problem, hd_arena *arena) {
  enum { SAMPLE_BYTES = 1 << 30 };
  double fixed_ns = mean_crossing_ns(problem->paths, 1);
  double per_byte_ns = (mean_crossing_ns(problem->paths, SAMPLE_BYTES) - fixed_ns) / SAMPLE_BYTES;
  const hd_outline *outline = &problem->dependences->outline;
  double *ranks_ns = HD_NEW_ARRAY(arena, double, problem->vertex_count);
  for (uint32_t r = outline->basic_blocks.count; r-- > 0;) {
    for (uint32_t i = outline->basic_blocks.items[r].vertices.count; i-- > 0;) {
      uint32_t vertex = outline->basic_blocks.items[r].vertices.items[i];
      double tail_ns = 0;
      HD_FOR_OUT(edge, &problem->dependences->dag, vertex) {
        double crossing_ns = edge->bytes ? fixed_ns + per_byte_ns * (double)edge->bytes : 0;
        tail_ns =
            fmax(tail_ns, ranks_ns[edge->to] + crossing_ns * hd_problem_edge_rounds(problem, edge));
      }
      ranks_ns[vertex] = tail_ns + problem->rounds[vertex] * mean_duration_ns(problem, vertex);
    }
  }
  return ranks_ns;
}

// ---- Candidates

// The user's pins, with every other vertex on `device`, which may be HD_NONE.
static uint32_t *pins_or(const hd_problem *problem, uint32_t device, hd_arena *arena) {
  uint32_t *devices = HD_NEW_ARRAY(arena, uint32_t, problem->vertex_count);
  for (uint32_t v = 0; v < problem->vertex_count; v++)
    devices[v] = hd_problem_pin(problem, v) == HD_NONE ? device : hd_problem_pin(problem, v);
  return devices;
}

// Parts of a split, and instances in a `for`, dealt out in bands. HEFT sees one task at a time, so
// it breaks ties between like parts differently in each node, and scatters a buffer's rows.
static uint32_t *in_bands(const hd_problem *problem, bool by_memory, hd_arena *arena) {
  const hd_machine *machine = problem->paths->machine;
  double ends[HD_MAX_DEVICES];
  hd_band_ends(machine, by_memory, ends);
  uint32_t *devices = pins_or(problem, HD_NONE, arena);
  for (uint32_t t = 0; t < problem->program->tasks.count; t++) {
    double band_position = problem->program->tasks.items[t].band_position;
    if (devices[t] != HD_NONE || band_position < 0) continue;
    uint32_t d = 0;
    while (d + 1 < machine->device_count && ends[d] <= band_position) d++;
    devices[t] = d;
  }
  return devices;
}

static uint32_t fastest_device(const hd_machine *machine) {
  uint32_t fastest = 0;
  for (uint32_t d = 1; d < machine->device_count; d++)
    if (machine->devices[d].speed > machine->devices[fastest].speed) fastest = d;
  return fastest;
}

typedef struct {
  hd_schedule schedule;
  hd_origin origin;
} candidate;

// Tests always join branches that are on one device. Work moves only where that is faster.
static hd_schedule gather_conditionals(const hd_problem *problem, const double *ranks_ns,
                                       hd_schedule schedule, bool moves_work, hd_arena *arena) {
  const uint32_t *devices = hd_gather_conditionals(problem, &schedule, false, arena);
  if (devices) schedule = hd_list_schedule(problem, ranks_ns, devices, NULL, arena);
  devices = moves_work ? hd_gather_conditionals(problem, &schedule, true, arena) : NULL;
  if (!devices) return schedule;
  hd_schedule other = hd_list_schedule(problem, ranks_ns, devices, NULL, arena);
  return other.makespan_ns < schedule.makespan_ns ? other : schedule;
}

static candidate make_candidate(const hd_problem *problem, const double *ranks_ns,
                                const uint32_t *devices, hd_origin origin, hd_arena *arena) {
  candidate made = {hd_list_schedule(problem, ranks_ns, devices, NULL, arena), origin};
  made.schedule =
      gather_conditionals(problem, ranks_ns, made.schedule, origin != HD_FROM_MEMORY, arena);
  const uint32_t *rearranged =
      origin == HD_FROM_ONE_DEVICE ? NULL : hd_rearrange_devices(problem, &made.schedule, arena);
  if (!rearranged) return made;
  hd_schedule other = hd_list_schedule(problem, ranks_ns, rearranged, NULL, arena);
  if (other.makespan_ns <= made.schedule.makespan_ns) made.schedule = other;
  return made;
}

static candidate faster(candidate first, candidate second) {
  return second.schedule.makespan_ns < first.schedule.makespan_ns ? second : first;
}

static bool has_bands(const hd_program *program) {
  for (uint32_t t = 0; t < program->tasks.count; t++)
    if (program->tasks.items[t].band_position >= 0) return true;
  return false;
}

static candidate regular_candidate(const hd_problem *problem, const double *ranks_ns,
                                   hd_arena *arena) {
  const uint32_t *on_one = pins_or(problem, fastest_device(problem->paths->machine), arena);
  candidate alone = make_candidate(problem, ranks_ns, on_one, HD_FROM_ONE_DEVICE, arena);
  if (problem->program->device_count == 1 || !has_bands(problem->program)) return alone;
  return faster(alone, make_candidate(problem, ranks_ns, in_bands(problem, false, arena),
                                      HD_FROM_BANDS, arena));
}

static candidate irregular_candidate(const hd_problem *problem, const double *ranks_ns,
                                     hd_arena *arena) {
  candidate heft =
      make_candidate(problem, ranks_ns, pins_or(problem, HD_NONE, arena), HD_FROM_SEARCH, arena);
  const uint32_t *dealt = hd_deal_islands(problem, arena);
  if (!dealt) return heft;
  return faster(heft, make_candidate(problem, ranks_ns, dealt, HD_FROM_SEARCH, arena));
}

static candidate fastest_candidate(const hd_problem *problem, const double *ranks_ns,
                                   hd_arena *arena) {
  candidate regular = regular_candidate(problem, ranks_ns, arena);
  if (problem->program->device_count == 1) return regular;
  hd_schedule best = faster(regular, irregular_candidate(problem, ranks_ns, arena)).schedule;
  best = hd_search(problem, ranks_ns, &best, 1, arena);
  best = gather_conditionals(problem, ranks_ns, best, true, arena);
  double most_rounds = 1;
  for (uint32_t v = 0; v < problem->vertex_count; v++)
    most_rounds = fmax(most_rounds, problem->rounds[v]);
  bool wins =
      best.makespan_ns * HD_REGULARITY + REGULARITY_NS * most_rounds < regular.schedule.makespan_ns;
  return wins ? (candidate){best, HD_FROM_SEARCH} : regular;
}

static candidate choose(const hd_problem *problem, hd_aim aim, hd_arena *arena) {
  const double *ranks_ns = upward_ranks(problem, arena);
  if (aim == HD_AIM_FASTEST) return fastest_candidate(problem, ranks_ns, arena);
  if (aim == HD_AIM_BANDS)
    return make_candidate(problem, ranks_ns, in_bands(problem, true, arena), HD_FROM_MEMORY, arena);
  // With none of it usable, each task goes where it leaves the smallest share taken.
  double usable_share = aim == HD_AIM_WITHIN_MEMORY ? 1 : 0;
  hd_memory_use memory_use =
      hd_memory_use_make(problem->program, problem->paths->machine, usable_share, arena);
  return (candidate){
      hd_list_schedule(problem, ranks_ns, pins_or(problem, HD_NONE, arena), &memory_use, arena),
      HD_FROM_MEMORY};
}

// ---- From the schedule to the placement

static void shrink(hd_assignment *assignment, double origin_ns, double rounds) {
  assignment->start_ns = origin_ns + (assignment->start_ns - origin_ns) / rounds;
  assignment->end_ns = origin_ns + (assignment->end_ns - origin_ns) / rounds;
}

// Undoes the stretching of each block, innermost first, to show its first round.
static void show_first_rounds(const hd_problem *problem, const double *block_ends_ns,
                              hd_assignment *assignments) {
  const hd_outline *outline = &problem->dependences->outline;
  const hd_control_block *blocks = problem->program->blocks.items;
  for (uint32_t b = problem->program->blocks.count; b-- > 1;) {
    const hd_basic_block *first = &outline->basic_blocks.items[outline->first_basic_block[b]];
    const hd_basic_block *last = &outline->basic_blocks.items[outline->last_basic_block[b]];
    double start_ns = INFINITY, rounds = fmax((double)blocks[b].rounds, 1);
    for (const hd_basic_block *basic = first; basic <= last; basic++)
      for (uint32_t i = 0; i < basic->vertices.count; i++)
        start_ns = fmin(start_ns, assignments[basic->vertices.items[i]].start_ns);
    if (start_ns == INFINITY) continue;
    assignments[blocks[b].task].start_ns = start_ns;
    assignments[blocks[b].task].end_ns = fmax(start_ns, block_ends_ns[b]);
    for (const hd_basic_block *basic = first; basic <= last; basic++) {
      for (uint32_t i = 0; i < basic->vertices.count; i++)
        shrink(&assignments[basic->vertices.items[i]], start_ns, rounds);
      if (basic->block != b &&
          basic == &outline->basic_blocks.items[outline->first_basic_block[basic->block]])
        shrink(&assignments[blocks[basic->block].task], start_ns, rounds);
    }
  }
}

typedef struct {
  double start_ns;
  uint32_t turn, vertex;
} start;

static int compare_starts(const void *left, const void *right) {
  const start *a = left, *b = right;
  return a->start_ns != b->start_ns ? HD_ORDER(a->start_ns, b->start_ns)
                                    : HD_ORDER(a->turn, b->turn);
}

static hd_ids *order_by_start(const hd_problem *problem, const hd_schedule *schedule,
                              hd_arena *arena) {
  start *starts = HD_NEW_ARRAY(arena, start, schedule->sequence.count);
  for (uint32_t turn = 0; turn < schedule->sequence.count; turn++) {
    uint32_t vertex = schedule->sequence.items[turn];
    starts[turn] = (start){schedule->assignments[vertex].start_ns, turn, vertex};
  }
  hd_sort(starts, schedule->sequence.count, sizeof *starts, compare_starts);
  hd_ids *orders = HD_NEW_ARRAY(arena, hd_ids, problem->dependences->outline.basic_blocks.count);
  for (const start *next = starts; next < starts + schedule->sequence.count; next++)
    if (next->vertex < problem->program->tasks.count)
      HD_PUSH(arena, orders[problem->basic_blocks[next->vertex]], next->vertex);
  return orders;
}

hd_placement hd_place(const hd_program *program, const hd_paths *paths,
                      const hd_dependences *dependences, const hd_costs *costs, hd_aim aim,
                      hd_arena *arena) {
  hd_arena *scratch = hd_arena_child(arena);
  hd_problem problem = hd_problem_make(program, paths, dependences, costs, scratch);
  candidate chosen = choose(&problem, aim, scratch);
  hd_assignment *assignments =
      HD_COPY_ARRAY(arena, hd_assignment, chosen.schedule.assignments, problem.vertex_count);
  hd_placement placement = {assignments, order_by_start(&problem, &chosen.schedule, arena),
                            chosen.schedule.makespan_ns};
  show_first_rounds(&problem, chosen.schedule.block_ends_ns, assignments);
  hd_give_reasons(&problem, chosen.origin, arena, assignments);
  hd_arena_clear(scratch);
  return placement;
}

hd_placement hd_in_file_order(const hd_program *program, const hd_dependences *dependences,
                              hd_placement placement, hd_arena *arena) {
  const hd_outline *outline = &dependences->outline;
  hd_ids *orders = HD_NEW_ARRAY(arena, hd_ids, outline->basic_blocks.count);
  for (uint32_t b = 0; b < outline->basic_blocks.count; b++) {
    const hd_ids *vertices = &outline->basic_blocks.items[b].vertices;
    for (uint32_t i = 0; i < vertices->count; i++)
      if (vertices->items[i] < program->tasks.count) HD_PUSH(arena, orders[b], vertices->items[i]);
  }
  placement.orders = orders;
  return placement;
}
