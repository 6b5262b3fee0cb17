// Carries a program through the passes, the verifier and the generators. A plan for cpu devices is
// rewritten too, to show what GPUs would launch, but none of its code is compiled.
#include <string.h>

#include "engine/api/handles.h"
#include "engine/codegen/batches.h"
#include "engine/codegen/codegen.h"
#include "engine/passes/passes.h"
#include "engine/toolchain/assemble.h"
#include "engine/toolchain/toolchain.h"
#include "engine/verify/verify.h"

static bool is_for_gpus(const hd_playbill *bill) {
  return bill->plan->machine.backend == HD_BACKEND_CUDA;
}

static hd_status generate_code(const hd_facts *facts, hd_rewrites rewrites, hd_arena *arena,
                               hd_playbill *bill, hd_error *err) {
  hd_generated generated = hd_generate(bill->plan, facts, rewrites, arena);
  if (generated.module.code && is_for_gpus(bill)) {
    hd_module_facts built;
    hd_status status =
        hd_build_module(&generated.module, NULL, 0, &bill->plan->machine, arena, &built, NULL, err);
    // Copies alone need no compiler.
    if (status == HEDDLE_UNAVAILABLE && rewrites & HD_REWRITE_COPIES)
      return generate_code(facts, rewrites & ~HD_REWRITE_COPIES, arena, bill, err);
    HD_TRY(status == HEDDLE_INVALID ? HEDDLE_INTERNAL : status);
    HD_PUSH(arena, generated.code.modules, built);
  }
  bill->code = HD_COPY_ARRAY(arena, hd_code, &generated.code, 1);
  return HEDDLE_OK;
}

static hd_status add_wrappers(const hd_reading *reading, hd_arena *arena, hd_playbill *bill,
                              hd_error *err) {
  hd_batch_code made = hd_generate_batches(bill->launched, bill->code, reading, arena);
  for (uint32_t i = 0; i < made.modules.count; i++) {
    const hd_assembly *wrappers = &made.modules.items[i];
    hd_image image = {.arch = wrappers->arch, .ptx = {wrappers->text, strlen(wrappers->text)}};
    HD_TRY(hd_assemble(wrappers->text, NULL, arena, &image.code, err));
    hd_module_facts built = {0};
    HD_PUSH(arena, built.images, image);
    HD_PUSH(arena, made.code.modules, built);
  }
  bill->code = HD_COPY_ARRAY(arena, hd_code, &made.code, 1);
  return HEDDLE_OK;
}

static hd_status rewrite_with(const hd_reading *reading, hd_arena *arena, hd_playbill *bill,
                              hd_error *err) {
  bill->launched = hd_rewrite(bill->plan, bill->code, reading->leeway, bill->rewrites, arena);
  HD_TRY(hd_verify(bill->launched, arena, err));
  return is_for_gpus(bill) ? add_wrappers(reading, arena, bill, err) : HEDDLE_OK;
}

// Where the wrappers cannot be assembled, every kernel runs as it is, and the plan says why.
static hd_status rewrite(hd_arena *arena, hd_playbill *bill, hd_error *err) {
  hd_reading reading = hd_read_code(bill->plan, bill->code, arena);
  hd_status status = rewrite_with(&reading, arena, bill, err);
  if (status != HEDDLE_INVALID && status != HEDDLE_UNAVAILABLE) return status;
  hd_leeway *none = HD_NEW_ARRAY(arena, hd_leeway, bill->code->functions.count);
  const char *cause = hd_strdup(arena, hd_error_message(err));
  for (uint32_t f = 0; f < bill->code->functions.count; f++) none[f].to_rewriting = cause;
  reading.leeway = none;
  return rewrite_with(&reading, arena, bill, err);
}

hd_status hd_fill_playbill(const hd_program *program, const hd_facts *facts,
                           const hd_machine *machine, hd_arena *arena, hd_playbill *bill,
                           hd_error *err) {
  HD_TRY(hd_make_plan(program, facts, machine, bill->rewrites & HD_REWRITE_FUSE, arena, &bill->plan,
                      err));
  HD_TRY(hd_verify(bill->plan, arena, err));
  return hd_add_code(facts, arena, bill, err);
}

hd_status hd_add_code(const hd_facts *facts, hd_arena *arena, hd_playbill *bill, hd_error *err) {
  bill->launched = bill->plan;
  if (is_for_gpus(bill) || bill->rewrites)
    HD_TRY(generate_code(facts, bill->rewrites, arena, bill, err));
  return bill->rewrites ? rewrite(arena, bill, err) : HEDDLE_OK;
}
