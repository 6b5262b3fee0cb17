// An entry is named by a hash of all that the compiler is known to read. It holds a checksum, then
// the headers that the compiler listed, their hash, the PTX, the cubin and the symbols, each as a
// length, the bytes and a NUL.
#include "engine/toolchain/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "engine/base/output.h"

// Part of every key, so that an entry of another layout is never read.
enum { ENTRY_LAYOUT = 4 };

static const char *cache_folder(hd_arena *arena) {
  static const char *const PLACES[][2] = {
      {"HEDDLE_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/heddle"}, {"HOME", "/.cache/heddle"}};
  for (size_t i = 0; i < HD_COUNT(PLACES); i++) {
    const char *base = getenv(PLACES[i][0]);
    if (base && *base) return hd_format(arena, "%s%s", base, PLACES[i][1]);
  }
  return NULL;
}

static void put_strings(hd_text *key, hd_strings strings) {
  hd_text_printf(key, "%u%c", strings.count, 0);
  for (uint32_t i = 0; i < strings.count; i++)
    hd_text_append(key, strings.items[i], strlen(strings.items[i]) + 1);
}

const char *hd_cache_path(const hd_compile_job *job, const hd_includes *includes,
                          const char *compiler, hd_arena *arena) {
  const char *folder = cache_folder(arena);
  if (!folder) return NULL;
  hd_text key = hd_text_new(arena);
  hd_text_printf(&key, "%d %d %s%c%s%c", ENTRY_LAYOUT, job->is_users, compiler, 0, job->path, 0);
  const hd_strings lists[] = {job->options, job->entries, includes->names, includes->texts};
  for (size_t i = 0; i < HD_COUNT(lists); i++) put_strings(&key, lists[i]);
  XXH128_hash_t hash = XXH3_128bits(key.chars, key.length);
  return hd_format(arena, "%s/%016" PRIx64 "%016" PRIx64, folder, hash.high64, hash.low64);
}

// `list` is paths, each ending in a NUL. A missing file, as one that a #line made up, hashes too,
// so that the hash changes if it appears.
static uint64_t hash_headers(hd_bytes list, hd_arena *arena) {
  hd_arena *brief = hd_arena_child(arena);
  uint64_t hash = 0;
  for (const char *at = list.data; at < list.data + list.size; at += strlen(at) + 1) {
    hd_bytes text;
    bool is_read = hd_file_read(at, HD_NOWHERE, brief, &text, NULL) == HEDDLE_OK;
    hash = is_read ? XXH3_64bits_withSeed(text.data, text.size, hash) : hash + 1;
    hd_arena_clear(brief);
  }
  return hash;
}

static bool has_changed_since(const char *path, struct timespec start) {
  struct stat file;
  if (stat(path, &file) != 0) return false;
  return file.st_ctim.tv_sec != start.tv_sec ? file.st_ctim.tv_sec > start.tv_sec
                                             : file.st_ctim.tv_nsec > start.tv_nsec;
}

static void put(hd_text *entry, hd_bytes part) {
  uint64_t size = part.size;
  hd_text_append(entry, (const char *)&size, sizeof size);
  hd_text_append(entry, part.data, part.size);
  hd_text_append(entry, "", 1);
}

// The copy is aligned, as a cubin must be.
static bool take(hd_bytes *rest, hd_arena *arena, hd_bytes *part) {
  uint64_t size;
  if (rest->size <= sizeof size) return false;
  memcpy(&size, rest->data, sizeof size);
  if (size >= rest->size - sizeof size) return false;
  *part = (hd_bytes){hd_strndup(arena, rest->data + sizeof size, size), size};
  *rest = (hd_bytes){rest->data + sizeof size + size + 1, rest->size - sizeof size - size - 1};
  return true;
}

static bool take_headers(hd_bytes *rest, hd_arena *arena, hd_strings *out) {
  hd_bytes list, then;
  if (!take(rest, arena, &list) || !take(rest, arena, &then)) return false;
  for (const char *at = list.data; at < list.data + list.size; at += strlen(at) + 1)
    HD_PUSH(arena, *out, at);
  uint64_t now = hash_headers(list, arena);
  return then.size == sizeof now && !memcmp(then.data, &now, sizeof now);
}

bool hd_cache_load(const char *path, hd_arena *scratch, hd_arena *arena, hd_compiled *out) {
  hd_bytes rest, symbol;
  uint64_t checksum;
  *out = (hd_compiled){0};
  if (!path || hd_file_read(path, HD_NOWHERE, scratch, &rest, NULL) != HEDDLE_OK ||
      rest.size < sizeof checksum)
    return false;
  memcpy(&checksum, rest.data, sizeof checksum);
  rest = (hd_bytes){rest.data + sizeof checksum, rest.size - sizeof checksum};
  if (checksum != XXH3_64bits(rest.data, rest.size) || !take_headers(&rest, arena, &out->headers))
    return false;
  if (!take(&rest, arena, &out->ptx) || !take(&rest, arena, &out->cubin)) return false;
  while (take(&rest, arena, &symbol)) HD_PUSH(arena, out->symbols, symbol.data);
  return true;
}

static bool put_headers(hd_text *entry, hd_strings headers, struct timespec start) {
  hd_text list = hd_text_new(entry->arena);
  for (uint32_t i = 0; i < headers.count; i++)
    hd_text_append(&list, headers.items[i], strlen(headers.items[i]) + 1);
  uint64_t hash = hash_headers((hd_bytes){list.chars, list.length}, entry->arena);
  for (uint32_t i = 0; i < headers.count; i++)
    if (has_changed_since(headers.items[i], start)) return false;
  put(entry, (hd_bytes){list.chars, list.length});
  put(entry, (hd_bytes){(const char *)&hash, sizeof hash});
  return true;
}

void hd_cache_store(const char *path, const hd_compiled *compiled, struct timespec start,
                    hd_arena *arena) {
  hd_text entry = hd_text_new(arena);
  if (!path || !put_headers(&entry, compiled->headers, start)) return;
  put(&entry, compiled->ptx);
  put(&entry, compiled->cubin);
  for (uint32_t i = 0; i < compiled->symbols.count; i++)
    put(&entry, (hd_bytes){compiled->symbols.items[i], strlen(compiled->symbols.items[i])});
  for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
    (void)mkdir(hd_strndup(arena, path, (size_t)(slash - path)), 0700);
  uint64_t checksum = XXH3_64bits(entry.chars, entry.length);
  hd_bytes parts[] = {{(const char *)&checksum, sizeof checksum}, {entry.chars, entry.length}};
  (void)hd_output_save(path, parts, HD_COUNT(parts), HD_UNSYNCED, arena, NULL);
}
