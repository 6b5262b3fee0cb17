#include "engine/api/fingerprint.h"

#include <xxhash.h>

static hd_status hash_member(const hd_container *container, uint32_t id, hd_arena *arena,
                             uint64_t *hash, hd_error *err) {
  enum { CHUNK_BYTES = 256 << 10 };
  hd_member_reader reader;
  HD_TRY(hd_member_open(container, &container->members.items[id], arena, &reader, err));
  const hd_array *array = &reader.array;
  uint32_t form[] = {(uint32_t)array->kind, array->is_big_endian, array->is_column_major};
  *hash = XXH3_64bits_withSeed(form, sizeof form, *hash);
  char *chunk = HD_NEW_ARRAY(arena, char, CHUNK_BYTES);
  for (size_t offset = 0; offset < array->data.size; offset += CHUNK_BYTES) {
    size_t bytes = HD_MIN(array->data.size - offset, CHUNK_BYTES);
    HD_TRY(hd_member_read(&reader, offset, chunk, bytes, err));
    *hash = XXH3_64bits_withSeed(chunk, bytes, *hash);
  }
  return HEDDLE_OK;
}

static hd_status hash_file(const hd_array_source *source, const hd_buffer *buffer,
                           hd_arena *scratch, uint64_t *hash, hd_error *err) {
  if (!source->container) {
    *hash = XXH3_64bits_withSeed(source->array.data.data, buffer->bytes, *hash);
    return HEDDLE_OK;
  }
  heddle_buffer_info info = hd_describe_buffer(buffer);
  for (uint32_t i = 0; i < hd_array_source_member_count(source, &info); i++) {
    HD_TRY(hash_member(source->container, source->members.items[i], scratch, hash, err));
    hd_arena_clear(scratch);
  }
  return HEDDLE_OK;
}

static hd_status hash_files(const hd_array_source *const *sources, const hd_buffer *buffers,
                            uint32_t count, hd_arena *arena, uint64_t *hash, hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  for (uint32_t b = 0; b < count; b++)
    if (sources[b]) HD_TRY(hash_file(sources[b], &buffers[b], scratch, hash, err));
  return HEDDLE_OK;
}

hd_status hd_fingerprint(const heddle_plan *plan, hd_arena *arena, uint64_t *out, hd_error *err) {
  const hd_program *program = plan->compilation.program;
  *out = hd_hash_code(plan, arena);
  return hash_files(plan->file_values, program->buffers.items, program->buffers.count, arena, out,
                    err);
}

// Each host has its own number for the device of a shared file, so that is left out. A copy can
// keep the time of modification, but not that of change.
static uint64_t hash_identity(const hd_array_source *source, uint64_t seed) {
  const struct stat *info = &source->container->info;
  uint64_t identity[] = {
      info->st_ino, (uint64_t)info->st_size, (uint64_t)info->st_ctim.tv_sec,
      (uint64_t)info->st_ctim.tv_nsec,
      XXH3_64bits(source->members.items, source->members.count * sizeof *source->members.items)};
  return XXH3_64bits_withSeed(identity, sizeof identity, seed);
}

hd_status hd_compare_files(hd_call *call, const hd_array_source *const *sources,
                           const hd_buffer *buffers, uint32_t count, const char *what) {
  bool are_copies = false;
  hd_agreed identities = {.differs = &are_copies}, contents = {.name = what};
  for (uint32_t b = 0; b < count; b++)
    if (sources[b]) identities.hash = hash_identity(sources[b], identities.hash + b);
  HD_TRY(hd_call_vote(call, &identities, 1));
  if (!are_copies) return HEDDLE_OK;
  HD_TRY(hash_files(sources, buffers, count, call->scratch, &contents.hash, &call->cause));
  return hd_call_vote(call, &contents, 1);
}
