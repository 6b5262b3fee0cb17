// Threshold accepting (Dueck and Scheuer, 1990) over what the list scheduler is given: a priority
// for each vertex, and a device for some. The effort is counted in vertices and edges visited,
// never in time, so a plan is the same on every machine. A graph too large for the tries to matter
// gets none.
#include <math.h>
#include <string.h>

#include "engine/passes/place/improve.h"

enum { EFFORT = 48000000, TRIES_A_VERTEX = 100, FEWEST_TRIES = 20, ROUNDS = 4 };
// Finishing a basic block is as much work as this many visits on each device. Assigning a vertex is
// at least as much as this many, however few its edges and the devices are.
static const uint64_t RUN_VISITS = 16, ASSIGNMENT_VISITS = 12;
// How much worse a step may be at the start of a round, as a share of one vertex's part of the
// time.
static const double FIRST_THRESHOLD = 0.3;
static const double GOOD_ENOUGH = 1.0005;  // Times a bound that no schedule can beat.

// What the list scheduler is given.
typedef struct {
  double *priorities;
  uint32_t *devices;
} recipe;

typedef struct {
  const hd_problem *problem;
  hd_ids movable;   // Vertices with work and no pin.
  hd_ids critical;  // Those on the chain that decides the current schedule's length.
  const double *ranks_ns;
  hd_problem farsighted;  // The problem with the outlooks that worked best.
  recipe current, trial, best;
  double current_ns, best_ns, bound_ns, typical_ns;
  uint64_t random;
  hd_arena *arena, *brief;
} searcher;

static recipe new_recipe(uint32_t count, hd_arena *arena) {
  return (recipe){HD_NEW_ARRAY(arena, double, count), HD_NEW_ARRAY(arena, uint32_t, count)};
}

static void copy_recipe(const searcher *s, recipe *to, const recipe *from) {
  memcpy(to->priorities, from->priorities, s->problem->vertex_count * sizeof(double));
  memcpy(to->devices, from->devices, s->problem->vertex_count * sizeof(uint32_t));
}

// Finds the movable vertices, their typical time, and the bound: the longest chain, or an equal
// share of all the work, each at the best device's speed.
static void survey(searcher *s, const hd_ids *sequence) {
  const hd_problem *problem = s->problem;
  hd_arena *arena = s->arena;
  double *ends_ns = HD_NEW_ARRAY(arena, double, problem->vertex_count), longest_ns = 0, work_ns = 0;
  for (uint32_t i = 0; i < sequence->count; i++) {
    uint32_t v = sequence->items[i];
    hd_cost least = {INFINITY, INFINITY};
    for (uint32_t d = 0; d < problem->program->device_count; d++) {
      hd_cost cost = hd_problem_cost(problem, v, d);
      least =
          (hd_cost){fmin(least.duration_ns, cost.duration_ns), fmin(least.busy_ns, cost.busy_ns)};
    }
    HD_FOR_IN(edge, &problem->dependences->dag, v) {
      ends_ns[v] = fmax(ends_ns[v], ends_ns[edge->from]);
    }
    ends_ns[v] += least.duration_ns * problem->rounds[v];
    longest_ns = fmax(longest_ns, ends_ns[v]);
    work_ns += least.busy_ns * problem->rounds[v];
    if (least.duration_ns > 0 && hd_problem_pin(problem, v) == HD_NONE)
      HD_PUSH(arena, s->movable, v);
  }
  s->typical_ns = work_ns / HD_MAX(sequence->count, 1);
  s->bound_ns = fmax(longest_ns, work_ns / problem->program->device_count);
}

static uint32_t any_vertex(searcher *s) {
  return s->movable.items[hd_draw(&s->random, s->movable.count)];
}

// The device of a neighbour, where the data is, or any device.
static uint32_t likely_device(searcher *s, uint32_t vertex) {
  const hd_dag *dag = &s->problem->dependences->dag;
  uint32_t in = hd_dag_in_count(dag, vertex), out = hd_dag_out_count(dag, vertex);
  uint32_t pick = hd_draw(&s->random, 2 * (in + out) + 1), device = HD_NONE;
  if (pick < in + out)
    device = s->trial.devices[pick < in ? dag->in[dag->in_starts[vertex] + pick].from
                                        : dag->out[dag->out_starts[vertex] + pick - in].to];
  return device != HD_NONE ? device : hd_draw(&s->random, s->problem->program->device_count);
}

