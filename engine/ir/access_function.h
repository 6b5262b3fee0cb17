// Where each thread of a launch loads and stores, and which threads of two launches can meet there.
#ifndef HD_IR_ACCESS_FUNCTION_H
#define HD_IR_ACCESS_FUNCTION_H

#include "engine/ir/graph.h"

// Both ends are in it.
typedef struct {
  int64_t lo, hi;
} hd_bounds;

// One axis of a launch.
typedef struct {
  int64_t thread_bytes, block_bytes;  // The factors of threadIdx and blockIdx.
  // They hold the threads that make the access. `global` is of blockIdx * blockDim + threadIdx.
  hd_bounds threads, blocks, global;
} hd_axis_terms;

enum { HD_MOST_FREE_TERMS = 3, HD_NO_POINTER = UINT8_MAX };

// The addresses of one instruction on some paths, in bytes from a pointer: `origin`, plus a factor
// times each index, plus some multiple of each free term, such as a loop's stride. No term is over
// 2^50.
typedef struct {
  uint32_t site;    // The offset of its opcode in its module's PTX.
  uint8_t pointer;  // HD_NO_POINTER for memory that no other launch writes or sees.
  uint8_t bytes;
  uint8_t lane_count;  // It moves so many whole registers of 32 or 64 bits; or 0.
  uint8_t free_count;
  hd_mode mode;
  int64_t origin;
  hd_bounds reach;  // Holds all the bytes.
  hd_axis_terms axes[3];
  struct {
    int64_t bytes, last;
  } free[HD_MOST_FREE_TERMS];
} hd_access_function;

// A function, and where its pointer points in one launch.
typedef struct {
  const hd_access_function *function;
  const uint32_t *block;  // The launch's block size.
  uint32_t range;         // A memory range; HD_NONE with HD_NO_POINTER.
  uint32_t buffer;
  int64_t offset;
} hd_located_access;

// Holds every dependence distance: the indices of a thread of one launch, less those of a thread of
// another that touches the same byte.
typedef struct {
  bool exists;
  hd_bounds threads[3], blocks[3];
} hd_distances;

// Widens *all by those of a's threads from b's. Two reads have none. Nearly O(1).
void hd_add_distances(const hd_located_access *a, const hd_located_access *b, hd_distances *all);

// What two accesses of one thread may be to each other, as bits. There are none if no thread makes
// both.
enum { HD_SAME_BYTES = 1, HD_OTHER_BYTES = 2, HD_SOME_BYTES = 4 };

// For launches with one block size.
uint32_t hd_alias_in_thread(const hd_located_access *a, const hd_located_access *b);

#endif
