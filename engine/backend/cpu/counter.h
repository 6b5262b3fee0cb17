// A count that one thread raises and others wait for. It orders nothing else, so ThreadSanitizer
// sees only the edges that the plan has. Counts may wrap. All zeros is a count of 0.
#ifndef HD_BACKEND_CPU_COUNTER_H
#define HD_BACKEND_CPU_COUNTER_H

#include <stdbool.h>
#include <stdint.h>

#include "engine/backend/failure.h"

typedef struct {
  uint32_t count, sleepers;
} hd_counter;

void hd_counter_raise(hd_counter *counter);

// False if `deadline_ns`, on the clock of hd_now_ns, comes first. UINT64_MAX never does.
bool hd_counter_wait(hd_counter *counter, uint32_t target, uint64_t deadline_ns);

// For a count that may never come once something has failed. False from then on.
bool hd_counter_wait_unless(hd_counter *counter, uint32_t target, const hd_first_failure *failure);

#endif
