// A failure, with the user's position and ours.
#ifndef HD_BASE_ERROR_H
#define HD_BASE_ERROR_H

#include <stdbool.h>

#include "heddle/types.h"

typedef heddle_status hd_status;

// A position in the user's file. Both count from 1, columns in characters; zeros mean nowhere.
typedef struct {
  uint32_t line, column;
  uint32_t file;  // 0, or from 1 among those that it includes.
} hd_pos;

static const hd_pos HD_NOWHERE = {0, 0, 0}, HD_FILE_START = {1, 1, 0};

static inline bool hd_same_pos(hd_pos a, hd_pos b) {
  return a.line == b.line && a.column == b.column && a.file == b.file;
}

typedef struct {
  hd_pos pos;
  const char *c_file;  // In our source: shown for HEDDLE_INTERNAL.
  int c_line;
  char *message;  // Owned, of any length. NULL if there was no memory for it.
} hd_error;

// Replaces what *err holds. The arguments may refer to its old message.
void hd_error_set(hd_error *err, hd_pos pos, const char *c_file, int c_line, const char *format,
                  ...) __attribute__((format(printf, 5, 6)));
// Frees the message.
void hd_error_clear(hd_error *err);
// Never NULL.
const char *hd_error_message(const hd_error *err);

// Fills *err, which may be NULL, and evaluates to `status`.
#define HD_FAIL(err, status, pos, ...) \
  (hd_error_set((err), (pos), __FILE__, __LINE__, __VA_ARGS__), (status))

#define HD_INVALID(err, pos, ...) HD_FAIL(err, HEDDLE_INVALID, pos, __VA_ARGS__)

// Returns early, so use it only where the function has nothing to release.
#define HD_TRY(call)                                \
  do {                                              \
    hd_status hd_status_ = (call);                  \
    if (hd_status_ != HEDDLE_OK) return hd_status_; \
  } while (0)

#endif
