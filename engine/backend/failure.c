#include "engine/backend/failure.h"

#include <inttypes.h>

#include "engine/ir/abi.h"

void hd_failure_note(hd_first_failure *failure, uint32_t id, int result) {
  uint64_t none = 0, word = ((uint64_t)id + 1) << 32 | (uint32_t)result;
  __atomic_compare_exchange_n(&failure->word, &none, word, false, __ATOMIC_RELEASE,
                              __ATOMIC_RELAXED);
}

uint32_t hd_failure_read(const hd_first_failure *failure, int *result) {
  uint64_t word = __atomic_load_n(&failure->word, __ATOMIC_ACQUIRE);
  *result = (int32_t)word;
  return (uint32_t)(word >> 32) - 1;
}

hd_status hd_fail_as_reported(const hd_executable *exe, uint32_t report, hd_error *err) {
  if (report >= HD_REPORT_CHECK) {
    const hd_index_check *check = &exe->program->index_checks.items[report - HD_REPORT_CHECK];
    return HD_FAIL(err, HEDDLE_FAULT, check->pos, "%s", check->message);
  }
  const hd_control_node *loop = &exe->blocks[report];
  return HD_FAIL(err, HEDDLE_FAULT, loop->task->pos,
                 "node '%s' failed: its condition still holds after its 'max' of %" PRIu64
                 " round%s; raise that, or add 'on_max: continue'",
                 loop->task->name, loop->rounds, loop->rounds == 1 ? "" : "s");
}

hd_status hd_fail_in_function(const hd_command *command, const char *what, int result,
                              hd_error *err) {
  return HD_FAIL(err, HEDDLE_FAULT, command->pos, "node '%s' failed: its %s returned %d",
                 command->name, what, result);
}
