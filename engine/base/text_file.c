#include "engine/base/text_file.h"

#include <iconv.h>
#include <string.h>

#include "engine/base/text.h"

hd_bytes hd_plain_text(hd_bytes utf8, hd_arena *arena) {
  while (hd_starts_with(utf8.data, "\xef\xbb\xbf")) utf8 = (hd_bytes){utf8.data + 3, utf8.size - 3};
  if (!memchr(utf8.data, '\r', utf8.size)) return utf8;
  char *plain = HD_NEW_ARRAY(arena, char, utf8.size + 1), *to = plain;
  for (const char *c = utf8.data; c < utf8.data + utf8.size; c++)
    if (!hd_starts_with(c, "\r\n")) *to++ = (char)(*c == '\r' ? '\n' : *c);
  return (hd_bytes){plain, (size_t)(to - plain)};
}

// libyaml reads UTF-16 too, but keeps no text for an error to quote. Anything but valid UTF-16 with
// a mark stays as it is.
static hd_bytes from_utf16(hd_bytes raw, hd_arena *arena) {
  if (!hd_starts_with(raw.data, "\xff\xfe") && !hd_starts_with(raw.data, "\xfe\xff")) return raw;
  size_t left = raw.size, room = raw.size / 2 * 3;
  char *from = (char *)raw.data, *utf8 = HD_NEW_ARRAY(arena, char, room + 1), *to = utf8;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)converter == -1) return raw;
  (void)iconv(converter, &from, &left, &to, &room);
  (void)iconv_close(converter);
  return left ? raw : (hd_bytes){utf8, (size_t)(to - utf8)};
}

// Text starts with ASCII, which has zeros in a wider encoding. "\r\r\n" would be two line ends, and
// so would break a line of C that is continued.
static hd_status take_text(const char *path, hd_bytes text, hd_pos pos, hd_arena *arena,
                           hd_bytes *out, hd_error *err) {
  if (memchr(text.data, '\0', HD_MIN(text.size, 4)))
    return HD_INVALID(err, pos,
                      "'%s' is not UTF-8 text: it has NUL bytes, as UTF-16 and UTF-32 do; save the "
                      "file as UTF-8, or convert it with iconv",
                      path);
  if (strstr(text.data, "\r\r\n"))
    return HD_INVALID(err, pos, "'%s' has lines that end in CR CR LF; remove the CRs", path);
  *out = hd_plain_text(text, arena);
  return HEDDLE_OK;
}

static hd_status too_large(const char *path, hd_pos pos, hd_error *err) {
  return HD_INVALID(err, pos, "'%s' is larger than %d MiB, the limit for a text file", path,
                    HD_MAX_TEXT_MIB);
}

static hd_status read_bytes(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out,
                            hd_error *err) {
  bool fits;
  HD_TRY(hd_file_read_within(path, HD_MAX_TEXT_BYTES, pos, arena, out, &fits, err));
  return fits ? HEDDLE_OK : too_large(path, pos, err);
}

hd_status hd_utf8_file_read(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out,
                            hd_error *err) {
  HD_TRY(read_bytes(path, pos, arena, out, err));
  return take_text(path, *out, pos, arena, out, err);
}

hd_status hd_text_file_read(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out,
                            hd_error *err) {
  HD_TRY(read_bytes(path, pos, arena, out, err));
  return take_text(path, from_utf16(*out, arena), pos, arena, out, err);
}

hd_status hd_text_file_decode(const char *path, hd_bytes contents, hd_arena *arena, hd_bytes *out,
                              hd_error *err) {
  if (contents.size > HD_MAX_TEXT_BYTES) return too_large(path, HD_NOWHERE, err);
  contents.data = hd_strndup(arena, contents.data, contents.size);
  return take_text(path, from_utf16(contents, arena), HD_NOWHERE, arena, out, err);
}
