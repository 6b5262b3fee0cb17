// The copies between a slot and the memory that is bound to it. Two threads, the *copiers*, stand
// for a GPU's copy engines: one works before each replay, and one after it.
#ifndef HD_BACKEND_CPU_BOUND_COPIES_H
#define HD_BACKEND_CPU_BOUND_COPIES_H

#include "engine/backend/cpu/worker.h"

// Starts the copier that the port needs, for the replays after `launched`, unless it runs already.
// It ends when the workers do.
hd_status hd_cpu_open_copier(hd_cpu_shared *shared, const hd_port *port, uint64_t launched,
                             hd_error *err);
void hd_cpu_join_copiers(hd_cpu_shared *shared);

#endif
