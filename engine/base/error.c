#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void hd_error_set(hd_error *err, hd_pos pos, const char *c_file, int c_line, const char *format,
                  ...) {
  if (!err) return;
  char *message = NULL;
  va_list args;
  va_start(args, format);
  if (vasprintf(&message, format, args) < 0) message = NULL;
  va_end(args);
  free(err->message);
  *err = (hd_error){.pos = pos, .c_file = c_file, .c_line = c_line, .message = message};
}

void hd_error_clear(hd_error *err) {
  free(err->message);
  *err = (hd_error){0};
}

const char *hd_error_message(const hd_error *err) {
  return err->message ? err->message : "out of host memory";
}
