// The child of a fork has none of its parent's threads, and cannot use the CUDA driver that its
// parent started. An object that needs either notes the count of forks when it is made.
#ifndef HD_BASE_FORKS_H
#define HD_BASE_FORKS_H

#include <stdint.h>

// Never changes in a process, and is greater in the child of one that has asked. It makes no system
// call, as getpid would.
uint32_t hd_fork_count(void);

#endif
