// A thread's *modes* are its floating-point control modes (rounding, flush-to-zero and traps) and
// its locale. They belong to the program that embeds Heddle, so the API's calls run in the default
// ones: those of IEEE 754, and the "C" locale. No other code need think of them.
//
// A thread that is started during such a call inherits the floating-point modes, but not the
// locale.
#ifndef HD_BASE_MODES_H
#define HD_BASE_MODES_H

#include <stdbool.h>

// These go from the caller's modes to the default ones, and back. Each returns false, and does
// nothing, where the thread has gone there already. Neither allocates.
bool hd_modes_enter(void);
bool hd_modes_leave(void);

static inline void hd_modes_leave_if(const bool *has_entered) {
  if (*has_entered) hd_modes_leave();
}

// The default modes hold from here to the end of the block, which no longjmp may leave.
#define HD_USE_DEFAULT_MODES() \
  __attribute__((cleanup(hd_modes_leave_if), unused)) bool hd_has_entered_ = hd_modes_enter()

// For a statement that calls a function of the program's, which then sees the caller's modes.
#define HD_IN_CALLERS_MODES(...)          \
  do {                                    \
    bool hd_has_left_ = hd_modes_leave(); \
    __VA_ARGS__;                          \
    if (hd_has_left_) hd_modes_enter();   \
  } while (0)

#endif
