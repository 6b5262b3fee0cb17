// `name` and `after`. Each of `sweep`, `sweep[2]` and `sweep[2,0]` names a group of tasks within
// one block. A large group gets a meeting point: a task with no work that comes after all of it,
// so that N tasks after N others take 2N orders.
#include "engine/passes/expand/expander.h"

enum { LARGEST_DIRECT_GROUP = 16 };

typedef struct {
  HD_VEC(hd_task_range) ranges;
  const hd_node *instance;  // Whose whole name this is, if anyone's.
  bool is_listed;
  hd_ids tasks;  // Once listed: those to wait for.
} group;

typedef struct {
  const char *name;
  const hd_node_ref *written;
  uint32_t block, scope;
  hd_task_range waiters;
} reference;

typedef struct hd_names {
  hd_table group_ids;
  HD_VEC(group) groups;
  hd_table anywhere;  // Every name, in whatever block, with the most numbers that an instance has.
  HD_VEC(reference) references;
} names;

names *hd_names_create(hd_arena *arena) { return HD_NEW(arena, names); }

static const char *group_key(uint32_t block, uint32_t scope, const char *name, hd_arena *arena) {
  return hd_format(arena, "%u %u %s", block, scope, name);
}

static group *make_group(hd_expander *x, const char *name) {
  names *n = x->names;
  uint32_t *deepest = hd_table_name_slot(&n->anywhere, name, x->scratch);
  if (*deepest == HD_NONE || *deepest < x->indices.count) *deepest = x->indices.count;
  uint32_t *id = hd_table_name_slot(&n->group_ids,
                                    group_key(x->block, x->name_scope, name, x->brief), x->scratch);
  if (*id == HD_NONE) {
    *id = n->groups.count;
    HD_PUSH(x->scratch, n->groups, (group){0});
  }
  return &n->groups.items[*id];
}

hd_status hd_names_add(hd_expander *x, const hd_node *node, hd_task_range tasks, bool is_part) {
  if (!node->is_named) return HEDDLE_OK;
  uint32_t depth = x->indices.count;
  if (is_part) make_group(x, node->name);
  for (uint32_t count = is_part ? depth : 0; count <= depth; count++) {
    const char *name = hd_instance_name(node->name, x->indices.items, count, x->brief);
    group *named = make_group(x, name);
    HD_PUSH(x->scratch, named->ranges, tasks);
    if (is_part || count < depth) continue;
    if (named->instance && node->alias && hd_same_pos(named->instance->pos, node->pos))
      return HD_INVALID(x->err, node->pos,
                        "'%s' is the name of two nodes, since the alias '*%s' repeats this one; to "
                        "reuse nodes, put them under 'graphs' and 'call' that",
                        name, node->alias);
    if (named->instance)
      return HD_INVALID(x->err, node->pos, "'%s' is already the name of the node on line %u", name,
                        named->instance->pos.line);
    named->instance = node;
  }
  return HEDDLE_OK;
}

hd_status hd_names_refer(hd_expander *x, const hd_node *node, hd_task_range tasks) {
  for (uint32_t r = 0; r < node->after.count; r++) {
    const hd_node_ref *written = &node->after.items[r];
    int64_t *indices = HD_NEW_ARRAY(x->brief, int64_t, written->indices.count);
    for (uint32_t i = 0; i < written->indices.count; i++)
      HD_TRY(hd_evaluate_integer(&x->env, written->indices.items[i], "an instance's number",
                                 INT64_MIN, INT64_MAX, &indices[i], x->err));
    const char *name = hd_instance_name(written->name, indices, written->indices.count, x->scratch);
    HD_PUSH(x->scratch, x->names->references,
            (reference){name, written, x->block, x->name_scope, tasks});
  }
  return HEDDLE_OK;
}

static bool is_block(const hd_expander *x, uint32_t task) {
  return x->program->tasks.items[task].kind == HD_TASK_BLOCK;
}

static void list_tasks(hd_expander *x, group *named, const reference *ref) {
  named->is_listed = true;
  for (uint32_t r = 0; r < named->ranges.count; r++)
    for (uint32_t t = named->ranges.items[r].first; t < named->ranges.items[r].end; t++)
      if (!is_block(x, t)) HD_PUSH(x->scratch, named->tasks, t);
  if (named->tasks.count <= LARGEST_DIRECT_GROUP) return;
  uint32_t meeting = x->program->tasks.count;
  x->block = ref->block;
  hd_add_task(x, (hd_task){.kind = HD_TASK_NOTHING,
                           .name = hd_format(x->arena, "all of %s", ref->name),
                           .pos = ref->written->pos,
                           .is_meeting = true});
  for (uint32_t i = 0; i < named->tasks.count; i++)
    HD_PUSH(x->arena, x->program->orders,
            (hd_order){named->tasks.items[i], meeting, ref->written->pos});
  named->tasks.items[0] = meeting;
  named->tasks.count = 1;
}

// The first of a chain has no `sweep[p - 1]`, and a `for` or an `if` may leave a name with no
// instances at all. Neither is an error; a fixed number that names nothing is.
static hd_status check_missing(hd_expander *x, const reference *ref) {
  bool is_fixed = ref->written->indices.count > 0;
  for (uint32_t i = 0; i < ref->written->indices.count; i++)
    is_fixed &= !(ref->written->indices.items[i]->uses & HD_USES_LOCAL);
  if (ref->written->indices.count && hd_table_get_name(&x->names->anywhere, ref->name) != HD_NONE)
    return HD_INVALID(x->err, ref->written->pos,
                      "'after' cannot cross the border of a 'repeat', a 'while' or a run-time "
                      "'if', as it would to reach '%s'",
                      ref->name);
  uint32_t deepest = hd_table_get_name(&x->names->anywhere, ref->written->name);
  if (!is_fixed && ref->written->indices.count <= deepest) return HEDDLE_OK;
  return HD_INVALID(x->err, ref->written->pos, "'%s' has no instance '%s'", ref->written->name,
                    ref->name);
}

static hd_status resolve(hd_expander *x, const reference *ref) {
  hd_arena_clear(x->brief);
  uint32_t id = hd_table_get_name(&x->names->group_ids,
                                  group_key(ref->block, ref->scope, ref->name, x->brief));
  if (id == HD_NONE) return check_missing(x, ref);
  group *named = &x->names->groups.items[id];
  if (!named->is_listed) list_tasks(x, named, ref);
  for (uint32_t t = ref->waiters.first; t < ref->waiters.end; t++)
    for (uint32_t i = 0; i < named->tasks.count && !is_block(x, t); i++)
      HD_PUSH(x->arena, x->program->orders,
              (hd_order){named->tasks.items[i], t, ref->written->pos});
  return HEDDLE_OK;
}

hd_status hd_names_resolve(hd_expander *x) {
  for (uint32_t i = 0; i < x->names->references.count; i++)
    HD_TRY(resolve(x, &x->names->references.items[i]));
  return HEDDLE_OK;
}
