// Turns a slot's prepared steps into CUDA graphs.
#ifndef HD_BACKEND_CUDA_CAPTURE_H
#define HD_BACKEND_CUDA_CAPTURE_H

#include "engine/backend/cuda/player.h"

// Makes, instantiates and uploads all the graphs of the current slot.
hd_status hd_cuda_capture(hd_cuda_player *p, hd_arena *arena, hd_error *err);

// Where work goes in a graph that is built in parts, as that of a choice is.
typedef struct {
  cudaGraph_t graph;     // The whole, or the body of a conditional node in it.
  cudaGraphNode_t tail;  // What the work follows, or NULL.
  uint32_t owner;        // The whole, as an id in its slot.
} hd_cuda_site;

// For use during hd_cuda_capture. These add work that has no events, and move the tail on; a
// segment does that only if it `is_followed`. After a failure the owner may have lost its graph.
hd_status hd_cuda_capture_segment_at(hd_cuda_player *p, uint32_t segment, bool is_followed,
                                     hd_cuda_site *site, hd_arena *arena, hd_error *err);
hd_status hd_cuda_capture_step_at(hd_cuda_player *p, hd_cuda_step *ready, hd_cuda_site *site,
                                  hd_arena *arena, hd_error *err);

#endif
