// `while` and `if` at run time. The host reads the *verdict* of each test, whether it holds, unless
// conditionals.h has made the choice one graph.
#ifndef HD_BACKEND_CUDA_CHOICES_H
#define HD_BACKEND_CUDA_CHOICES_H

#include "engine/backend/cuda/player.h"

// The arrays are by block. Block 0 has no test and no rounds to count, so its verdict and its
// counts hold the id of a steered loop that has passed its `max`, or 0.
typedef struct hd_cuda_choices {
  uint32_t *verdicts;                // Pinned.
  uint64_t *counts[HD_MAX_DEVICES];  // Of rounds, on each device that steers.
} hd_cuda_choices;

// Leaves p->choices NULL for an executable that has none.
hd_status hd_cuda_open_choices(hd_cuda_player *p, hd_arena *arena, hd_error *err);
void hd_cuda_release_choices(hd_cuda_player *p);

// Tells the current slot's conditions that the host reads where to store their values.
void hd_cuda_direct_verdicts(const hd_cuda_player *p);

// Waits for the block's test, which must have been launched once since the last call.
hd_status hd_cuda_read_verdict(hd_cuda_player *p, uint32_t block, bool *holds, hd_error *err);

// Fails once a replay has reported, through host memory, a host function that failed or a loop that
// passed its `max`. It makes no CUDA call, and any thread may call it.
hd_status hd_cuda_check_reports(const hd_cuda_player *p, hd_error *err);

#endif
