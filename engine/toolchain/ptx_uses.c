// Which variables each kernel can reach, through the functions that it names and the addresses in
// initial values. O(length of the PTX + kernels * references).
#include "engine/toolchain/inspect.h"

static void add_references(const hd_ptx *ptx, hd_ptx_tokens tokens, hd_arena *arena, hd_ids *out) {
  for (uint32_t i = 0; i < tokens.count; i++) {
    uint32_t item = hd_table_get_name(&ptx->ids, tokens.items[i].text);
    if (item != HD_NONE) HD_PUSH(arena, *out, item);
  }
}

// By item: the items that it names.
static hd_ids *find_references(const hd_ptx *ptx, hd_arena *arena) {
  hd_ids *references = HD_NEW_ARRAY(arena, hd_ids, ptx->items.count);
  for (uint32_t i = 0; i < ptx->items.count; i++) {
    const hd_ptx_item *item = &ptx->items.items[i];
    if (item->kind == HD_PTX_VARIABLE) add_references(ptx, item->head, arena, &references[i]);
    for (uint32_t s = 0; s < item->body.count; s++)
      add_references(ptx, item->body.items[s].tokens, arena, &references[i]);
  }
  return references;
}

// Sets reached_by[item] to `root` for each item that the root can reach.
static void mark_reached(const hd_ids *references, uint32_t root, uint32_t *reached_by,
                         hd_arena *arena) {
  hd_ids pending = {0};
  HD_PUSH(arena, pending, root);
  while (pending.count) {
    const hd_ids *next = &references[pending.items[--pending.count]];
    for (uint32_t i = 0; i < next->count; i++) {
      if (reached_by[next->items[i]] != root) HD_PUSH(arena, pending, next->items[i]);
      reached_by[next->items[i]] = root;
    }
  }
}

void hd_find_uses(const hd_ptx *ptx, hd_arena *scratch, hd_arena *arena, hd_module_facts *facts) {
  if (!facts->variables.count) return;
  const hd_ids *references = find_references(ptx, scratch);
  uint32_t *reached_by = hd_new_ids(scratch, ptx->items.count);
  for (uint32_t e = 0; e < facts->entries.count; e++) {
    hd_entry_facts *entry = &facts->entries.items[e];
    uint32_t root = hd_table_get_name(&ptx->ids, entry->symbol);
    entry->shows_uses = true;
    mark_reached(references, root, reached_by, scratch);
    for (uint32_t v = 0; v < facts->variables.count; v++) {
      uint32_t item = hd_table_get_name(&ptx->ids, facts->variables.items[v].symbol);
      if (item != HD_NONE && reached_by[item] == root) HD_PUSH(arena, entry->variables, v);
    }
  }
}
