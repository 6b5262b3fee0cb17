// The arguments of generated kernels that a backend fills in.
#ifndef HD_IR_ABI_H
#define HD_IR_ABI_H

#include <stdint.h>

// The kernel that evaluates the condition of a `while` or an `if` comes in two forms,
// each of which ends in arguments that the backend fills in.
//
// One form reports to the host. Its last argument points to a u32, which it sets to one of these.
enum { HD_UNDECIDED, HD_DECIDED_NO, HD_DECIDED_YES };
// The other, a setter, sets the value of a CUDA conditional node. These are its last arguments,
// all of 8 bytes. A loop overruns if its condition still holds after its last round.
enum {
  HD_SETTER_HANDLE,   // The conditional node's handle.
  HD_SETTER_COUNT,    // For a loop, points to the u64 that counts its rounds; else null.
  HD_SETTER_IS_NEXT,  // 0 before the loop, and 1 at the end of a round.
  HD_SETTER_ROUNDS,   // The most rounds.
  HD_SETTER_BLOCK,    // What an overrun stores in the next two; 0 if an overrun is no failure.
  HD_SETTER_OVERRUN,  // Points to a u64 on the device. Once that is not 0, all loops there end.
  HD_SETTER_REPORT,   // Points to a u32 on the host.
  HD_SETTER_ARG_COUNT
};

// What the host's report holds once an index check has failed: this, plus the check's number.
enum { HD_REPORT_CHECK = 1 << 30 };

// The first HD_TABLE_ARG_COUNT arguments of a batch are offsets in its device's table, to which the
// backend adds the table's address.
//
// The kernel that updates a table takes the address of some hd_patch records, a u32 that counts
// them, and HD_PATCH_WORDS words of 8 bytes by value. It needs a thread for each patch.
enum { HD_TABLE_ARG_COUNT = 2, HD_PATCH_WORDS = 64 };

// Adds `addend` to the patcher's word number `word`, and stores the low 1, 2, 4 or 8 `bytes` of the
// sum at `address`.
typedef struct {
  uint64_t address, addend;
  uint32_t word, bytes;
} hd_patch;

#endif
