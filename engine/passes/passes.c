// The order of the passes. Each folder is a stage:
//   expand       graph -> program, for given params and a number of devices
//   check        holds the program against its kernels, and its reads against its writes
//   fuse         program -> program of fewer tasks
//   dependences  program -> DAG, cut into runs
//   place        a cost, a device and a time for each task
//   route        tasks -> steps, with the transfers that they need
//   segment      links the steps, and cuts them into the plan's segments
//   pack         gives the plan its memory
//   events       gives it its records and waits
//   rewrite      verified plan -> plan of fewer launches
// The API calls the first and the last by themselves, since it compiles kernels in between.
// `common` holds what several stages use.
#include "engine/passes/passes.h"

#include "engine/passes/stages.h"

// What every attempt at a plan starts from.
typedef struct {
  const hd_program *program;
  hd_machine machine;
  hd_paths paths;
  hd_dependences dependences;
  hd_costs costs;
} analysis;

static hd_plan *make_attempt(const analysis *a, hd_aim aim, hd_arena *arena) {
  const hd_program *program = a->program;
  const hd_outline *outline = &a->dependences.outline;
  hd_arena *scratch = hd_arena_child(arena);
  hd_plan *plan = HD_NEW(arena, hd_plan);
  *plan = (hd_plan){.program = program, .machine = a->machine};

  hd_placement placement = hd_place(program, &a->paths, &a->dependences, &a->costs, aim, arena);
  plan->bookings = placement.bookings;
  plan->makespan_ns = placement.makespan_ns;
  hd_routing routing = hd_route(program, &a->paths, outline, &placement, arena);
  hd_linking linking = hd_link_steps(program, &routing, scratch);
  hd_crossings crossings = hd_cut_segments(outline, &routing, &linking, arena, plan);
  hd_arena_clear(scratch);
  hd_allocate(arena, plan);
  hd_pack(&crossings, arena, plan);
  hd_add_events(&crossings, arena, plan);
  hd_tidy(arena, plan);
  return plan;
}

static bool fits(const hd_plan *plan) { return hd_memory_share(plan) <= 1; }

// Of plans that do not fit, the nearest to fitting is the one to tell the user of.
static bool is_better(const hd_plan *plan, const hd_plan *best) {
  if (fits(plan) && fits(best)) return plan->makespan_ns * HD_REGULARITY < best->makespan_ns;
  return hd_memory_share(plan) < hd_memory_share(best);
}

// How much memory a placement takes is known only once it is routed and packed. So where the
// fastest does not fit, a plan is made for each other aim.
static hd_status make_plan_that_fits(const analysis *a, hd_arena *arena, const hd_plan **out,
                                     hd_error *err) {
  hd_arena *kept = hd_arena_child(arena);
  *out = make_attempt(a, HD_AIM_FASTEST, kept);
  if (fits(*out)) return HEDDLE_OK;
  for (int aim = HD_AIM_FASTEST + 1; aim < HD_AIM_COUNT && a->machine.device_count > 1; aim++) {
    hd_arena *own = hd_arena_child(arena);
    const hd_plan *plan = make_attempt(a, (hd_aim)aim, own);
    if (!is_better(plan, *out)) {
      hd_arena_clear(own);
      continue;
    }
    hd_arena_clear(kept);
    kept = own;
    *out = plan;
  }
  return fits(*out) ? HEDDLE_OK : hd_refuse_size(*out, arena, err);
}

static hd_status plan_program(const hd_program *program, const hd_facts *facts,
                              const hd_machine *machine, hd_arena *arena, const hd_plan **out,
                              hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  analysis a = {.program = program, .machine = hd_machine_copy(machine, arena)};
  HD_TRY(hd_find_dependences(program, scratch, &a.dependences, err));
  a.paths = hd_find_paths(&a.machine, scratch);
  a.costs = hd_estimate_costs(program, facts, &a.paths, scratch);
  HD_TRY(make_plan_that_fits(&a, arena, out, err));
  hd_arena_clear(scratch);
  return HEDDLE_OK;
}

hd_status hd_make_plan(const hd_program *program, const hd_facts *facts, const hd_machine *machine,
                       bool fuses, hd_arena *arena, const hd_plan **out, hd_error *err) {
  HD_TRY(hd_check_kernels(program, facts, machine, arena, &program, err));
  HD_TRY(hd_check_variables(program, facts, arena, err));
  HD_TRY(hd_check_scratch(program, arena, &program, err));
  HD_TRY(hd_check_defined(program, arena, err));
  hd_arena *own = hd_arena_child(arena);
  const hd_program *fused = fuses ? hd_fuse_sweeps(hd_fuse(program, own), own) : program;
  // A fused task needs all its members' operands at once, which may not fit where theirs do.
  if (fused != program && plan_program(fused, facts, machine, own, out, NULL) == HEDDLE_OK)
    return HEDDLE_OK;
  hd_arena_clear(own);
  return plan_program(program, facts, machine, arena, out, err);
}
