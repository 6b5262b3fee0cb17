#include "engine/driver/profile.h"

#include <string.h>
#include <xxhash.h>

#include "engine/toolchain/sources.h"

static hd_bytes contents_of(const char *path, hd_arena *arena) {
  hd_bytes text;
  return hd_file_read(path, HD_NOWHERE, arena, &text, NULL) == HEDDLE_OK ? text : (hd_bytes){"", 0};
}

static uint64_t hash_module(const hd_module *module, const hd_module_info *info, hd_arena *arena) {
  hd_bytes code = module->code ? (hd_bytes){module->code, strlen(module->code)}
                               : contents_of(module->path, arena);
  uint64_t hash = XXH3_64bits(code.data, code.size);
  hd_strings headers = hd_module_headers(module, info, arena);
  for (uint32_t i = 0; i < headers.count; i++) {
    hd_bytes text = contents_of(headers.items[i], arena);
    hash = XXH3_64bits_withSeed(text.data, text.size, hash);
  }
  if (!info->lacks_headers) return hash;
  return XXH3_64bits_withSeed(info->images.items[0].ptx.data, info->images.items[0].ptx.size, hash);
}

const uint64_t *hd_hash_modules(const hd_program *program, const hd_code_info *info,
                                hd_arena *arena) {
  uint64_t *hashes = HD_NEW_ARRAY(arena, uint64_t, program->modules.count);
  hd_arena *scratch = hd_arena_child(arena);
  for (uint32_t m = 0; m < program->modules.count; m++) {
    hashes[m] = hash_module(&program->modules.items[m], &info->modules[m], scratch);
    hd_arena_clear(scratch);
  }
  return hashes;
}
