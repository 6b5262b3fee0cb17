#include "engine/load/container_layout.h"

#include <jansson.h>

#include "engine/base/text.h"
#include "engine/load/safetensors.h"
#include "engine/load/zip.h"

static void put(hd_text *text, uint64_t number, size_t size) {
  for (; size--; number >>= 8) hd_text_append(text, &(char){(char)(number & 0xff)}, 1);
}

static void add_text(hd_container_layout *layout, const hd_text *text) {
  HD_PUSH(text->arena, layout->chunks, (hd_bytes){text->chars, text->length});
}

static void add_contents(hd_container_layout *layout, const hd_stored_member *m, hd_arena *arena) {
  for (size_t i = 0; i < HD_ARRAY_PARTS; i++) HD_PUSH(arena, layout->chunks, m->stored[i]);
}

// ---- safetensors

enum { WIDEST_ELEMENT_BYTES = 8 };

static void release_json(void *value) { json_decref(value); }

// Takes `value`, which is NULL where there was no memory for it.
static void set(json_t *object, const char *key, json_t *value, hd_arena *arena) {
  if (json_object_set_new(object, key, value) != 0) hd_arena_exhausted(arena);
}

static void add_entry(json_t *root, const hd_file_member *m, json_int_t offset, hd_arena *arena) {
  set(root, m->name,
      json_pack("{s:s, s:[], s:[II]}", "dtype", m->tensor.dtype, "shape", "data_offsets", offset,
                offset + (json_int_t)m->bytes),
      arena);
  json_t *shape = json_object_get(json_object_get(root, m->name), "shape");
  for (size_t axis = 0; axis < m->tensor.rank; axis++)
    if (json_array_append_new(shape, json_integer(m->tensor.extents[axis])) != 0)
      hd_arena_exhausted(arena);
}

// Spaces follow the JSON, so that the data starts aligned.
static hd_text format_header(const json_t *root, hd_arena *arena) {
  size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
  char *json = HD_NEW_ARRAY(arena, char, length);
  if (!length || json_dumpb(root, json, length, JSON_COMPACT) != length) hd_arena_exhausted(arena);
  hd_text text = hd_text_new(arena);
  put(&text, hd_round_up(length, WIDEST_ELEMENT_BYTES), HD_SAFETENSORS_LENGTH_BYTES);
  hd_text_append(&text, json, length);
  while (text.length % WIDEST_ELEMENT_BYTES) hd_text_append(&text, " ", 1);
  return text;
}

// The format allows no gaps. Sizes that larger powers of two divide go first, which aligns every
// element, also of a type that Heddle lacks.
hd_container_layout hd_lay_out_safetensors(const hd_stored_members *members, json_t *metadata,
                                           hd_arena *arena) {
  hd_container_layout layout = {0};
  json_t *root = json_object();
  if (!root) hd_arena_exhausted(arena);
  hd_arena_defer(arena, release_json, root);
  if (metadata) set(root, HD_SAFETENSORS_METADATA, json_incref(metadata), arena);
  HD_PUSH(arena, layout.chunks, (hd_bytes){0});
  uint64_t offset = 0;
  for (uint64_t unit = WIDEST_ELEMENT_BYTES; unit; unit /= 2) {
    for (const hd_stored_member *m = members->items; m < members->items + members->count; m++) {
      if (1U << __builtin_ctzll(m->member.bytes | WIDEST_ELEMENT_BYTES) != unit) continue;
      add_entry(root, &m->member, (json_int_t)offset, arena);
      add_contents(&layout, m, arena);
      offset += m->member.bytes;
    }
  }
  hd_text header = format_header(root, arena);
  layout.chunks.items[0] = (hd_bytes){header.chars, header.length};
  layout.index_bytes = header.length - HD_SAFETENSORS_LENGTH_BYTES;
  return layout;
}

// ---- zip. Every size and offset is written as zip64, so a small file takes the path of a large
// one.

enum { ZIP64_VERSION = 45, SIZES_BYTES = 16, OFFSET_BYTES = 8, FIELD_HEAD_BYTES = 4 };

// What a local header and a directory's entry share. `field_bytes` is that of the zip64 field.
static void put_description(hd_text *text, const hd_file_member *m, size_t field_bytes) {
  put(text, ZIP64_VERSION, 2);
  put(text, m->zip.flags & ~(unsigned)HD_ZIP_SIZES_FOLLOW, 2);
  put(text, m->zip.method, 2);
  put(text, m->zip.dos_time, 4);
  put(text, m->zip.crc, 4);
  put(text, UINT64_MAX, 8);  // Both sizes.
  put(text, m->zip.file_name.size, 2);
  put(text, FIELD_HEAD_BYTES + field_bytes, 2);
}

static void put_name_and_sizes(hd_text *text, const hd_file_member *m, size_t field_bytes) {
  hd_text_append(text, m->zip.file_name.data, m->zip.file_name.size);
  put(text, HD_ZIP64_FIELD, 2);
  put(text, field_bytes, 2);
  put(text, m->bytes, 8);
  put(text, m->stored_bytes, 8);
}

static void put_entry(hd_text *text, const hd_file_member *m, uint64_t offset) {
  hd_text_append(text, HD_ZIP_ENTRY, 4);
  put(text, ZIP64_VERSION, 2);
  put_description(text, m, SIZES_BYTES + OFFSET_BYTES);
  put(text, 0, 10);          // The comment's length, the disk and the attributes.
  put(text, UINT32_MAX, 4);  // The offset.
  put_name_and_sizes(text, m, SIZES_BYTES + OFFSET_BYTES);
  put(text, offset, OFFSET_BYTES);
}

// `text` holds the directory, which starts at `offset`.
static void put_end(hd_text *text, uint64_t count, uint64_t offset) {
  enum { REST_OF_END64_BYTES = 44 };
  uint64_t bytes = text->length;
  hd_text_append(text, HD_ZIP64_END, 4);
  put(text, REST_OF_END64_BYTES, 8);
  put(text, ZIP64_VERSION, 2);
  put(text, ZIP64_VERSION, 2);
  put(text, 0, 8);  // Disks.
  put(text, count, 8);
  put(text, count, 8);
  put(text, bytes, 8);
  put(text, offset, 8);
  hd_text_append(text, HD_ZIP64_LOCATOR, 4);
  put(text, 0, 4);
  put(text, offset + bytes, 8);
  put(text, 1, 4);  // The number of disks.
  hd_text_append(text, HD_ZIP_END, 4);
  put(text, 0, 4);
  put(text, HD_MIN(count, UINT16_MAX), 2);
  put(text, HD_MIN(count, UINT16_MAX), 2);
  put(text, bytes, 4);
  put(text, HD_MIN(offset, UINT32_MAX), 4);
  put(text, 0, 2);  // The comment's length.
}

hd_container_layout hd_lay_out_zip(const hd_stored_members *members, hd_arena *arena) {
  hd_container_layout layout = {0};
  hd_text directory = hd_text_new(arena);
  uint64_t offset = 0;
  for (const hd_stored_member *m = members->items; m < members->items + members->count; m++) {
    hd_text local = hd_text_new(arena);
    hd_text_append(&local, HD_ZIP_LOCAL, 4);
    put_description(&local, &m->member, SIZES_BYTES);
    put_name_and_sizes(&local, &m->member, SIZES_BYTES);
    add_text(&layout, &local);
    add_contents(&layout, m, arena);
    put_entry(&directory, &m->member, offset);
    offset += local.length + m->member.stored_bytes;
  }
  layout.index_bytes = directory.length;
  put_end(&directory, members->count, offset);
  add_text(&layout, &directory);
  return layout;
}
