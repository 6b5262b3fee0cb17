// A kernel's printf and assert. As under CUDA, what it prints goes to the process's stdout. The C
// library is given one conversion at a time, rebuilt from the parts that were understood.
#include <stdio.h>
#include <string.h>

#include "engine/interpreter/state.h"

enum { MOST_TEXT_BYTES = 4096, MOST_WIDTH = 4096 };

typedef struct {
  const hd_uop *u;
  hd_warp *w;
  uint32_t lane;
  uint64_t next;   // The address of the next argument.
  uint64_t count;  // Of arguments so far.
} printer;

static bool fetch(const printer *p, uint64_t address, uint32_t bytes, void *to) {
  const char *from = hd_locate(
      p->w, &(hd_memory_access){p->u, p->lane, HD_GENERIC, address, bytes, HD_READ, NULL});
  if (from) memcpy(to, from, bytes);
  return from;
}

// A longer string is cut.
static bool fetch_text(const printer *p, uint64_t address, char *text, size_t capacity) {
  size_t length = 0;
  for (; length + 1 < capacity; length++) {
    if (!fetch(p, address + length, 1, &text[length])) return false;
    if (!text[length]) break;
  }
  text[length] = '\0';
  return true;
}

static bool fetch_argument(printer *p, uint32_t bytes, uint64_t *value) {
  *value = 0;
  p->count++;
  p->next = hd_round_up(p->next, bytes) + bytes;
  return fetch(p, p->next - bytes, bytes, value);
}

// A width or a precision.
static bool read_number(printer *p, const char **at, int *number) {
  uint64_t value = 0;
  bool is_argument = **at == '*';
  if (is_argument && !fetch_argument(p, sizeof(int32_t), &value)) return false;
  for (; !is_argument && hd_is_digit(**at); ++*at)
    value = HD_MIN(10 * value + (uint64_t)(**at - '0'), MOST_WIDTH);
  *at += is_argument;
  *number = HD_MAX(HD_MIN((int32_t)value, MOST_WIDTH), -MOST_WIDTH);
  return true;
}

static bool print_value(printer *p, const char *flags, int width, int precision, const char *size,
                        char letter) {
  bool is_real = strchr("eEfFgGaA", letter), is_integer = strchr("diuoxX", letter);
  bool is_wide = is_real || letter == 's' || letter == 'p' || (is_integer && *size && *size != 'h');
  char format[32], text[MOST_TEXT_BYTES] = "(null)";
  hd_value value;
  if (!fetch_argument(p, is_wide ? 8 : 4, &value.u64)) return false;
  (void)snprintf(format, sizeof format, "%%%s*.*%s%c", flags,
                 !is_integer ? ""
                 : is_wide   ? "ll"
                             : size,
                 letter);
  if (letter == 's' && value.u64 &&
      !fetch_text(p, value.u64, text,
                  precision < 0 ? sizeof text : HD_MIN((size_t)precision + 1, sizeof text)))
    return false;
  if (letter == 's')
    (void)printf(format, width, precision, text);
  else if (letter == 'p')
    (void)printf(format, width, precision, (void *)value.u64);  // NOLINT(performance-no-int-to-ptr)
  else if (is_real)
    (void)printf(format, width, precision, value.f64);
  else if (is_wide)
    (void)printf(format, width, precision, (long long)value.i64);
  else
    (void)printf(format, width, precision, value.i32);
  return true;
}

// From just after a '%'. What is no conversion is printed as it stands.
static bool print_conversion(printer *p, const char **at) {
  const char *start = *at - 1;
  char flags[8] = {0}, size[3] = {0};
  int width, precision = -1;
  size_t length = strspn(*at, "#0- +");
  memcpy(flags, *at, HD_MIN(length, sizeof flags - 1));
  *at += length;
  if (!read_number(p, at, &width)) return false;
  if (**at == '.' && (++*at, !read_number(p, at, &precision))) return false;
  length = strspn(*at, **at == 'h' ? "h" : "lzjt");
  memcpy(size, *at, HD_MIN(length, sizeof size - 1));
  *at += length;
  char letter = **at;
  *at += letter != '\0';
  if (letter && strchr("diuoxXeEfFgGaAcsp", letter))
    return print_value(p, flags, width, precision, size, letter);
  (void)fwrite(start, 1, letter == '%' ? 1 : (size_t)(*at - start), stdout);
  return true;
}

bool hd_call_printf(const hd_uop *u, hd_warp *w, uint32_t lane, const uint64_t *arguments,
                    uint64_t *result) {
  printer p = {u, w, lane, arguments[1], 0};
  char format[MOST_TEXT_BYTES];
  *result = UINT64_MAX;
  if (!arguments[0]) return true;
  bool is_sound = fetch_text(&p, arguments[0], format, sizeof format);
  flockfile(stdout);
  for (const char *at = format; is_sound && *at;) {
    if (*at++ == '%')
      is_sound = print_conversion(&p, &at);
    else
      (void)putchar(at[-1]);
  }
  funlockfile(stdout);
  *result = p.count;
  return is_sound;
}

void hd_call_assert_fail(const hd_uop *u, hd_warp *w, uint32_t lane, const uint64_t *arguments) {
  char condition[400];
  if (fetch_text(&(printer){u, w, lane, 0, 0}, arguments[0], condition, sizeof condition))
    hd_fault(u, w, lane, "fails the assertion `%s`", condition);
}
