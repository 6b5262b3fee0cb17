// The clock that times are measured on. It only goes forward.
#ifndef HD_BASE_CLOCK_H
#define HD_BASE_CLOCK_H

#include <stdint.h>

uint64_t hd_now_ns(void);

// When a wait that starts now gives up.
uint64_t hd_deadline_ns(uint64_t timeout_ns);

#endif
