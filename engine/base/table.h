// A hash table from byte strings to ids. All zeros is an empty one.
#ifndef HD_BASE_TABLE_H
#define HD_BASE_TABLE_H

#include "engine/base/arena.h"

typedef struct {
  struct hd_table_entry *entries;
  uint32_t count, capacity;
} hd_table;

// The id stored under the key, or HD_NONE.
uint32_t hd_table_get(const hd_table *table, const void *key, size_t bytes);
uint32_t hd_table_get_name(const hd_table *table, const char *name);

// Where the key's id is stored; HD_NONE is there for a new key, which is copied.
// The pointer holds until the next key is added.
uint32_t *hd_table_slot(hd_table *table, const void *key, size_t bytes, hd_arena *arena);
uint32_t *hd_table_name_slot(hd_table *table, const char *name, hd_arena *arena);

#endif
