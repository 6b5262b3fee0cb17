// The memory that each slot is bound to, and the order between replays that follows from it.
#ifndef HD_API_EXEC_BINDINGS_H
#define HD_API_EXEC_BINDINGS_H

#include "engine/backend/backend.h"

// The arrays are by port.
typedef struct {
  hd_binding *bindings;
  bool *lacks_value;
  bool is_checked;  // Since it last changed. What follows is set by the check.
  bool has_bindings, has_copies;
  uint64_t bytes_in, bytes_out, bytes_staged;  // That each replay copies.
  uint64_t latest;                             // Its latest replay, or 0...
  bool had_copies;                             // ...and whether that had any.
} hd_slot;

typedef struct {
  const hd_layout *layout;
  hd_slot *slots;
  // Of replay r, at r % HD_RECENT_COUNT, from the first replay that has any.
  hd_binding *recent[HD_RECENT_COUNT];
  bool has_recent;
} hd_bindings;

hd_bindings hd_bindings_make(const hd_layout *layout, hd_arena *arena);

// A port that is not per slot changes in all of them.
void hd_bindings_set(hd_bindings *all, uint32_t slot, uint32_t port, hd_binding binding);
void hd_bindings_set_lacking(hd_bindings *all, uint32_t slot, uint32_t port, bool lacks_value);

// Completes a submission that has its replay and its slot, or refuses it. The replays up to
// `finished` are known to be over.
hd_status hd_bindings_fill_submission(hd_bindings *all, uint64_t finished,
                                      hd_submission *submission, hd_error *err);
// Once it has been launched.
void hd_bindings_note_launch(hd_bindings *all, const hd_submission *submission);

#endif
