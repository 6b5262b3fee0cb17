// The zip format, as far as .npz files use it (PKWARE's APPNOTE): each member is a local header and
// its data, stored or deflated, and a directory of them all comes last.
#ifndef HD_LOAD_ZIP_H
#define HD_LOAD_ZIP_H

#include "engine/load/container.h"

#define HD_ZIP_LOCAL "PK\3\4"
#define HD_ZIP_ENTRY "PK\1\2"
#define HD_ZIP_END "PK\5\6"
#define HD_ZIP64_END "PK\6\6"
#define HD_ZIP64_LOCATOR "PK\6\7"

enum { HD_ZIP_STORED = 0, HD_ZIP_DEFLATED = 8 };                              // Methods.
enum { HD_ZIP_ENCRYPTED = 1, HD_ZIP_SIZES_FOLLOW = 8, HD_ZIP_UTF8 = 0x800 };  // Flags.
enum { HD_ZIP64_FIELD = 1 };  // The extra field with the numbers that 32 bits do not hold.

// Fills in the members. A name loses its ".npy".
hd_status hd_zip_read_directory(hd_container *container, hd_arena *arena, hd_error *err);

// Where the member's stored bytes start. They are all in the file.
hd_status hd_zip_find_data(const hd_container *container, const hd_file_member *member,
                           uint64_t *offset, hd_error *err);

// ---- zip_reader.c

typedef struct hd_zip_reader hd_zip_reader;

// `path` names the member in messages.
hd_status hd_zip_reader_open(const hd_container *container, const hd_file_member *member,
                             const char *path, hd_arena *arena, hd_zip_reader **out, hd_error *err);

// The member's next bytes, of which it must have that many. Reading its last checks the CRC.
hd_status hd_zip_reader_read(hd_zip_reader *reader, char *into, size_t bytes, hd_error *err);

#endif
