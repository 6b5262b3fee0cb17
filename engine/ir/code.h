// A plan's device code: every step that is a kernel on a GPU, as a launch of a compiled function.
#ifndef HD_IR_CODE_H
#define HD_IR_CODE_H

#include "engine/ir/facts.h"
#include "engine/ir/plan.h"

typedef struct {
  uint32_t module;
  const char *symbol;
} hd_function;

// The program's modules and kernels come first in their lists, and the generated ones follow.
typedef struct {
  HD_VEC(hd_module_facts) modules;
  HD_VEC(hd_function) functions;  // What hd_launch.kernel counts.
  const hd_launch **steps;        // By step; NULL for one that is no kernel.
  const hd_launch **setup;
} hd_code;

#endif
