// Runs a decoded kernel on host threads, a warp at a time. No PTX can make it touch memory that it
// was not given.
#ifndef HD_INTERPRETER_INTERPRETER_H
#define HD_INTERPRETER_INTERPRETER_H

#include "engine/ir/program.h"
#include "engine/ptx/decode.h"

// ---- Kernels

enum { HD_WATCHED_COUNT = 4 };

typedef struct {
  bool is_checked;  // Its launches look for races, and for accesses that contradict their views.
  const char
      *watched[HD_WATCHED_COUNT];  // NULL, or the names of registers that a fault is to show.
} hd_interpreter_options;

typedef struct hd_threaded_code hd_threaded_code;

// It refers to `kernel`. O(instructions).
const hd_threaded_code *hd_thread_code(const hd_ptx_kernel *kernel,
                                       const hd_interpreter_options *options, hd_arena *arena);

// ---- Launches

enum { HD_MOST_CLUSTER_BLOCKS = 16 };

// The memory of one region: all or part of a buffer, or a variable.
typedef struct {
  const char *name;
  uint64_t first, end;  // The bytes that may be touched, from the region's address.
  uint64_t origin;      // The byte of the buffer that is at that address.
  heddle_shape shape;   // Of the buffer.
  uint32_t element_bytes;
  bool is_variable, is_read_only;
} hd_mapping;

// What a launch has declared.
typedef struct {
  uint32_t mapping;
  hd_mode mode;
  hd_box box;
} hd_declared_view;

typedef struct {
  const hd_threaded_code *code;
  uint32_t grid[3], block[3], cluster[3];  // `cluster` divides `grid`, or is zeros.
  uint32_t shared_bytes;
  bool is_cooperative;
  const char *params;  // The kernel's `param_bytes`.
  // Mapping i is region HD_FIRST_REGION + i, and its address is bases[i] on the host. That may be
  // NULL.
  const hd_mapping *mappings;
  char *const *bases;
  uint32_t mapping_count;
  const hd_declared_view *views;  // For checked code.
  uint32_t view_count;
  const bool *is_cancelled;  // Atomic.
} hd_kernel_launch;

typedef struct {
  char text[640];  // What the thread did, as in "reads element 9 of 'x', which has 8"; or the
                   // launch, if it has no `where`.
  const hd_ptx_token *where;
  uint32_t block[3], thread[3];
  uint64_t watched[HD_WATCHED_COUNT];
  bool is_known[HD_WATCHED_COUNT];  // The kernel sets that register.
  // For a race: the earlier access.
  const hd_ptx_token *other_where;
} hd_kernel_fault;

// Threads that help with long launches. They start when they are first wanted, and end with the
// arena.
typedef struct hd_thread_pool hd_thread_pool;
hd_thread_pool *hd_thread_pool_create(hd_arena *arena);

// The registers, stacks and shared memory that one host thread keeps from launch to launch.
typedef struct hd_runner hd_runner;
hd_runner *hd_runner_create(hd_thread_pool *pool, hd_arena *arena);

typedef enum { HD_KERNEL_FINISHED, HD_KERNEL_FAULTED, HD_KERNEL_CANCELLED } hd_kernel_outcome;

// Of several faults, it gives that of the lowest block. It takes memory only where the runner has
// too little.
hd_kernel_outcome hd_interpret(hd_runner *runner, const hd_kernel_launch *launch,
                               hd_kernel_fault *fault);

#endif