// Follows, from the end, whatever each vertex had to wait for: its data, or its device.
static void find_critical(searcher *s, const hd_schedule *schedule) {
  const hd_assignment *assignments = schedule->assignments;
  uint32_t source = HD_LAST(schedule->sequence);
  for (uint32_t i = 0; i < schedule->sequence.count; i++)
    if (assignments[schedule->sequence.items[i]].end_ns > assignments[source].end_ns)
      source = schedule->sequence.items[i];
  s->critical.count = 0;
  uint32_t at = source;
  for (uint32_t i = schedule->sequence.count; i-- > 0;) {
    uint32_t v = schedule->sequence.items[i];
    if (v != source && (assignments[v].device != assignments[at].device ||
                        assignments[v].end_ns != assignments[at].start_ns))
      continue;
    at = v;
    if (hd_problem_pin(s->problem, v) == HD_NONE) HD_PUSH(s->arena, s->critical, v);
    double latest_ns = -1;
    HD_FOR_IN(edge, &s->problem->dependences->dag, v) {
      double arrival_ns = assignments[edge->from].end_ns +
                          hd_crossing_ns(s->problem->paths, assignments[edge->from].device,
                                         assignments[v].device, edge->bytes);
      if (arrival_ns > latest_ns) latest_ns = arrival_ns, source = edge->from;
    }
  }
}

// Changes one vertex's priority or device, frees it for the scheduler to place, or exchanges its
// device with another's. Most changes are to a critical vertex.
static void mutate(searcher *s) {
  recipe *r = &s->trial;
  bool is_critical = s->critical.count && hd_draw(&s->random, 3);
  uint32_t v =
      is_critical ? s->critical.items[hd_draw(&s->random, s->critical.count)] : any_vertex(s);
  uint32_t other = any_vertex(s), device = r->devices[v];
  switch (hd_draw(&s->random, 5)) {
    case 0:
    case 1:
      r->priorities[v] += s->typical_ns * ((double)hd_draw(&s->random, 601) - 300) / 100;
      break;
    case 2: r->devices[v] = likely_device(s, v); break;
    case 3: r->devices[v] = HD_NONE; break;
    default: r->devices[v] = r->devices[other]; r->devices[other] = device;
  }
}

static void try_step(searcher *s, double threshold) {
  copy_recipe(s, &s->trial, &s->current);
  for (uint32_t changes = 1 + hd_draw(&s->random, 3); changes > 0; changes--) mutate(s);
  hd_arena_clear(s->brief);
  hd_schedule schedule =
      hd_list_schedule(&s->farsighted, s->trial.priorities, s->trial.devices, NULL, s->brief);
  double trial_ns = schedule.makespan_ns;
  if (!(trial_ns <= s->current_ns * (1 + threshold))) return;
  copy_recipe(s, &s->current, &s->trial);
  s->current_ns = trial_ns;
  find_critical(s, &schedule);
  if (trial_ns >= s->best_ns) return;
  copy_recipe(s, &s->best, &s->trial);
  s->best_ns = trial_ns;
}

// PEFT's optimistic cost table (Arabnejad and Barbosa, IEEE TPDS 2014): the least time from a
// vertex's end on a device to the end of the graph, if devices were always free.
static double *find_outlooks(const hd_problem *problem, const hd_ids *sequence, hd_arena *arena) {
  size_t count = problem->program->device_count;
  double *outlooks_ns = HD_NEW_ARRAY(arena, double, (count * problem->vertex_count));
  for (uint32_t i = sequence->count; i-- > 0;) {
    HD_FOR_OUT(edge, &problem->dependences->dag, sequence->items[i]) {
      double rounds = hd_problem_edge_rounds(problem, edge);
      for (uint32_t d = 0; d < count; d++) {
        double least_ns = INFINITY;
        for (uint32_t next = 0; next < count; next++)
          least_ns =
              fmin(least_ns, outlooks_ns[edge->to * count + next] +
                                 problem->rounds[edge->to] *
                                     hd_problem_cost(problem, edge->to, next).duration_ns +
                                 rounds * hd_crossing_ns(problem->paths, d, next, edge->bytes));
        outlooks_ns[edge->from * count + d] = fmax(outlooks_ns[edge->from * count + d], least_ns);
      }
    }
  }
  return outlooks_ns;
}

