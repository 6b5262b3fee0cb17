#include "engine/load/zip.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/load/container_file.h"

// Of the fixed part of each record.
enum { LOCAL_BYTES = 30, ENTRY_BYTES = 46, END_BYTES = 22, END64_BYTES = 56, LOCATOR_BYTES = 20 };

typedef struct {
  uint64_t offset, bytes;
} extent;

static bool is_record(const char *at, const char *signature) { return !memcmp(at, signature, 4); }

static hd_status read_end64(const hd_container *container, const char *locator, extent *directory,
                            hd_error *err) {
  char end[END64_BYTES];
  HD_TRY(hd_container_read(container, hd_little_endian(locator + 8, 8), end, sizeof end, err));
  if (!is_record(end, HD_ZIP64_END))
    return hd_container_damaged(container, "its zip64 record is missing", err);
  *directory = (extent){hd_little_endian(end + 48, 8), hd_little_endian(end + 40, 8)};
  return HEDDLE_OK;
}

// A comment may follow the last record.
static hd_status find_directory(const hd_container *container, hd_arena *arena, extent *directory,
                                hd_error *err) {
  size_t size = (size_t)container->info.st_size;
  size_t length = HD_MIN(size, LOCATOR_BYTES + END_BYTES + UINT16_MAX);
  char *tail = HD_NEW_ARRAY(arena, char, length);
  HD_TRY(hd_container_read(container, size - length, tail, length, err));
  for (size_t left = END_BYTES; left <= length; left++) {
    const char *end = tail + length - left;
    if (!is_record(end, HD_ZIP_END) || hd_little_endian(end + 20, 2) > left - END_BYTES) continue;
    if (end - tail >= LOCATOR_BYTES && is_record(end - LOCATOR_BYTES, HD_ZIP64_LOCATOR))
      return read_end64(container, end - LOCATOR_BYTES, directory, err);
    *directory = (extent){hd_little_endian(end + 16, 4), hd_little_endian(end + 12, 4)};
    return HEDDLE_OK;
  }
  return hd_container_cut_short(container, "and lacks the directory that ends a zip archive", err);
}

// Empty if there is none.
static hd_bytes find_zip64_field(hd_bytes extra) {
  for (size_t at = 0, size; at + 4 <= extra.size; at += 4 + size) {
    size = hd_little_endian(extra.data + at + 2, 2);
    if (hd_little_endian(extra.data + at, 2) == HD_ZIP64_FIELD)
      return (hd_bytes){extra.data + at + 4, HD_MIN(size, extra.size - at - 4)};
  }
  return (hd_bytes){"", 0};
}

// The field has just the numbers that are all ones in the entry. False if it lacks one.
static bool widen(hd_file_member *member, hd_bytes field) {
  uint64_t *numbers[] = {&member->bytes, &member->stored_bytes, &member->offset};
  for (size_t i = 0, at = 0; i < HD_COUNT(numbers); i++) {
    if (*numbers[i] != UINT32_MAX) continue;
    if (at + 8 > field.size) return false;
    *numbers[i] = hd_little_endian(field.data + at, 8);
    at += 8;
  }
  return true;
}

// Takes one entry off the start of *rest. False if none is there.
static bool take_entry(hd_bytes *rest, hd_arena *arena, hd_file_member *member) {
  const char *at = rest->data;
  if (rest->size < ENTRY_BYTES || !is_record(at, HD_ZIP_ENTRY)) return false;
  hd_bytes name = {at + ENTRY_BYTES, hd_little_endian(at + 28, 2)};
  size_t extra_bytes = hd_little_endian(at + 30, 2);
  size_t size = ENTRY_BYTES + name.size + extra_bytes + hd_little_endian(at + 32, 2);
  if (size > rest->size) return false;
  *rest = (hd_bytes){at + size, rest->size - size};
  bool is_npy = name.size >= 4 && !memcmp(name.data + name.size - 4, ".npy", 4);
  *member = (hd_file_member){.name = hd_strndup(arena, name.data, name.size - (is_npy ? 4 : 0)),
                             .offset = hd_little_endian(at + 42, 4),
                             .bytes = hd_little_endian(at + 24, 4),
                             .stored_bytes = hd_little_endian(at + 20, 4),
                             .zip = {.file_name = name,
                                     .crc = (uint32_t)hd_little_endian(at + 16, 4),
                                     .dos_time = (uint32_t)hd_little_endian(at + 12, 4),
                                     .method = (uint16_t)hd_little_endian(at + 10, 2),
                                     .flags = (uint16_t)hd_little_endian(at + 8, 2)}};
  return widen(member, find_zip64_field((hd_bytes){name.data + name.size, extra_bytes}));
}

static hd_status read_entries(hd_container *container, hd_bytes rest, hd_arena *arena,
                              hd_error *err) {
  // Members that share their bytes could make a small file stand for any amount of data.
  for (uint64_t room = (uint64_t)container->info.st_size; rest.size;) {
    hd_file_member member;
    if (!take_entry(&rest, arena, &member))
      return hd_container_damaged(container, "its directory has a broken entry", err);
    if (member.zip.flags & HD_ZIP_ENCRYPTED)
      return HD_INVALID(err, HD_NOWHERE, "'%s' is encrypted", container->path);
    if (member.stored_bytes > room)
      return hd_container_damaged(container, "its arrays take more bytes than it has", err);
    room -= member.stored_bytes;
    HD_PUSH(arena, container->members, member);
  }
  return HEDDLE_OK;
}

hd_status hd_zip_read_directory(hd_container *container, hd_arena *arena, hd_error *err) {
  extent directory = {0};
  hd_arena *scratch = hd_arena_child(arena);
  HD_TRY(find_directory(container, scratch, &directory, err));
  hd_arena_clear(scratch);
  if (directory.bytes > HD_MAX_INDEX_BYTES)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has a directory of more than %d MiB", container->path,
                      HD_MAX_INDEX_BYTES >> 20);
  char *entries = HD_NEW_ARRAY(arena, char, directory.bytes);
  HD_TRY(hd_container_read(container, directory.offset, entries, directory.bytes, err));
  return read_entries(container, (hd_bytes){entries, directory.bytes}, arena, err);
}

hd_status hd_zip_find_data(const hd_container *container, const hd_file_member *member,
                           uint64_t *offset, hd_error *err) {
  char local[LOCAL_BYTES];
  HD_TRY(hd_container_read(container, member->offset, local, sizeof local, err));
  *offset = member->offset + sizeof local + hd_little_endian(local + 26, 2) +
            hd_little_endian(local + 28, 2);
  if (is_record(local, HD_ZIP_LOCAL) &&
      *offset + member->stored_bytes <= (uint64_t)container->info.st_size)
    return HEDDLE_OK;
  return hd_container_damaged(container, "an array is not where its directory says", err);
}
