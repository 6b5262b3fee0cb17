// Plans and traces tell nodes apart by name, so no two instances get the same one. A name that is
// taken gains "#2", "#3" and so on, and one that Heddle makes up gives way to any that the user
// gave.
#include <inttypes.h>

#include "engine/passes/expand/expander.h"

typedef struct {
  const hd_node *node;
  uint32_t scope;
  uint32_t latest;  // The number that was last put after this name, or 1.
} owner;

typedef struct hd_task_names {
  hd_table given;
  hd_table owner_ids;  // By an instance's name.
  HD_VEC(owner) owners;
} task_names;

static void add_given(task_names *n, const hd_nodes *nodes, hd_arena *arena) {
  for (uint32_t i = 0; i < nodes->count; i++) {
    const hd_node *node = nodes->items[i];
    if (node->is_named) *hd_table_name_slot(&n->given, node->name, arena) = 0;
    add_given(n, &node->body, arena);
    add_given(n, &node->otherwise, arena);
  }
}

task_names *hd_task_names_create(const hd_graph *graph, hd_arena *arena) {
  task_names *n = HD_NEW(arena, task_names);
  add_given(n, &graph->nodes, arena);
  return n;
}

const char *hd_instance_name(const char *name, const int64_t *indices, uint32_t index_count,
                             hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  hd_text_printf(&text, "%s", name);
  for (uint32_t i = 0; i < index_count; i++)
    hd_text_printf(&text, "%s%" PRId64 "%s", i ? "," : "[", indices[i],
                   i + 1 == index_count ? "]" : "");
  return text.chars;
}

// The current node owns a name that had no owner.
static uint32_t find_owner(const hd_expander *x, const char *instance) {
  task_names *n = x->task_names;
  uint32_t *id = hd_table_name_slot(&n->owner_ids, instance, x->scratch);
  if (*id == HD_NONE) {
    *id = n->owners.count;
    HD_PUSH(x->scratch, n->owners, (owner){x->node, x->name_scope, 1});
  }
  return *id;
}

static const char *unique_name(const hd_expander *x, const char *wanted, uint32_t index_count) {
  task_names *n = x->task_names;
  bool is_given = x->node && x->node->is_named && hd_equal(wanted, x->node->name);
  uint32_t first = HD_NONE;
  for (uint32_t number = 1;; number++) {
    const char *name = number == 1 ? wanted : hd_format(x->brief, "%s#%u", wanted, number);
    if (!(is_given && number == 1) && hd_table_get_name(&n->given, name) != HD_NONE) continue;
    const char *instance = hd_instance_name(name, x->indices.items, index_count, x->arena);
    uint32_t id = find_owner(x, instance);
    bool is_ours =
        n->owners.items[id].node == x->node && n->owners.items[id].scope == x->name_scope;
    if (is_ours && first != HD_NONE) n->owners.items[first].latest = number;
    if (is_ours) return instance;
    if (first != HD_NONE) continue;
    // Many nodes may want one name, so go on from where the last of them stopped.
    first = id;
    number = HD_MAX(number, n->owners.items[id].latest - 1);
  }
}

const char *hd_task_name(const hd_expander *x, const char *name) {
  return unique_name(x, name, x->indices.count);
}

const char *hd_extra_task_name(const hd_expander *x, const char *name) {
  return unique_name(x, name, 0);
}
