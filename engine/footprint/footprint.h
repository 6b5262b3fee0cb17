// What a range of a launch's threads may read, may write and must write, from its kernel's PTX.
//
// A kernel is sliced once, down to what decides its addresses and branches. For each launch that
// slice is executed symbolically, with the arguments' values and all threads at once.
#ifndef HD_FOOTPRINT_FOOTPRINT_H
#define HD_FOOTPRINT_FOOTPRINT_H

#include "engine/ir/program.h"
#include "engine/ptx/decode.h"

// ---- slice.c

typedef struct hd_program_slice hd_program_slice;

// It refers to `kernel`. NULL, with a clause for the user in *why, for code that it cannot follow.
const hd_program_slice *hd_slice_kernel(const hd_ptx_kernel *kernel, hd_arena *arena,
                                        const char **why);

const hd_ptx_kernel *hd_sliced_kernel(const hd_program_slice *slice);
// Whether a footprint can depend on the value of that byte of the parameters.
bool hd_slice_reads(const hd_program_slice *slice, uint32_t byte);

// ---- execute.c

// What a byte of the parameters is. Those of pointer p are HD_BYTE_OF_POINTER + p.
enum { HD_BYTE_KNOWN, HD_BYTE_UNKNOWN, HD_BYTE_OF_POINTER, HD_MOST_POINTERS = 63 };

// The axes of threadIdx, and then those of blockIdx.
enum { HD_INDEX_COUNT = 6 };

typedef struct {
  const hd_program_slice *slice;
  uint32_t sizes[HD_INDEX_COUNT];                       // Of the block, and of the grid.
  uint32_t first[HD_INDEX_COUNT], end[HD_INDEX_COUNT];  // The threads in question.
  const uint8_t *params, *kinds;                        // Each of the kernel's `param_bytes`.
  bool wants_functions;
} hd_footprint_query;

enum { HD_MOST_STRIDES = 11 };

typedef struct {
  int64_t bytes, count;
} hd_stride;

// A strided array section: what one instruction touches through one pointer, on some paths. That is
// the bytes at `origin` plus a multiple of each stride, from `first` to `last`. They count from the
// pointer.
typedef struct {
  const hd_ptx_instruction *instruction;
  uint32_t pointer;
  hd_mode mode;     // HD_READ_WRITE for an atomic.
  bool is_exact;    // Every byte is touched, whatever the data.
  bool is_unknown;  // The address depends on data, so this is no more than a bound on it.
  bool is_update;   // A store that always follows the same thread's load from the same address.
  bool is_reached;  // Some thread runs the instruction, whatever the data.
  bool depends_on_data;  // Data decides whether one does.
  int64_t origin, first, last;
  uint32_t stride_count;
  hd_stride strides[HD_MOST_STRIDES];  // They rise.
} hd_section;

typedef struct {
  // NULL, or a clause for the user that says why nothing is known.
  const char *failure;
  // They leave out what a thread reads back after storing it.
  HD_VEC(hd_section) sections;
  uint64_t escaped;  // A bit for each pointer that is used for more than its own addresses.
  bool follows_other_pointer;  // One that it loads, or gets as a number. It may lead anywhere.
  // If the query wants them, and unless they are too many or too wide: those of every access.
  HD_VEC(hd_access_function) functions;
  bool lacks_functions;
  hd_kernel_work work;
} hd_footprint;

// The result is in `arena`. It clears `scratch`.
hd_footprint hd_find_footprint(const hd_footprint_query *query, hd_arena *arena, hd_arena *scratch);

// ---- boxes.c

// Whether they are the same bytes.
bool hd_same_section(const hd_section *a, const hd_section *b);

// Where a pointer points.
typedef struct {
  const heddle_shape *shape;
  int64_t element_bytes, offset_bytes;
} hd_pointee;

// Adds boxes that hold all of the section that is in the buffer. Returns whether they hold no more.
bool hd_section_boxes(const hd_section *section, const hd_pointee *pointee, hd_arena *arena,
                      hd_region *out);

// Whether the exact ones of these sections cover the box between them.
bool hd_sections_cover(const hd_section *const *sections, uint32_t count, const hd_pointee *pointee,
                       const hd_box *box, hd_arena *arena);

// Only an exact section is found to do anything.
typedef enum { HD_CANNOT, HD_MIGHT, HD_DOES } hd_verdict;

// Whether it touches an element of the box. If it does, *out is that element's number.
hd_verdict hd_section_element_in(const hd_section *section, const hd_pointee *pointee,
                                 const hd_box *box, hd_arena *arena, int64_t *out);

// ---- witness.c

// An access that a thread makes whatever the data.
typedef struct {
  uint32_t thread[3], block[3];
  hd_section section;
  int64_t element;
} hd_witness;

// Whether section `id` has an access of the kind that is looked for.
typedef hd_verdict (*hd_section_test)(const void *context, const hd_footprint *footprint,
                                      uint32_t id, hd_arena *arena, int64_t *element);

// Bisects the query's blocks and threads for the first that does. Each step takes one from *effort,
// but for those on which it is certain to find one.
bool hd_find_witness(const hd_footprint_query *query, hd_section_test test, const void *context,
                     uint32_t *effort, hd_arena *arena, hd_witness *out);

#endif
