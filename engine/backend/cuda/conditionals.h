// Conditional nodes and their setters, for the graphs of conditionals and of lines.
#ifndef HD_BACKEND_CUDA_CONDITIONALS_H
#define HD_BACKEND_CUDA_CONDITIONALS_H

#include "engine/backend/cuda/capture.h"

// What builds one device's graph.
typedef struct {
  hd_cuda_executor *p;
  uint32_t device;
  hd_cuda_capturer *capturer;
  hd_arena *arena;
  hd_error *err;
} hd_cuda_builder;

// Takes the device's `counts` in hd_cuda_conditionals, unless it has them.
hd_status hd_cuda_alloc_counts(hd_cuda_executor *p, uint32_t device, hd_error *err);

// Fills in the arguments that ir/abi.h leaves to the backend. `loop` is HD_NONE for an `if`.
void hd_cuda_set_handle(const hd_cuda_builder *s, const hd_cuda_command *condition,
                        cudaGraphConditionalHandle handle, uint32_t loop, bool is_next);

// The kernel that starts a `repeat` of so many rounds, or ends one of them.
hd_status hd_cuda_add_count(hd_cuda_builder *s, cudaGraphConditionalHandle handle, uint32_t loop,
                            bool is_next, uint64_t rounds, hd_cuda_site *site);

// Gives the places at which its bodies start.
hd_status hd_cuda_add_conditional(hd_cuda_builder *s, cudaGraphConditionalHandle handle,
                                  enum cudaGraphConditionalNodeType type, uint32_t body_count,
                                  hd_cuda_site *site, hd_cuda_site *bodies);

#endif
