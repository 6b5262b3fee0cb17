#include "engine/base/clock.h"

#include <time.h>

uint64_t hd_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t hd_deadline_ns(uint64_t timeout_ns) {
  return timeout_ns > UINT64_MAX / 2 ? UINT64_MAX : hd_now_ns() + timeout_ns;
}
