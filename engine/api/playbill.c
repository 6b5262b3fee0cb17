// Carries a program through the passes, the verifier and the generator.
#include "engine/api/handles.h"
#include "engine/codegen/codegen.h"
#include "engine/passes/passes.h"
#include "engine/toolchain/toolchain.h"
#include "engine/verify/verify.h"

static hd_status generate_code(const hd_facts *facts, hd_arena *arena, hd_playbill *bill,
                               hd_error *err) {
  hd_generated generated = hd_generate(bill->plan, facts, arena);
  if (generated.module.code) {
    hd_module_facts built;
    hd_status status =
        hd_build_module(&generated.module, NULL, 0, &bill->plan->machine, arena, &built, NULL, err);
    HD_TRY(status == HEDDLE_INVALID ? HEDDLE_INTERNAL : status);
    HD_PUSH(arena, generated.code.modules, built);
  }
  bill->code = HD_COPY_ARRAY(arena, hd_code, &generated.code, 1);
  return HEDDLE_OK;
}

hd_status hd_fill_playbill(const hd_program *program, const hd_facts *facts,
                           const hd_machine *machine, hd_arena *arena, hd_playbill *bill,
                           hd_error *err) {
  HD_TRY(hd_make_plan(program, facts, machine, arena, &bill->plan, err));
  HD_TRY(hd_verify(bill->plan, arena, err));
  return machine->backend == HD_BACKEND_CUDA ? generate_code(facts, arena, bill, err) : HEDDLE_OK;
}
