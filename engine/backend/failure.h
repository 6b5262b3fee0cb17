// Nodes that fail while a replay runs, in the same words on every backend.
#ifndef HD_BACKEND_FAILURE_H
#define HD_BACKEND_FAILURE_H

#include "engine/ir/executable.h"

// The first failure among threads that run at once. All zeros is none.
typedef struct {
  uint64_t word;  // Atomic: an id plus 1, above a result.
} hd_first_failure;

// Does nothing if one has been noted already. What `id` counts is up to the backend.
void hd_failure_note(hd_first_failure *failure, uint32_t id, int result);

static inline bool hd_has_failed(const hd_first_failure *failure) {
  return __atomic_load_n(&failure->word, __ATOMIC_RELAXED) != 0;
}

// Once it has failed, gives the id and sets *result.
uint32_t hd_failure_read(const hd_first_failure *failure, int *result);

// `report` is a loop that has passed its `max`, or an index check as in ir/abi.h.
hd_status hd_fail_as_reported(const hd_executable *exe, uint32_t report, hd_error *err);

// The failure of a command whose `what`, such as "callback", has returned `result`.
hd_status hd_fail_in_function(const hd_command *command, const char *what, int result,
                              hd_error *err);

#endif
