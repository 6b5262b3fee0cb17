// Takes the tasks in file order, and moves each map's work down into tasks that read its result:
//   - It *dissolves* into all of them, if nothing else wants the result, which is then never
//   stored.
//   - Or it *joins* the first of them, which then stores the result as well as its own.
// Work only ever moves down the file, and never past a task that it conflicts with. So the order of
// what is left is still one in which to run it, and no merges can close a cycle. A merge costs the
// size of a kernel, which is bounded, so the pass is linear in the dependences.
#include "engine/passes/fuse/fuse.h"

#include "engine/base/table.h"
#include "engine/passes/common/rates.h"
#include "engine/passes/fuse/blend_cost.h"
#include "engine/passes/fuse/flows.h"

enum { MOST_MEMBERS = 64, MOST_WAITERS = 64 };
// Each distinct kernel takes time to compile: that of its terms, and of this many more. Fusion may
// add this much to what the nodes as written take.
enum { KERNEL_TERMS = 64, SPARE_TERMS = 16384 };
// A task with this much work fills a device, so it loses nothing by waiting for another.
static const double FILLING_NS = 4000;

// A task, with those that have moved into it so far.
typedef struct {
  hd_blend blend;
  hd_ids members;  // In file order, so the task itself is the last.
  hd_ids waiters;  // Those that come `after` one of them.
  bool has_orders;
  double band_position, work_ns;
} group;

typedef HD_VEC(group *) groups;

// A way to be rid of a task: what its readers would become.
typedef struct {
  groups heirs;
  double gain_ns;
  const char *obstacle;
} offer;

typedef struct {
  const hd_program *program;
  const hd_flow *flows;
  group **groups;     // By task, from when it is first needed until its turn is over.
  groups spare;       // With arrays to use again.
  uint32_t *cursors;  // By task: how many of its readers are dealt with.
  offer dissolving, joining;
  hd_ids readers;
  hd_table kernels;  // By the shape of their formulas.
  int64_t terms_left;
  hd_task *tasks;  // With `heirs`, as hd_close_ranks takes them.
  uint32_t *heirs;
  hd_arena *arena, *scratch;
} fuser;

static const hd_task *written(const fuser *f, uint32_t t) { return &f->program->tasks.items[t]; }
static uint32_t host_of(const group *g) { return HD_LAST(g->members); }

// ---- Groups

static group *new_group(fuser *f) {
  group *g = f->spare.count ? f->spare.items[--f->spare.count] : HD_NEW(f->scratch, group);
  g->members.count = g->waiters.count = 0;
  return g;
}

static void release(fuser *f, group *g) {
  if (g) HD_PUSH(f->scratch, f->spare, g);
}

static void add_waiters(fuser *f, const hd_ids *waiters, uint32_t except, group *g) {
  for (uint32_t i = 0; i < waiters->count && g->waiters.count <= MOST_WAITERS; i++)
    if (waiters->items[i] != except) HD_PUSH(f->scratch, g->waiters, waiters->items[i]);
}

static group *group_of(fuser *f, uint32_t t) {
  if (f->groups[t]) return f->groups[t];
  group *g = f->groups[t] = new_group(f);
  hd_blend_of_task(f->program, t, f->flows[t].next_writers, f->scratch, &g->blend);
  HD_PUSH(f->scratch, g->members, t);
  add_waiters(f, &f->flows[t].waiters, HD_NONE, g);
  g->has_orders = f->flows[t].has_orders;
  g->band_position = written(f, t)->band_position;
  g->work_ns = hd_blend_work_ns(f->program, &g->blend);
  return g;
}

// ---- Readers

// The first reader of a store that comes after task `t`, or NULL. `t` must never go back.
static const hd_reader *next_reader(fuser *f, const hd_operand *store, uint32_t t) {
  const hd_flow *flow = &f->flows[store->task];
  uint32_t *at = &f->cursors[store->task];
  while (*at < flow->readers.count && flow->readers.items[*at].task <= t) ++*at;
  return *at < flow->readers.count ? &flow->readers.items[*at] : NULL;
}

static uint32_t last_reader(const fuser *f, const hd_operand *store) {
  const hd_flow *flow = &f->flows[store->task];
  return flow->readers.count ? HD_LAST(flow->readers).task : 0;
}

// The first of the store's readers that is task `t`, or NULL.
static const hd_reader *find_reader(const fuser *f, const hd_operand *store, uint32_t t) {
  const hd_flow *flow = &f->flows[store->task];
  uint32_t first = 0;
  for (uint32_t end = flow->readers.count; first < end;) {
    uint32_t middle = first + (end - first) / 2;
    if (flow->readers.items[middle].task < t)
      first = middle + 1;
    else
      end = middle;
  }
  bool is_found = first < flow->readers.count && flow->readers.items[first].task == t;
  return is_found ? &flow->readers.items[first] : NULL;
}

