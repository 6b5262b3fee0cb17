// A hash by which a program that resumes a stream can tell that its graph is the same.
#include <xxhash.h>

#include "engine/api/stream/stream.h"
#include "engine/base/file.h"
#include "engine/toolchain/includes.h"

// Adds a file to *hash, and gives its text. One that cannot be read counts as empty.
static const char *hash_file(const char *path, hd_arena *arena, uint64_t *hash) {
  hd_bytes text;
  if (hd_file_read(path, HD_NOWHERE, arena, &text, NULL) != HEDDLE_OK) return "";
  *hash = XXH3_64bits_withSeed(text.data, text.size, *hash);
  return text.data;
}

// A module counts by its file and the user's headers, since what those compile to differs from one
// GPU to the next. Their paths do not count, so that a project can be moved.
static void hash_module(const hd_module *module, hd_arena *arena, uint64_t *hash) {
  const char *source = module->code ? module->code : hash_file(module->path, arena, hash);
  if (module->kind != HD_CODE_CUDA || !*source) return;
  hd_compile_job job = {.path = module->path, .source = source, .options = module->options};
  hd_strings folders = {0};
  HD_PUSH(arena, folders, hd_path_folder(module->path, arena));
  for (uint32_t i = 0; i < module->include.count; i++)
    HD_PUSH(arena, folders, module->include.items[i]);
  hd_strings headers = hd_list_includes(&job, folders, arena);
  for (uint32_t i = 0; i < headers.count; i++) hash_file(headers.items[i], arena, hash);
}

uint64_t hd_fingerprint(const heddle_plan *plan, hd_arena *arena) {
  const hd_program *program = plan->program;
  hd_arena *scratch = hd_arena_child(arena);
  uint64_t hash = XXH3_64bits(program->source.text.data, program->source.text.size);
  for (uint32_t m = 0; m < program->modules.count; m++) {
    hash_module(&program->modules.items[m], scratch, &hash);
    hd_arena_clear(scratch);
  }
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (plan->file_values[b])
      hash = XXH3_64bits_withSeed(plan->file_values[b], program->buffers.items[b].bytes, hash);
  return hash;
}
