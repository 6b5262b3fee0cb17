#include "engine/api/boundary.h"

#include <stdlib.h>
#include <string.h>

void hd_call_open(hd_call *call) {
  if (call->err) *call->err = NULL;
  call->has_entered_modes = hd_modes_enter();
  call->scratch = hd_arena_create(&call->escape);
  call->arena = hd_arena_create(&call->escape);
}

void hd_call_close(hd_call *call) {
  if (call->ranks) call->ranks->has_failed_vote = false;
  hd_arena_destroy(call->arena);
  hd_arena_destroy(call->scratch);
  hd_error_clear(&call->cause);
  hd_modes_leave_if(&call->has_entered_modes);
}

hd_status hd_call_vote(hd_call *call, const hd_agreed *things, uint32_t count) {
  if (!call->ranks) return HEDDLE_OK;
  return hd_network_agree(call->ranks, HEDDLE_OK, things, count, &call->cause);
}

// A rank that has failed is in a vote, and not in the gather.
hd_status hd_call_gather(hd_call *call, const void *own, void *all, size_t bytes) {
  HD_TRY(hd_call_vote(call, NULL, 0));
  return hd_network_gather(call->ranks, own, all, bytes, &call->cause);
}

heddle_status hd_call_report(hd_call *call, hd_status status) {
  if (call->ranks && status != HEDDLE_OK && !call->ranks->has_failed_vote)
    (void)hd_network_agree(call->ranks, status, NULL, 0, &call->cause);
  return hd_report(status, &call->cause, &call->source, call->err);
}

heddle_status hd_misuse(heddle_error **err, const char *call, const char *fault) {
  hd_error cause = {0};
  return hd_report(HD_INVALID(&cause, HD_NOWHERE, "%s: %s", call, fault), &cause, NULL, err);
}

bool hd_has_size(const void *given) {
  size_t size = *(const size_t *)given;
  return size > sizeof size && size <= 4096;
}

bool hd_sized_read(const void *given, void *ours, size_t our_size) {
  size_t size = *(const size_t *)given;
  if (!hd_has_size(given)) return false;
  memset(ours, 0, our_size);
  memcpy(ours, given, HD_MIN(size, our_size));
  for (size_t i = our_size; i < size; i++)
    if (((const char *)given)[i]) return false;
  return true;
}

bool hd_sized_write(void *given, const void *ours, size_t our_size) {
  size_t size = *(size_t *)given;
  if (!hd_has_size(given)) return false;
  memcpy((char *)given + sizeof size, (const char *)ours + sizeof size,
         HD_MIN(size, our_size) - sizeof size);
  return true;
}

heddle_status hd_give_sized(void *given, const void *ours, size_t our_size, const char *call,
                            heddle_error **err) {
  if (!hd_sized_write(given, ours, our_size))
    return hd_misuse(err, call, "the struct's `size` is not set");
  if (err) *err = NULL;
  return HEDDLE_OK;
}

heddle_status hd_give_text(hd_call *call, const char *text, char **out) {
  if (!(*out = strdup(text))) hd_arena_exhausted(call->arena);
  return HEDDLE_OK;
}

void heddle_text_destroy(char *text) { free(text); }

hd_status hd_adopt_error(hd_status status, heddle_error **made, hd_error *err) {
  if (!*made) return status;
  hd_pos pos = hd_error_pos(*made);
  hd_error_set(err, pos, __FILE__, __LINE__, "%s", heddle_error_message(*made));
  heddle_error_destroy(*made);
  return status;
}

hd_status hd_find_named(const void *first_name, size_t stride, uint32_t count, const char *what,
                        const char *name, uint32_t *id, hd_error *err) {
  hd_nearest nearest = {.typo = name};
  for (uint32_t i = 0; i < count; i++) {
    const char *candidate = *(const char *const *)((const char *)first_name + i * stride);
    if (hd_equal(candidate, name)) {
      *id = i;
      return HEDDLE_OK;
    }
    hd_nearest_offer(&nearest, candidate);
  }
  return HD_INVALID(err, HD_NOWHERE, "the graph has no %s '%s'%s", what, name,
                    hd_nearest_hint(&nearest));
}
