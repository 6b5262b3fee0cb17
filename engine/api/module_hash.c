#include "engine/api/module_hash.h"

#include <string.h>
#include <xxhash.h>

#include "engine/base/text_file.h"
#include "engine/toolchain/includes.h"

static hd_bytes contents_of(const char *path, hd_arena *arena) {
  hd_bytes text;
  return hd_file_read(path, HD_NOWHERE, arena, &text, NULL) == HEDDLE_OK ? text : (hd_bytes){"", 0};
}

static uint64_t hash_module(const hd_module *module, hd_arena *arena) {
  hd_bytes code = module->code ? (hd_bytes){module->code, strlen(module->code)}
                               : contents_of(module->path, arena);
  uint64_t hash = XXH3_64bits(code.data, code.size);
  if (module->kind != HD_CODE_CUDA) return hash;
  // The #include lines of a UTF-16 file can be found only once it is decoded.
  if (!module->code && hd_text_file_decode(module->path, code, arena, &code, NULL) != HEDDLE_OK)
    return hash;
  hd_compile_job job = {.path = module->path, .source = code.data, .options = module->options};
  hd_strings folders = {0};
  HD_PUSH(arena, folders, hd_path_folder(module->path, arena));
  for (uint32_t i = 0; i < module->include.count; i++)
    HD_PUSH(arena, folders, module->include.items[i]);
  hd_strings headers = hd_list_includes(&job, folders, arena);
  for (uint32_t i = 0; i < headers.count; i++) {
    hd_bytes text = contents_of(headers.items[i], arena);
    hash = XXH3_64bits_withSeed(text.data, text.size, hash);
  }
  return hash;
}

const uint64_t *hd_hash_modules(const hd_program *program, hd_arena *arena) {
  uint64_t *hashes = HD_NEW_ARRAY(arena, uint64_t, program->modules.count);
  hd_arena *scratch = hd_arena_child(arena);
  for (uint32_t m = 0; m < program->modules.count; m++) {
    hashes[m] = hash_module(&program->modules.items[m], scratch);
    hd_arena_clear(scratch);
  }
  return hashes;
}
