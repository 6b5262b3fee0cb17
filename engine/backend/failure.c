#include "engine/backend/failure.h"

#include <inttypes.h>

void hd_failure_note(hd_first_failure *failure, uint32_t id, int result) {
  uint64_t none = 0, word = ((uint64_t)id + 1) << 32 | (uint32_t)result;
  __atomic_compare_exchange_n(&failure->word, &none, word, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
}

uint32_t hd_failure_read(const hd_first_failure *failure, int *result) {
  uint64_t word = __atomic_load_n(&failure->word, __ATOMIC_RELAXED);
  *result = (int32_t)word;
  return (uint32_t)(word >> 32) - 1;
}

hd_status hd_fail_at_max(const hd_plan *plan, uint32_t block, hd_error *err) {
  const hd_task *task = &plan->program->tasks.items[plan->blocks[block].task];
  uint64_t rounds = plan->blocks[block].rounds;
  return HD_FAIL(err, HEDDLE_FAULT, task->pos,
                 "node '%s' failed: its condition still holds after its 'max' of %" PRIu64
                 " round%s; raise that, or add 'on_max: continue'",
                 task->name, rounds, rounds == 1 ? "" : "s");
}

hd_status hd_fail_in_function(const hd_program *program, const hd_step *step, const char *what,
                              int result, hd_error *err) {
  const hd_task *task = &program->tasks.items[step->tasks.items[0]];
  return HD_FAIL(err, HEDDLE_FAULT, task->pos, "node '%s' failed: its %s returned %d", task->name,
                 what, result);
}
