// The devices of a mixed machine that cannot run a kernel.
#ifndef HD_IR_BARRING_H
#define HD_IR_BARRING_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"

// A bit for each device that has no code for the task, or lacks the clusters that it needs. Never
// all of them: what none can run is left to the driver, since the machine may be an assumed one.
uint32_t hd_barred_devices(const hd_program *program, const hd_task *task, const hd_code_info *info,
                           const hd_machine *machine);

#endif
