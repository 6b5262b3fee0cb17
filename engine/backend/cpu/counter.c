#include "engine/backend/cpu/counter.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/clock.h"

void hd_counter_raise(hd_counter *counter) {
  __atomic_add_fetch(&counter->count, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&counter->sleepers, __ATOMIC_SEQ_CST))
    syscall(SYS_futex, &counter->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool hd_counter_wait(hd_counter *counter, uint32_t target, uint64_t deadline_ns) {
  struct timespec deadline = {(time_t)(deadline_ns / 1000000000), (long)(deadline_ns % 1000000000)};
  for (;;) {
    uint32_t seen = __atomic_load_n(&counter->count, __ATOMIC_ACQUIRE);
    if ((int32_t)(seen - target) >= 0) return true;
    if (deadline_ns != UINT64_MAX && hd_now_ns() >= deadline_ns) return false;
    __atomic_add_fetch(&counter->sleepers, 1, __ATOMIC_SEQ_CST);
    // The kernel sleeps only if the count is still the one that was seen.
    syscall(SYS_futex, &counter->count, FUTEX_WAIT_BITSET_PRIVATE, seen,
            deadline_ns == UINT64_MAX ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    __atomic_sub_fetch(&counter->sleepers, 1, __ATOMIC_RELAXED);
  }
}

// A failure wakes no thread, so each looks for one now and then.
bool hd_counter_wait_unless(hd_counter *counter, uint32_t target, const hd_first_failure *failure) {
  enum { LOOK_NS = 50000000 };
  while (!hd_has_failed(failure))
    if (hd_counter_wait(counter, target, hd_deadline_ns(LOOK_NS))) return true;
  return false;
}
