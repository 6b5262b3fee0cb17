// A hash by which a program that resumes a stream can tell that its graph is the same.
#include <xxhash.h>

#include "engine/api/stream/stream.h"
#include "engine/driver/profile.h"

uint64_t hd_fingerprint(const heddle_plan *plan, hd_arena *arena) {
  const hd_program *program = plan->compilation.program;
  const uint64_t *modules = hd_hash_modules(program, &plan->compilation.info, arena);
  uint64_t hash = XXH3_64bits(program->source.text.data, program->source.text.size);
  hash = XXH3_64bits_withSeed(modules, program->modules.count * sizeof *modules, hash);
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (plan->file_values[b])
      hash = XXH3_64bits_withSeed(plan->file_values[b], program->buffers.items[b].bytes, hash);
  return hash;
}
