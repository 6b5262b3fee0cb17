// The caller's heddle_options.
#ifndef HD_API_OPTIONS_H
#define HD_API_OPTIONS_H

#include "engine/api/handles.h"
#include "engine/base/modes.h"

// Declares `ours`, a copy of the options or the defaults for NULL, or else returns a misuse.
#define HD_READ_OPTIONS(ours, given, err)                  \
  heddle_options ours = {0};                               \
  const char *hd_fault_ = hd_read_options(given, &(ours)); \
  HD_REQUIRE(!hd_fault_, err, hd_fault_)
const char *hd_read_options(const heddle_options *given, heddle_options *options);

// Gives the caller a remark, if it asked for them.
static inline void hd_notify(const heddle_options *options, const char *text) {
  if (options->notice) HD_IN_CALLERS_MODES(options->notice(text, options->notice_user));
}

// Replaces *program by one whose buffers are as the options say.
hd_status hd_apply_buffer_options(const heddle_options *options, hd_arena *arena,
                                  const hd_program **program, hd_error *err);

#endif
