// Times one task of a plan, alone on one device and on buffers of its own.
#ifndef HD_API_TUNE_TIME_TASK_H
#define HD_API_TUNE_TIME_TASK_H

#include "engine/api/handles.h"

// *ns is what the task adds to a chain of launches; 0 where it does not fit on the device.
hd_status hd_time_task(const heddle_plan *plan, const hd_machine *machine, uint32_t task,
                       uint32_t device, double *ns, hd_error *err);

#endif
