// Open addressing with linear probing, at most half full.
#include "engine/base/table.h"

#include <string.h>
#include <xxhash.h>

typedef struct hd_table_entry {
  const void *key;
  size_t bytes;
  uint32_t hash, id;
} entry;

static entry *probe(const hd_table *table, const void *key, size_t bytes, uint32_t hash) {
  for (uint32_t i = hash;; i++) {
    entry *at = &table->entries[i & (table->capacity - 1)];
    if (!at->key || (at->hash == hash && at->bytes == bytes && !memcmp(at->key, key, bytes)))
      return at;
  }
}

static void grow(hd_table *table, hd_arena *arena) {
  if (table->capacity > UINT32_MAX / 4) hd_arena_exhausted(arena);
  hd_table old = *table;
  table->capacity = old.capacity ? 2 * old.capacity : 8;
  table->entries = HD_NEW_ARRAY(arena, entry, table->capacity);
  for (uint32_t i = 0; i < old.capacity; i++) {
    const entry *moved = &old.entries[i];
    if (moved->key) *probe(table, moved->key, moved->bytes, moved->hash) = *moved;
  }
}

uint32_t hd_table_get(const hd_table *table, const void *key, size_t bytes) {
  if (!table->count) return HD_NONE;
  const entry *at = probe(table, key, bytes, (uint32_t)XXH3_64bits(key, bytes));
  return at->key ? at->id : HD_NONE;
}

uint32_t *hd_table_slot(hd_table *table, const void *key, size_t bytes, hd_arena *arena) {
  if (2 * table->count >= table->capacity) grow(table, arena);
  uint32_t hash = (uint32_t)XXH3_64bits(key, bytes);
  entry *at = probe(table, key, bytes, hash);
  if (!at->key) {
    *at = (entry){hd_arena_copy(arena, key, bytes, 1), bytes, hash, HD_NONE};
    table->count++;
  }
  return &at->id;
}

uint32_t hd_table_get_name(const hd_table *table, const char *name) {
  return hd_table_get(table, name, strlen(name));
}

uint32_t *hd_table_name_slot(hd_table *table, const char *name, hd_arena *arena) {
  return hd_table_slot(table, name, strlen(name), arena);
}
