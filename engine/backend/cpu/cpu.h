// Devices as host threads, each with its own memory.
#ifndef HD_BACKEND_CPU_CPU_H
#define HD_BACKEND_CPU_CPU_H

#include "engine/backend/backend.h"

extern const hd_backend hd_cpu_backend;

#endif
