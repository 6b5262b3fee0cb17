// A key is a chain of XXH3 hashes. Types and operations go in by name, so that adding some leaves
// old profiles valid.
#include <string.h>
#include <xxhash.h>

#include "engine/ir/profile.h"

typedef HD_VEC(uint64_t) values;

static void mix(uint64_t *key, uint64_t number) {
  *key = XXH3_64bits_withSeed(&number, sizeof number, *key);
}

static void mix_text(uint64_t *key, const char *text) {
  *key = XXH3_64bits_withSeed(text, strlen(text), *key);
}

// A value of up to 8 bytes is its own digest.
static uint64_t digest(hd_value value) {
  uint64_t key = value.words[0];
  if (value.words[1]) mix(&key, value.words[1]);
  return key;
}

static uint64_t module_key(const hd_module *module, uint64_t key) {
  for (uint32_t i = 0; i < module->defines.count; i++) mix_text(&key, module->defines.items[i]);
  for (uint32_t i = 0; i < module->options.count; i++) mix_text(&key, module->options.items[i]);
  return key;
}

// The buffer's inner extents are the view's strides.
static void mix_access(uint64_t *key, const hd_buffer *buffer, const hd_access *access) {
  const hd_box *box = &access->view.box;
  mix_text(key, hd_type_name(buffer->type));
  mix(key, access->mode);
  if (buffer->memory != HD_MEMORY_DEVICE) mix(key, buffer->memory);
  mix(key, access->view.dropped_axes);
  for (uint32_t axis = 0; axis < box->rank; axis++) {
    mix(key, (uint64_t)(box->hi[axis] - box->lo[axis]));
    if (axis) mix(key, (uint64_t)buffer->shape.extents[axis]);
  }
}

// Without its constants and scalars, which do not change how long a map takes.
static void mix_formula(uint64_t *key, const hd_formula *formula) {
  for (const hd_term *term = formula->terms; term < formula->terms + formula->count; term++) {
    mix_text(key, hd_type_name(term->type));
    if (term->kind == HD_TERM_OP) mix_text(key, hd_op_describe(term->op)->spelling);
    if (term->kind == HD_TERM_LITERAL) mix(key, digest(term->value));
    if (term->kind == HD_TERM_LOAD) mix_text(key, "load");
    if (term->kind == HD_TERM_GATHER) mix_text(key, "gather");
    if (term->kind == HD_TERM_LOAD || term->kind == HD_TERM_INDEX) mix(key, term->id);
    for (uint32_t i = 0; i < hd_term_arity(term); i++) mix(key, term->args[i]);
  }
}

static void gather_values(const hd_program *program, const hd_formula *formula, hd_arena *arena,
                          values *out) {
  for (const hd_term *term = formula->terms; term < formula->terms + formula->count; term++) {
    if (term->kind == HD_TERM_CONSTANT) HD_PUSH(arena, *out, digest(term->value));
    if (term->kind == HD_TERM_SCALAR)
      HD_PUSH(arena, *out, digest(program->scalars.items[term->id].init));
  }
}

static void mix_arg(uint64_t *key, const hd_program *program, const hd_arg *arg, hd_arena *arena,
                    values *found) {
  if (arg->kind == HD_ARG_VALUE) HD_PUSH(arena, *found, digest(arg->value));
  if (arg->kind == HD_ARG_FORMULA) {
    mix_formula(key, &arg->formula);
    gather_values(program, &arg->formula, arena, found);
  }
  for (uint32_t i = 0; i < arg->field_count; i++)
    mix_arg(key, program, &arg->fields[i], arena, found);
  mix(key, found->count);
}

static values mix_launch(uint64_t *key, const hd_program *program, const hd_launch *launch,
                         hd_arena *arena) {
  values found = {0};
  mix_text(key, program->kernels.items[launch->kernel].entry);
  mix(key, launch->shared_bytes);
  for (size_t axis = 0; axis < 3; axis++)
    mix(key, (uint64_t)launch->grid[axis] << 32 | launch->block[axis]);
  for (size_t axis = 0; axis < 3 && launch->cluster[0]; axis++) mix(key, launch->cluster[axis]);
  if (launch->is_cooperative) mix_text(key, "cooperative");
  for (uint32_t i = 0; i < launch->arg_count; i++)
    mix_arg(key, program, &launch->args[i], arena, &found);
  return found;
}

