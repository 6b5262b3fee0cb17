// What each basic block costs a thread, with an H100's figures. Its time is its longest chain of
// dependent instructions, as the assembler moves each as early as it can.
#include "engine/footprint/slice.h"

// A load from global memory may hit either cache, or neither.
enum { ISSUE_CYCLES = 2, ALU_CYCLES = 4, SHARED_CYCLES = 25, GLOBAL_CYCLES = 300 };

// How many machine instructions it is, where an addition is one.
static double weigh(const hd_ptx_kernel *kernel, const hd_ptx_instruction *i) {
  double width = i->type.bits == 64 ? 2 : 1;
  if (i->op == HD_PTX_CALL) {
    uint32_t callee = kernel->calls.items[i->target].callee;
    if (callee >= kernel->functions.count) return 1;
    return (kernel->functions.items[callee].end - kernel->functions.items[callee].first) / 2.0;
  }
  if (i->op == HD_PTX_MOV || i->op == HD_PTX_CVTA || i->space == HD_PARAM) return 0;
  if (hd_ptx_with(i, HD_DOT_APPROX)) return 4 * width;
  if (i->op == HD_PTX_DIV || i->op == HD_PTX_REM || i->op == HD_PTX_RCP || i->op == HD_PTX_SQRT)
    return (hd_ptx_is_real(i->type) ? 10 : 20) * width;
  return hd_ptx_is_real(i->type) && hd_ptx_only_computes(i->op) ? width : 1;
}

static double latency(const hd_ptx_instruction *i, double weight) {
  if (i->op == HD_PTX_ST || i->space == HD_PARAM) return 0;
  if (hd_is_global_access(i)) return i->result_count ? GLOBAL_CYCLES : 0;
  return i->op >= HD_PTX_LD && i->op < HD_PTX_BRA && i->op != HD_PTX_SPECIAL ? SHARED_CYCLES
                                                                             : ALU_CYCLES * weight;
}

// A load stays behind a store or a barrier. `ready` is by register, on one clock for all blocks.
static double weigh_block(const hd_ptx_kernel *kernel, hd_slice_block *block, double start,
                          double *ready) {
  double end = start, fence = start;
  for (const hd_ptx_instruction *i = block->first; i <= block->last; i++) {
    double weight = weigh(kernel, i), issue = hd_ptx_only_computes(i->op) ? start : fence;
    for (uint32_t k = 0; k < i->source_count; k++)
      if (i->sources[k].id != HD_NONE) issue = HD_MAX(issue, ready[i->sources[k].id]);
    double done = issue + latency(i, weight);
    for (uint32_t k = 0; k < i->result_count; k++) ready[i->results[k].id] = done;
    if ((i->op == HD_PTX_ST && hd_is_global_access(i)) || i->op == HD_PTX_BARRIER) fence = done;
    end = HD_MAX(end, done);
    block->instructions += weight;
  }
  block->cycles = HD_MAX(end - start, ISSUE_CYCLES * block->instructions);
  return end;
}

void hd_weigh_blocks(hd_program_slice *slice, hd_arena *scratch) {
  double *ready = HD_NEW_ARRAY(scratch, double, slice->kernel->registers.count), now = 0;
  for (uint32_t b = 0; b < slice->blocks.count; b++)
    now = weigh_block(slice->kernel, &slice->blocks.items[b], now, ready);
}
