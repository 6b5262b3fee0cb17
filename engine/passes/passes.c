// The order of the passes.
#include "engine/passes/passes.h"

#include "engine/passes/stages.h"

static hd_status run_passes(const hd_facts *facts, hd_arena *arena, hd_arena *scratch,
                            hd_plan *plan, hd_error *err) {
  HD_TRY(hd_match_kernels(plan->program, facts, arena, &plan->program, err));
  const hd_program *program = plan->program;
  HD_TRY(hd_check_defined(program, scratch, err));

  hd_dependences dependences;
  HD_TRY(hd_find_dependences(program, scratch, &dependences, err));
  hd_costs costs = hd_estimate_costs(program, &plan->machine, scratch);
  hd_placement placement = hd_place(program, &plan->machine, &dependences, &costs, scratch);
  plan->bookings = HD_COPY_ARRAY(arena, hd_booking, placement.bookings, program->tasks.count);
  plan->makespan_ns = placement.makespan_ns;

  hd_routing routing = hd_route(program, &plan->machine, &dependences.outline, &placement, arena);
  hd_linking linking = hd_link_steps(program, &routing, scratch);
  hd_crossings crossings = hd_cut_segments(&dependences.outline, &routing, &linking, arena, plan);
  hd_pack(arena, plan);
  hd_add_events(&crossings, arena, plan);
  hd_tidy(arena, plan);
  return HEDDLE_OK;
}

hd_status hd_make_plan(const hd_program *program, const hd_facts *facts, const hd_machine *machine,
                       hd_arena *arena, const hd_plan **out, hd_error *err) {
  hd_plan *plan = HD_NEW(arena, hd_plan);
  *plan = (hd_plan){.program = program, .machine = hd_machine_copy(machine, arena)};
  *out = plan;
  hd_arena *scratch = hd_arena_child(arena);
  hd_status status = run_passes(facts, arena, scratch, plan, err);
  hd_arena_clear(scratch);
  return status;
}
