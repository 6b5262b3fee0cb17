// An entry is named by a hash of all that the compiler reads. It holds a checksum, then the PTX,
// the cubin and the symbols, each as a length, the bytes and a NUL.
#include "engine/toolchain/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "engine/toolchain/includes.h"

static const char *cache_folder(hd_arena *arena) {
  static const char *const PLACES[][2] = {
      {"HEDDLE_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/heddle"}, {"HOME", "/.cache/heddle"}};
  for (size_t i = 0; i < HD_COUNT(PLACES); i++) {
    const char *base = getenv(PLACES[i][0]);
    if (base && *base) return hd_format(arena, "%s%s", base, PLACES[i][1]);
  }
  return NULL;
}

// NULL where the job cannot be cached.
static const char *entry_path(const hd_compile_job *job, const char *compiler, hd_arena *arena) {
  const char *folder = cache_folder(arena);
  hd_text key = hd_text_new(arena);
  hd_text_printf(&key, "1%c%s%c%s%c%s%c%u%c", 0, compiler, 0, job->path, 0, job->source, 0,
                 job->options.count, 0);
  for (uint32_t i = 0; i < job->options.count; i++)
    hd_text_printf(&key, "%s%c", job->options.items[i], 0);
  for (uint32_t i = 0; i < job->entries.count; i++)
    hd_text_printf(&key, "%s%c", job->entries.items[i], 0);
  if (!folder || !hd_append_includes(job, &key)) return NULL;
  XXH128_hash_t hash = XXH3_128bits(key.chars, key.length);
  return hd_format(arena, "%s/%016" PRIx64 "%016" PRIx64, folder, hash.high64, hash.low64);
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

static bool load(const char *path, uint32_t symbol_count, hd_arena *scratch, hd_arena *arena,
                 hd_compiled *out) {
  hd_bytes rest, symbol;
  uint64_t checksum;
  *out = (hd_compiled){0};
  if (hd_file_read(path, HD_NOWHERE, scratch, &rest, NULL) != HEDDLE_OK ||
      rest.size < sizeof checksum)
    return false;
  memcpy(&checksum, rest.data, sizeof checksum);
  rest = (hd_bytes){rest.data + sizeof checksum, rest.size - sizeof checksum};
  if (checksum != XXH3_64bits(rest.data, rest.size)) return false;
  if (!take(&rest, arena, &out->ptx) || !take(&rest, arena, &out->cubin)) return false;
  while (take(&rest, arena, &symbol)) HD_PUSH(arena, out->symbols, symbol.data);
  return out->symbols.count == symbol_count;
}

static void store(const char *path, const hd_compiled *compiled, hd_arena *arena) {
  hd_text entry = hd_text_new(arena);
  put(&entry, compiled->ptx);
  put(&entry, compiled->cubin);
  for (uint32_t i = 0; i < compiled->symbols.count; i++)
    put(&entry, (hd_bytes){compiled->symbols.items[i], strlen(compiled->symbols.items[i])});
  for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
    (void)mkdir(hd_strndup(arena, path, (size_t)(slash - path)), 0700);
  uint64_t checksum = XXH3_64bits(entry.chars, entry.length);
  hd_bytes parts[] = {{(const char *)&checksum, sizeof checksum}, {entry.chars, entry.length}};
  (void)hd_file_write(path, parts, HD_COUNT(parts), arena, NULL);
}

hd_status hd_compile_cached(const hd_compile_job *job, hd_arena *arena, hd_compiled *out,
                            hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  const char *compiler;
  HD_TRY(hd_nvrtc_identity(scratch, &compiler, err));
  const char *path = entry_path(job, compiler, scratch);
  if (!path || !load(path, job->entries.count, scratch, arena, out)) {
    HD_TRY(hd_nvrtc_compile(job, arena, out, err));
    // A header that changed meanwhile would give this result the wrong name.
    const char *path_now = path ? entry_path(job, compiler, scratch) : NULL;
    if (path_now && hd_equal(path, path_now)) store(path, out, scratch);
  }
  hd_arena_clear(scratch);
  return HEDDLE_OK;
}
