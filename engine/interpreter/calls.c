// Calls and returns. A frame is in local memory, which the kernel can overwrite, so nothing in it
// is trusted.
#include <string.h>

#include "engine/interpreter/state.h"

// NULL unless the thread's stack has those bytes.
static char *stack_at(const hd_warp *w, uint32_t lane, uint64_t offset, uint64_t bytes) {
  uint32_t size = w->grid->code->stack_bytes;
  return offset <= size && bytes <= size - offset ? w->stacks + (size_t)lane * size + offset : NULL;
}

// A slot that the callee's frame lacks is left out.
static void copy_slots(const hd_ptx_call *call, bool are_results, char *callers, char *callees,
                       uint32_t callees_bytes) {
  for (uint32_t k = are_results ? 0 : call->result_count;
       k < (are_results ? call->result_count : call->slots.count); k++) {
    const hd_ptx_slot *slot = &call->slots.items[k];
    if ((uint64_t)slot->callees_offset + slot->bytes > callees_bytes) continue;
    char *own = callers + slot->callers_offset, *other = callees + slot->callees_offset;
    memmove(are_results ? own : other, are_results ? other : own, slot->bytes);
  }
}

static bool call_built_in(const hd_uop *u, hd_warp *w, uint32_t lane, const hd_ptx_call *call,
                          char *frame) {
  enum { MOST_ARGUMENTS = 4 };
  uint64_t arguments[MOST_ARGUMENTS] = {0}, result = 0;
  for (uint32_t k = call->result_count;
       k < HD_MIN(call->slots.count, call->result_count + MOST_ARGUMENTS); k++)
    memcpy(&arguments[k - call->result_count], frame + call->slots.items[k].callers_offset,
           HD_MIN(call->slots.items[k].bytes, sizeof result));
  if (call->callee == HD_CALLS_ASSERT_FAIL) hd_call_assert_fail(u, w, lane, arguments);
  if (call->callee == HD_CALLS_ASSERT_FAIL || !hd_call_printf(u, w, lane, arguments, &result))
    return false;
  if (call->result_count)
    memcpy(frame + call->slots.items[0].callers_offset, &result,
           HD_MIN(call->slots.items[0].bytes, sizeof result));
  return true;
}

// HD_NONE for a pointer that is to none.
static uint32_t callee_of(const hd_uop *u, const hd_warp *w, uint32_t lane,
                          const hd_ptx_call *call) {
  const hd_ptx_kernel *kernel = w->grid->code->kernel;
  if (call->callee != HD_CALLS_INDIRECTLY) return call->callee;
  uint64_t item = hd_get(w, u->sources[0], lane) - hd_region_address(HD_REGION_CODE);
  for (uint32_t f = 1; f < kernel->functions.count; f++)
    if ((uint64_t)(kernel->functions.items[f].item - kernel->module->ptx->items.items) == item)
      return f;
  return HD_NONE;
}

// The first two words of a frame.
typedef struct {
  uint32_t call, callee;  // An instruction, and a function.
} frame_header;

static bool enter(const hd_uop *u, hd_warp *w, uint32_t lane, const hd_ptx_call *call) {
  const hd_threaded_code *code = w->grid->code;
  uint64_t offset = hd_get(w, code->frame, lane), callers_bytes = code->frames[call->caller].bytes;
  uint32_t callee = callee_of(u, w, lane, call);
  if (callee == HD_NONE)
    return !hd_fault(u, w, lane, "calls through a pointer that is to no function");
  const hd_frame *frame = callee < code->kernel->functions.count ? &code->frames[callee] : NULL;
  char *callers = stack_at(w, lane, offset, callers_bytes + (frame ? frame->bytes : 0));
  if (!callers) return !hd_fault(u, w, lane, "overflows its stack of %u bytes", code->stack_bytes);
  if (!frame) return call_built_in(u, w, lane, call, callers);
  char *own = callers + callers_bytes;
  memcpy(own, &(frame_header){(uint32_t)(u - code->uops), callee}, sizeof(frame_header));
  copy_slots(call, false, callers, own, frame->saved_offset);
  for (size_t k = 0; k < frame->saved.count; k++)
    memcpy(own + frame->saved_offset + k * sizeof(uint64_t),
           &(uint64_t){hd_get(w, frame->saved.items[k], lane)}, sizeof(uint64_t));
  hd_put(w, code->frame, lane, offset + callers_bytes);
  hd_park(w, 1U << lane, &code->uops[code->kernel->functions.items[callee].first], HD_READY);
  return true;
}

HD_HANDLER(hd_do_call) {
  if (hd_spend(w)) hd_note_poll(w);
  HD_FOR_LANES(lane, mask & w->active)
  if (!enter(u, w, lane, &w->grid->code->kernel->calls.items[u->i->target])) return u;
  return u + 1;
}

static bool leave(const hd_uop *u, hd_warp *w, uint32_t lane) {
  const hd_threaded_code *code = w->grid->code;
  const hd_ptx_kernel *kernel = code->kernel;
  uint64_t offset = hd_get(w, code->frame, lane), at = (uint64_t)(u - code->uops), value;
  frame_header header;
  char *own = stack_at(w, lane, offset, sizeof header);
  if (!own) return false;
  memcpy(&header, own, sizeof header);
  if (header.call >= kernel->code.count || kernel->code.items[header.call].op != HD_PTX_CALL ||
      header.callee >= kernel->functions.count ||
      at < kernel->functions.items[header.callee].first ||
      at >= kernel->functions.items[header.callee].end)
    return false;
  const hd_ptx_call *call = &kernel->calls.items[kernel->code.items[header.call].target];
  const hd_frame *frame = &code->frames[header.callee];
  uint64_t callers_bytes = code->frames[call->caller].bytes;
  char *callers = stack_at(w, lane, offset - callers_bytes, callers_bytes + frame->bytes);
  if (!callers) return false;
  copy_slots(call, true, callers, own, frame->saved_offset);
  for (size_t k = 0; k < frame->saved.count; k++) {
    memcpy(&value, own + frame->saved_offset + k * sizeof value, sizeof value);
    hd_put(w, frame->saved.items[k], lane, value);
  }
  hd_put(w, code->frame, lane, offset - callers_bytes);
  hd_park(w, 1U << lane, &code->uops[header.call + 1], HD_READY);
  return true;
}

HD_HANDLER(hd_do_return) {
  HD_FOR_LANES(lane, mask)
  if (!leave(u, w, lane))
    return hd_fault(u, w, lane, "cannot return, since it has overwritten its stack");
  return w->active ? u + 1 : u;
}
