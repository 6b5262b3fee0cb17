// What the expansions of `gemm` and `fft` share. One instance of such a node becomes calls, and
// maps that copy or scale around them.
#ifndef HD_PASSES_EXPAND_CALLS_H
#define HD_PASSES_EXPAND_CALLS_H

#include "engine/passes/expand/expander.h"

// Adds the tasks of one instance, which users see as one.
typedef struct {
  hd_expander *x;
  const char *name;
  hd_pos pos;
  uint32_t task_count;
} hd_instance;

hd_instance hd_instance_start(hd_expander *x, const hd_node *node);

// A temp of the instance's own. `purpose` goes into its name.
hd_view hd_instance_temp(hd_instance *in, const char *purpose, hd_type type,
                         const heddle_shape *shape);

// `formula` loads `from`, which may be NULL, as access 1. For `source_axes`, see hd_map.
void hd_instance_map(hd_instance *in, const hd_view *to, const hd_view *from, hd_formula formula,
                     const uint32_t *source_axes);
// A map that only moves elements.
void hd_instance_copy(hd_instance *in, const hd_view *to, const hd_view *from,
                      const uint32_t *source_axes);
// The same for any views. `from` may broadcast.
hd_status hd_instance_move(hd_instance *in, const hd_tensor *to, const hd_tensor *from);
// The workspace is added to the accesses.
void hd_instance_call(hd_instance *in, const hd_library_call *call, const hd_access *accesses,
                      uint32_t access_count, uint64_t workspace_bytes);

// Appends an axis to the call's loops, merged with the last where every operand allows.
void hd_call_add_loop(hd_library_call *call, hd_call_axis axis);
// Makes one of the loops the batch: the longest, or else the last.
void hd_call_choose_batch(hd_library_call *call, bool takes_longest);
// A turn is one position on the loops, for which the library is called once. Returns whether its
// turns take longer to launch than its operands take to copy into a single batch.
bool hd_call_has_small_turns(const hd_library_call *call);

#endif