static void mix_map(uint64_t *key, const hd_map *map) {
  for (uint32_t i = 0; map->source_axes && i < hd_view_shape(&map->unsplit).rank; i++)
    mix(key, map->source_axes[i]);
  if (map->domain) mix(key, hd_box_volume(map->domain));
  const hd_reduction *reduction = map->reduction;
  mix_formula(key, &map->formula);
  if (!reduction) return;
  mix_text(key, hd_op_describe(reduction->op)->spelling);
  mix(key, reduction->first_axis);
  mix(key, reduction->end_axis);
}

static hd_task_key key_of(const hd_program *program, const hd_task *task,
                          const uint64_t *module_keys, hd_arena *arena) {
  uint64_t family =
      task->launch ? module_keys[program->kernels.items[task->launch->kernel].module] : 0;
  values found = {0};
  if (task->launch)
    found = mix_launch(&family, program, task->launch, arena);
  else if (task->call)
    mix_text(&family, hd_call_signature(task->call, arena));
  else
    mix_map(&family, task->map);
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    mix_access(&family, &program->buffers.items[a->view.buffer], a);
  hd_task_key key = {family | 1, family, family, found.items, found.count};
  for (uint32_t i = 0; i < found.count; i++) mix(&key.exact, found.items[i]);
  return key;
}

static void find_groups(hd_task_key *keys, uint32_t count, hd_arena *arena) {
  hd_table known = {0};
  uint32_t *firsts = hd_new_ids(arena, count);
  bool **varies = HD_NEW_ARRAY(arena, bool *, count);  // By a family's first task, and by value.
  for (uint32_t t = 0; t < count; t++) {
    uint32_t *first = hd_table_slot(&known, &keys[t].family, sizeof keys[t].family, arena);
    if (*first == HD_NONE) {
      *first = t;
      varies[t] = HD_NEW_ARRAY(arena, bool, keys[t].value_count);
    }
    firsts[t] = *first;
    for (uint32_t i = 0; i < keys[t].value_count; i++)
      varies[*first][i] |= keys[t].values[i] != keys[*first].values[i];
  }
  for (uint32_t t = 0; t < count; t++) {
    for (uint32_t i = 0; i < keys[t].value_count; i++) {
      if (varies[firsts[t]][i])
        mix_text(&keys[t].group, "any");
      else
        mix(&keys[t].group, keys[t].values[i]);
    }
  }
}

const hd_task_key *hd_find_task_keys(const hd_program *program, const uint64_t *code_hashes,
                                     hd_arena *arena) {
  uint64_t *module_keys = HD_NEW_ARRAY(arena, uint64_t, program->modules.count);
  for (uint32_t m = 0; m < program->modules.count; m++)
    module_keys[m] = module_key(&program->modules.items[m], code_hashes[m]);
  hd_task_key *keys = HD_NEW_ARRAY(arena, hd_task_key, program->tasks.count);
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_task *task = &program->tasks.items[t];
    if (!task->cost_ns && (task->kind == HD_TASK_KERNEL || task->kind == HD_TASK_MAP || task->call))
      keys[t] = key_of(program, task, module_keys, arena);
  }
  find_groups(keys, program->tasks.count, arena);
  return keys;
}

uint64_t hd_replay_key(const hd_program *program, const hd_task_key *keys,
                       const hd_machine *machine, heddle_capture capture, hd_arena *arena) {
  // Buffers are numbered by their first use, since their ids follow the order of the file's keys.
  uint32_t *numbers = hd_new_ids(arena, program->buffers.count), used_count = 0;
  uint64_t key = capture;
  for (uint32_t d = 0; d < machine->device_count; d++) mix(&key, machine->devices[d].sm_count);
  for (uint32_t b = 0; b < program->blocks.count; b++) mix(&key, program->blocks.items[b].rounds);
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_task *task = &program->tasks.items[t];
    mix(&key, keys[t].family);
    mix(&key, (uint64_t)task->block << 32 | task->device);
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
      const hd_buffer *buffer = &program->buffers.items[a->view.buffer];
      mix_access(&key, buffer, a);
      if (numbers[a->view.buffer] == HD_NONE) numbers[a->view.buffer] = used_count++;
      mix(&key, numbers[a->view.buffer]);
      mix(&key, hd_buffer_offset_bytes(buffer, &a->view.box));
    }
  }
  return key;
}