// Starts from the best of several weights for the outlooks. Weight 0 is HEFT.
static void choose_outlooks(searcher *s, const hd_ids *sequence) {
  static const double WEIGHTS[] = {0, 0.25, 0.5, 0.75, 1, 1.5};
  size_t size = (size_t)s->problem->vertex_count * s->problem->program->device_count;
  const double *outlooks_ns = find_outlooks(s->problem, sequence, s->arena);
  for (uint32_t v = 0; v < s->problem->vertex_count; v++)
    s->trial.devices[v] = hd_problem_pin(s->problem, v);
  double least_ns = INFINITY;
  for (size_t w = 0; w < HD_COUNT(WEIGHTS); w++) {
    hd_problem weighed = *s->problem;
    double *weighed_ns = HD_NEW_ARRAY(s->arena, double, size);
    for (size_t i = 0; i < size; i++) weighed_ns[i] = WEIGHTS[w] * outlooks_ns[i];
    weighed.outlooks_ns = weighed_ns;
    double length_ns =
        hd_list_schedule(&weighed, s->ranks_ns, s->trial.devices, NULL, s->brief).makespan_ns;
    if (w && !(length_ns < least_ns)) continue;
    least_ns = length_ns;
    s->farsighted = weighed;
  }
}

// Odd rounds keep every device of the best schedule so far, so that a step changes one thing. Even
// rounds let the scheduler choose again, so that a step can change much.
static void start_round(searcher *s, uint32_t round) {
  const hd_problem *problem = &s->farsighted;
  hd_arena_clear(s->brief);
  hd_schedule best = hd_list_schedule(problem, s->best.priorities, s->best.devices, NULL, s->brief);
  copy_recipe(s, &s->current, &s->best);
  for (uint32_t v = 0; v < problem->vertex_count; v++)
    s->current.devices[v] = round % 2 ? best.assignments[v].device : hd_problem_pin(problem, v);
  s->current_ns =
      hd_list_schedule(problem, s->current.priorities, s->current.devices, NULL, s->brief)
          .makespan_ns;
}

// How many schedules the effort allows in each round.
static uint64_t count_tries(const hd_problem *problem, uint32_t movable_count) {
  uint64_t vertices = problem->vertex_count, edges = problem->dependences->dag.in_starts[vertices];
  uint64_t visits =
      (vertices + edges + RUN_VISITS * problem->dependences->outline.basic_blocks.count) *
      problem->program->device_count;
  visits = HD_MAX(visits, ASSIGNMENT_VISITS * vertices);
  return HD_MIN(EFFORT / (visits + 1), (uint64_t)TRIES_A_VERTEX * movable_count) / ROUNDS;
}

hd_schedule hd_search(const hd_problem *problem, const double *ranks_ns, const hd_schedule *start,
                      double effort, hd_arena *arena) {
  uint32_t count = problem->vertex_count;
  searcher s = {.problem = problem,
                .best_ns = start->makespan_ns,
                .ranks_ns = ranks_ns,
                .random = 1,
                .arena = arena,
                .brief = hd_arena_child(arena)};
  survey(&s, &start->sequence);
  uint64_t tries = count_tries(problem, s.movable.count);
  if (tries < FEWEST_TRIES + s.movable.count / 16) return *start;
  tries = (uint64_t)ceil(effort * (double)tries);
  s.current = new_recipe(count, arena);
  s.trial = new_recipe(count, arena);
  s.best = new_recipe(count, arena);
  for (uint32_t v = 0; v < count; v++) {
    s.best.priorities[v] = ranks_ns[v];
    s.best.devices[v] = start->assignments[v].device;
  }
  choose_outlooks(&s, &start->sequence);
  for (uint32_t round = 0; round < ROUNDS; round++) {
    start_round(&s, round);
    for (uint64_t left = tries; left > 0 && s.best_ns > s.bound_ns * GOOD_ENOUGH; left--)
      try_step(&s, FIRST_THRESHOLD * (double)left / (double)tries / s.movable.count);
  }
  return hd_list_schedule(&s.farsighted, s.best.priorities, s.best.devices, NULL, arena);
}