static int compare_ids(const void *a, const void *b) {
  return HD_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

// Those of all the group's stores, in file order. A result that is overwritten before anything
// reads it has the task that does so as its reader.
static const hd_ids *list_readers(fuser *f, const group *g) {
  hd_ids *list = &f->readers;
  const hd_operand *stores = g->blend.stores.items;
  list->count = 0;
  for (const hd_operand *store = stores; store < stores + g->blend.stores.count; store++) {
    const hd_flow *flow = &f->flows[store->task];
    for (const hd_reader *r = next_reader(f, store, host_of(g));
         r && r < flow->readers.items + flow->readers.count; r++)
      HD_PUSH(f->scratch, *list, r->task);
  }
  const hd_flow *own = &f->flows[host_of(g)];
  if (!list->count && !own->outlasts_stretch && stores->next_writer < own->stretch_end)
    HD_PUSH(f->scratch, *list, stores->next_writer);
  hd_sort(list->items, list->count, sizeof(uint32_t), compare_ids);
  uint32_t distinct = 0;
  for (uint32_t i = 0; i < list->count; i++)
    if (!i || list->items[i] != list->items[distinct - 1]) list->items[distinct++] = list->items[i];
  list->count = distinct;
  return list;
}

// ---- Obstacles. Each ends a sentence that starts "It is not fused with what reads it, since".

static const char TOO_LARGE[] = "the kernel would be too large";
static const char SLOWER[] = "its reader would take longer to work it out";
static const char ORDERED[] = "an 'after' is in the way";
static const char OVERWRITTEN[] = "what it reads is overwritten first";

// A copy to or from other memory is the way that its user wants the data to take.
static bool is_fusable(const fuser *f, const hd_task *task) {
  for (uint32_t a = 0; task->kind == HD_TASK_COPY && a < task->access_count; a++)
    if (f->program->buffers.items[task->accesses[a].view.buffer].memory != HD_MEMORY_DEVICE)
      return false;
  return task->map || task->kind == HD_TASK_COPY;
}

static bool is_only_a_copy(const fuser *f, const group *g) {
  return g->members.count == 1 && written(f, host_of(g))->kind == HD_TASK_COPY;
}

static const char *obstacle_of_task(const fuser *f, uint32_t t) {
  if (!is_fusable(f, written(f, t))) return "another kind of node reads it too";
  if (written(f, t)->cost_ns) return "one of them has a 'cost'";
  if (f->flows[t].is_spanned) return ORDERED;
  return hd_blend_holds(written(f, t)) ? NULL : TOO_LARGE;
}

// On another device, a producer would fetch its operands in place of sending its result.
static const char *obstacle_of_devices(const fuser *f, const group *from, const group *to) {
  const hd_task *producer = written(f, host_of(from));
  if (f->program->device_count == 1) return NULL;
  if (producer->device != written(f, host_of(to))->device) return "they are not pinned alike";
  if (producer->device != HD_NONE) return NULL;
  bool is_elsewhere = producer->stage == HD_STAGE_COMBINING ||
                      (from->band_position >= 0 && from->band_position != to->band_position);
  bool narrows = hd_blend_computed_bytes(f->program, &from->blend) >
                 (double)hd_view_bytes(f->program, &from->blend.stores.items[0].view);
  return is_elsewhere && narrows ? "more data might cross between devices" : NULL;
}

static const char *obstacle_of_orders(const fuser *f, const group *from, uint32_t t) {
  if (from->waiters.count > MOST_WAITERS) return ORDERED;
  for (uint32_t i = 0; i < from->waiters.count; i++)
    if (from->waiters.items[i] < t) return ORDERED;
  return from->has_orders && written(f, t)->kind == HD_TASK_TEST ? ORDERED : NULL;
}

// Whether the merged blend can run in place of task `t`. Within one kernel, a store may meet only a
// read of the very same elements.
static const char *settle(hd_blend *blend, uint32_t t) {
  const hd_operand *stores = blend->stores.items, *end = stores + blend->stores.count;
  for (hd_operand *read = blend->reads.items; read < blend->reads.items + blend->reads.count;
       read++) {
    if (read->next_writer < t) return OVERWRITTEN;
    for (const hd_operand *store = stores; store < end; store++) {
      if (!hd_operands_overlap(read, store)) continue;
      if (!hd_operands_coincide(read, store) || (blend->reduction && store == stores))
        return OVERWRITTEN;
      read->next_writer = store->next_writer;
    }
  }
  for (const hd_operand *store = stores + 1; store < end; store++)
    if (store->next_writer <= t) return "part of its result is overwritten";
  return NULL;
}

// ---- Offers

static const char *find_handover(const fuser *f, const group *from, uint32_t t, bool keeps,
                                 hd_handover *how) {
  *how = (hd_handover){0};
  for (uint32_t i = 0; i < from->blend.stores.count; i++) {
    const hd_operand *store = &from->blend.stores.items[i];
    const hd_reader *reader = find_reader(f, store, t);
    if (reader && !reader->is_exact) return "a view holds its result along with other values";
    how->read |= (uint32_t)(reader != NULL) << i;
    bool is_wanted = f->flows[store->task].outlasts_stretch || last_reader(f, store) > t;
    how->kept |= (uint32_t)(keeps && is_wanted) << i;
  }
  return how->kept && written(f, t)->kind == HD_TASK_TEST ? "its result is needed later" : NULL;
}

static const char *merge(fuser *f, const group *from, const group *to, hd_handover how,
                         group *out) {
  hd_blend_outcome outcome = hd_blend_merge(&from->blend, &to->blend, how, f->scratch, &out->blend);
  if (outcome == HD_BLEND_MISFITS) return "its result must be stored, and is read in another shape";
  hd_unite_members(&from->members, &to->members, f->scratch, &out->members);
  if (outcome == HD_BLEND_TOO_LARGE || out->members.count > MOST_MEMBERS) return TOO_LARGE;
  add_waiters(f, &to->waiters, HD_NONE, out);
  add_waiters(f, &from->waiters, host_of(to), out);
  out->has_orders = from->has_orders || to->has_orders;
  out->band_position = to->band_position >= 0 ? to->band_position : from->band_position;
  out->work_ns = hd_blend_work_ns(f->program, &out->blend);
  return settle(&out->blend, host_of(to));
}

// Adds reader `t` to the offer, or says why not.
static const char *add_heir(fuser *f, const group *from, uint32_t t, bool keeps, offer *o) {
  hd_handover how;
  const char *obstacle = obstacle_of_task(f, t);
  if (!obstacle) obstacle = obstacle_of_orders(f, from, t);
  if (!obstacle) obstacle = find_handover(f, from, t, keeps, &how);
  if (obstacle) return obstacle;
  const group *to = group_of(f, t);
  if (is_only_a_copy(f, from) && is_only_a_copy(f, to)) return "both are copies";
  obstacle = obstacle_of_devices(f, from, to);
  if (obstacle) return obstacle;
  HD_PUSH(f->scratch, o->heirs, new_group(f));
  obstacle = merge(f, from, to, how, HD_LAST(o->heirs));
  if (!obstacle) o->gain_ns += to->work_ns - HD_LAST(o->heirs)->work_ns;
  return obstacle;
}

// Tasks side by side share a launch, so that saving one of many is not worth repeated work.
static const char *offer_dissolving(fuser *f, const group *g, const hd_ids *readers, offer *o) {
  for (uint32_t i = 0; i < g->blend.stores.count; i++)
    if (f->flows[g->blend.stores.items[i].task].outlasts_stretch)
      return "its result is needed later";
  if (g->has_orders && readers->count > 1) return ORDERED;
  o->gain_ns = g->work_ns + HD_LATENCY_NS / (readers->count > 1 ? f->flows[host_of(g)].width : 1);
  for (uint32_t i = 0; i < readers->count; i++) {
    const char *obstacle = add_heir(f, g, readers->items[i], false, o);
    if (obstacle) return obstacle;
  }
  return o->gain_ns > 0 ? NULL : SLOWER;
}

// The other readers will wait for the first.
static const char *offer_joining(fuser *f, const group *g, const hd_ids *readers, offer *o) {
  uint32_t first = readers->items[0];
  bool fills = f->program->device_count == 1 && g->work_ns > FILLING_NS;
  for (uint32_t i = 1; i < readers->count && !fills; i++)
    if (f->flows[readers->items[i]].depth <= f->flows[first].depth)
      return "its readers run side by side";
  o->gain_ns = g->work_ns + HD_LATENCY_NS;
  const char *obstacle = add_heir(f, g, first, true, o);
  return obstacle || o->gain_ns > 0 ? obstacle : SLOWER;
}

static void accept(fuser *f, uint32_t t, offer *o) {
  f->heirs[t] = host_of(o->heirs.items[0]);
  for (uint32_t i = 0; i < o->heirs.count; i++) {
    group **place = &f->groups[host_of(o->heirs.items[i])];
    release(f, *place);
    *place = o->heirs.items[i];
  }
  o->heirs.count = 0;
}

static void withdraw(fuser *f, offer *o) {
  while (o->heirs.count) release(f, o->heirs.items[--o->heirs.count]);
}

static bool is_wanted_elsewhere(const fuser *f, const group *g, const hd_ids *readers) {
  for (uint32_t i = 0; i < g->blend.stores.count; i++)
    if (f->flows[g->blend.stores.items[i].task].outlasts_stretch) return true;
  return readers->count > 1;
}

// Returns what kept the task from moving into its readers.
static const char *take_best_offer(fuser *f, uint32_t t, const hd_ids *readers) {
  const group *g = group_of(f, t);
  offer *dissolving = &f->dissolving, *joining = &f->joining;
  bool may_join = is_wanted_elsewhere(f, g, readers);
  dissolving->obstacle = offer_dissolving(f, g, readers, dissolving);
  joining->obstacle = may_join ? offer_joining(f, g, readers, joining) : dissolving->obstacle;
  bool joins = may_join && !joining->obstacle &&
               (dissolving->obstacle || joining->gain_ns > dissolving->gain_ns);
  if (joins || !dissolving->obstacle) accept(f, t, joins ? joining : dissolving);
  withdraw(f, dissolving);
  withdraw(f, joining);
  return f->heirs[t] == HD_NONE ? joining->obstacle : NULL;
}

// ---- The turns

// Of compiling the formula: nothing if one of its shape has been counted.
static int64_t novel_terms(fuser *f, const hd_formula *formula) {
  uint64_t key = 0;
  for (const hd_term *term = formula->terms; term < formula->terms + formula->count; term++) {
    uint64_t fields[] = {term->kind,    term->type,
                         term->op,      term->args[0],
                         term->args[1], term->kind == HD_TERM_LITERAL ? term->value.words[0] : 0};
    for (size_t i = 0; i < HD_COUNT(fields); i++) key = (key + fields[i] + 1) * 0x100000001b3;
  }
  uint32_t *seen = hd_table_slot(&f->kernels, &key, sizeof key, f->scratch);
  bool is_novel = *seen == HD_NONE;
  *seen = 0;
  return is_novel ? formula->count + KERNEL_TERMS : 0;
}

static bool has_fusable_reader(const fuser *f, const hd_ids *readers, bool is_copy) {
  for (uint32_t i = 0; i < readers->count; i++) {
    const hd_task *reader = written(f, readers->items[i]);
    if (is_fusable(f, reader) && (reader->map || !is_copy)) return true;
  }
  return false;
}

// Returns why a task that might have been fused is not.
static const char *try_to_move(fuser *f, uint32_t t) {
  const hd_task *task = written(f, t);
  if (task->kind == HD_TASK_TEST || !is_fusable(f, task) || (task->map && task->map->reduction))
    return NULL;
  if (!hd_blend_holds(task)) return f->flows[t].readers.count ? TOO_LARGE : NULL;
  const group *g = group_of(f, t);
  const hd_ids *readers = list_readers(f, g);
  if (!has_fusable_reader(f, readers, is_only_a_copy(f, g))) return NULL;
  if (f->terms_left < 0) return "more kernels would take too long to compile";
  const char *obstacle = obstacle_of_task(f, t);
  return obstacle ? obstacle : take_best_offer(f, t, readers);
}

static void take_turn(fuser *f, uint32_t t) {
  hd_task *task = &f->tasks[t];
  task->unfused = try_to_move(f, t);
  group *g = f->groups[t];
  if (g && g->members.count > 1 && f->heirs[t] == HD_NONE) {
    uint32_t count = g->members.count;
    hd_blend_to_task(f->program, &g->blend, f->arena, task);
    task->band_position = g->band_position;
    task->members =
        (hd_ids){HD_COPY_ARRAY(f->arena, uint32_t, g->members.items, count), count, count};
    f->terms_left -= novel_terms(f, &task->map->formula);
  }
  release(f, g);
}

const hd_program *hd_fuse(const hd_program *program, hd_arena *arena) {
  hd_arena *scratch = hd_arena_child(arena);
  uint32_t count = program->tasks.count;
  fuser f = {.program = program, .terms_left = SPARE_TERMS, .arena = arena, .scratch = scratch};
  for (uint32_t t = 0; t < count; t++)
    if (written(&f, t)->map) f.terms_left += novel_terms(&f, &written(&f, t)->map->formula);
  bool is_changed = false;
  if (f.kernels.count) {
    f.flows = hd_find_flows(program, scratch);
    f.groups = HD_NEW_ARRAY(scratch, group *, count);
    f.cursors = HD_NEW_ARRAY(scratch, uint32_t, count);
    f.tasks = HD_COPY_ARRAY(scratch, hd_task, program->tasks.items, count);
    f.heirs = hd_new_ids(scratch, count);
    for (uint32_t t = 0; t < count; t++) {
      take_turn(&f, t);
      is_changed |= f.heirs[t] != HD_NONE || f.tasks[t].unfused;
    }
  }
  if (is_changed) program = hd_close_ranks(program, f.tasks, f.heirs, arena);
  hd_arena_clear(scratch);
  return program;
}
