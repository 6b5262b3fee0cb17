// A plan's device code: every step that is a kernel on a GPU, as a launch of a compiled function.
#ifndef HD_IR_CODE_H
#define HD_IR_CODE_H

#include "engine/ir/facts.h"
#include "engine/ir/plan.h"

typedef struct {
  uint32_t module;
  const char *symbol;
} hd_function;

// A test is the kernel that works out the condition of a `while` or an `if`. It comes in two forms,
// each of which ends in arguments that the backend fills in.
//
// One form reports to the host. Its last argument points to a u32, which it sets to one of these.
enum { HD_UNDECIDED, HD_DECIDED_NO, HD_DECIDED_YES };
// The other steers: it sets the condition of a CUDA conditional node. These are its last arguments,
// all of 8 bytes. A loop overruns if its test still holds after its last round.
enum {
  HD_STEER_HANDLE,   // The conditional node's handle.
  HD_STEER_COUNT,    // For a loop, points to the u64 that counts its rounds; else null.
  HD_STEER_IS_NEXT,  // 0 before the loop, and 1 at the end of a round.
  HD_STEER_ROUNDS,   // The most rounds.
  HD_STEER_BLOCK,    // What an overrun stores in the next two; 0 if an overrun is no failure.
  HD_STEER_OVERRUN,  // Points to a u64 on the device. Once that is not 0, all loops there end.
  HD_STEER_REPORT,   // Points to a u32 on the host.
  HD_STEER_ARG_COUNT
};

// An argument in a table that is not known when planning: the address of `use`, or else the value
// of `formula`, which uses scalars.
typedef struct {
  uint64_t offset;
  const hd_use *use;
  const hd_formula *formula;
} hd_table_field;

typedef HD_VEC(hd_table_field) hd_table_fields;

// The arguments of one device's batches. The first HD_TABLE_ARG_COUNT arguments of a batch's own
// launch are offsets in it, to which the backend adds its address.
typedef struct {
  hd_bytes bytes;  // With zeros for the fields.
  hd_table_fields fields;
  // The function that updates fields on the device. It takes the address of some hd_patch records,
  // a u32 that counts them, and HD_PATCH_WORDS words of 8 bytes by value. It needs a thread for
  // each patch.
  uint32_t patcher;
} hd_arg_table;

enum { HD_TABLE_ARG_COUNT = 2, HD_PATCH_WORDS = 64 };

// Adds `addend` to the patcher's word number `word`, and stores the low 1, 2, 4 or 8 `bytes` of the
// sum at `address`.
typedef struct {
  uint64_t address, addend;
  uint32_t word, bytes;
} hd_patch;

// The program's modules and kernels come first in their lists, and the generated ones follow.
typedef struct {
  HD_VEC(hd_module_facts) modules;
  HD_VEC(hd_function) functions;  // Indexed by hd_launch.kernel.
  const hd_launch **steps;        // By step; NULL for one that is no kernel.
  const hd_launch **setup;        // Likewise, for the plan's `setup`.
  // These two serve choices that are steerable, and are NULL where none needs them.
  const hd_launch **steering;  // By step: the form of a test that steers.
  const hd_launch *counting;   // A test that always holds, which steers a `repeat` in a choice.
  hd_arg_table tables[HD_MAX_DEVICES];
} hd_code;

static inline uint64_t hd_launch_block_count(const hd_launch *launch) {
  return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

// The threads of one block.
static inline uint32_t hd_launch_thread_count(const hd_launch *launch) {
  return launch->block[0] * launch->block[1] * launch->block[2];
}

// The image for that compute capability, or else the last.
static inline const hd_image *hd_image_for(const hd_module_facts *module, uint32_t arch) {
  uint32_t i = 0;
  while (i + 1 < module->images.count && module->images.items[i].arch != arch) i++;
  return &module->images.items[i];
}

#endif
