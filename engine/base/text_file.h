// Text as editors and shells save it.
#ifndef HD_BASE_TEXT_FILE_H
#define HD_BASE_TEXT_FILE_H

#include "engine/base/file.h"

enum { HD_MAX_TEXT_MIB = 256, HD_MAX_TEXT_BYTES = HD_MAX_TEXT_MIB << 20 };

// The text as Heddle's scanners expect it: with no byte order mark, and '\n' for each "\r\n" or
// '\r'. A NUL must follow `utf8`, and one follows the result.
hd_bytes hd_plain_text(hd_bytes utf8, hd_arena *arena);

// Reads UTF-8 as plain text. A file that is too large, or in a wider encoding, is refused at `pos`;
// any other bytes are left for the parser to judge.
hd_status hd_utf8_file_read(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out,
                            hd_error *err);

// The same for a file that may be YAML, and so may also be UTF-16 with a byte order mark.
hd_status hd_text_file_read(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out,
                            hd_error *err);

// The same for such a file's contents, which need not end in a NUL.
hd_status hd_text_file_decode(const char *path, hd_bytes contents, hd_arena *arena, hd_bytes *out,
                              hd_error *err);

#endif
