// Decides which nodes to cut, and along which axes. Those that take long are cut first. The buffers
// that they cut are then *distributed*, and a short node that spans one is cut along the same axis,
// so that it does not gather the buffer on one device.
#include "engine/base/table.h"
#include "engine/passes/split/splitter.h"

// A crossing costs about as much as a task of this length would save.
static const double LEAST_NS = 8000;
// Where borders differ from node to node, each part covers regions for each different view.
enum { MOST_PARTS = 1 << 15, MOST_PARTS_TIMES_VIEWS = 1 << 19 };
enum { LEAST_ROWS_IN_A_PART = 8 };
static const char TOO_MANY[] = "the graph has too many such nodes";

typedef struct {
  hd_splitter s;
  hd_split like;          // Its parts and their ends.
  const char *obstacle;   // To splitting any node, or NULL.
  uint32_t *buffer_axes;  // By buffer: along which it is distributed, or HD_NONE.
  uint64_t part_count;    // Of the nodes that have been counted.
  hd_table views;         // The different ones that those write.
} chooser;

static hd_splitter start(const hd_program *program, const hd_code_info *info,
                         const hd_machine *machine, hd_arena *arena) {
  return (hd_splitter){.program = program,
                       .info = info,
                       .machine = machine,
                       .made.splits = HD_NEW_ARRAY(arena, hd_split, program->splittables.count),
                       .obstacles = HD_NEW_ARRAY(arena, const char *, program->kernels.count),
                       .effort = HD_WITNESS_EFFORT,
                       .arena = arena,
                       .brief = hd_arena_child(arena)};
}

static const hd_task *task_of(const hd_splitter *s, uint32_t id) {
  return &s->program->tasks.items[s->program->splittables.items[id].task];
}

// ---- As the file asks

// On cpu devices, a kernel's code may not be what runs, or may not have been compiled.
static bool lacks_code(const hd_splitter *s, uint32_t id) {
  const hd_kernel *kernel = &s->program->kernels.items[id];
  return !s->machine->backend.runs_machine_code && kernel->form == HD_FORM_COMPILED &&
         (kernel->host || !s->info->kernels[id]);
}

static hd_status split_as_asked(hd_splitter *s, uint32_t id, hd_error *err) {
  const hd_splittable *asked = &s->program->splittables.items[id];
  const hd_task *task = task_of(s, id);
  hd_split *split = &s->made.splits[id];
  if (!asked->parts || lacks_code(s, task->launch->kernel)) return HEDDLE_OK;
  hd_arena_clear(s->brief);
  const char *obstacle = hd_obstacle_to_splitting(s, task);
  if (obstacle)
    return HD_INVALID(err, asked->pos, "node '%s' cannot be split: %s", task->name, obstacle);
  split->parts = asked->parts;
  split->axis = asked->axis == HD_NONE ? hd_choose_grid_axis(s, task, asked->parts) : asked->axis;
  s->made.split_count++;
  const char *meeting = hd_split_launch(s, task, true, split);
  if (!meeting) return HEDDLE_OK;
  return HD_INVALID(err, asked->pos, "node '%s' cannot be split along %c: %s", task->name,
                    "xyz"[split->axis], meeting);
}

hd_status hd_split_as_asked(const hd_program *program, const hd_code_info *info,
                            const hd_machine *machine, hd_arena *arena, hd_splitting *out,
                            hd_error *err) {
  hd_splitter s = start(program, info, machine, arena);
  for (uint32_t id = 0; id < program->splittables.count; id++) HD_TRY(split_as_asked(&s, id, err));
  hd_arena_clear(s.brief);
  *out = s.made;
  return HEDDLE_OK;
}

// ---- As Heddle chooses

// The `cost` of a built-in node is a model of something else, which may not divide.
static bool is_long(const hd_program *program, const hd_costs *costs, uint32_t id) {
  const hd_splittable *own = &program->splittables.items[id];
  const hd_task *task = &program->tasks.items[own->task];
  return !own->parts && (task->launch || !task->cost_ns) &&
         costs->table[(size_t)own->task * program->device_count].busy_ns >= LEAST_NS;
}

// Whether it needs much of the smallest device's memory.
static bool is_large(const hd_program *program, const hd_machine *machine, uint32_t id) {
  enum { LEAST_SHARE = 64 };
  const hd_task *task = &program->tasks.items[program->splittables.items[id].task];
  uint64_t bytes = 0;
  for (uint32_t a = 0; a < task->access_count; a++)
    bytes += hd_view_bytes(program, &task->accesses[a].view);
  for (uint32_t d = 0; !program->splittables.items[id].parts && d < machine->device_count; d++)
    if (bytes > hd_device_room(&machine->devices[d]) / LEAST_SHARE) return true;
  return false;
}

bool hd_has_long_splittables(const hd_program *program, const hd_costs *costs) {
  for (uint32_t id = 0; id < program->splittables.count; id++)
    if (is_long(program, costs, id)) return true;
  return false;
}

static int64_t extent_of(const hd_box *box, uint32_t axis) { return box->hi[axis] - box->lo[axis]; }

// NULL unless one of its views takes in more than half of a distributed buffer's axis.
static const hd_view *find_spanning_view(const chooser *c, const hd_task *task) {
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
    uint32_t axis = c->buffer_axes[a->view.buffer];
    if (axis != HD_NONE && !(a->view.dropped_axes >> axis & 1) &&
        2 * extent_of(&a->view.box, axis) >
            c->s.program->buffers.items[a->view.buffer].shape.extents[axis])
      return &a->view;
  }
  return NULL;
}

static void distribute(chooser *c, const hd_view *whole, const hd_box *part) {
  uint32_t *known = &c->buffer_axes[whole->buffer];
  for (uint32_t axis = 0; *known == HD_NONE && axis < part->rank; axis++)
    if (4 * extent_of(part, axis) <= 3 * extent_of(&whole->box, axis)) *known = axis;
}

static const char *choose_for_launch(chooser *c, const hd_task *task, hd_split *split) {
  const char *why = hd_obstacle_to_splitting(&c->s, task);
  if (why) return why;
  if (c->s.info->modules[c->s.program->kernels.items[task->launch->kernel].module].mutable_global)
    return "a global variable keeps its module on one device";
  if (hd_launch_block_count(task->launch) == 1) return "it has one block";
  split->axis = hd_choose_grid_axis(&c->s, task, split->parts);
  if ((why = hd_split_launch(&c->s, task, false, split))) return why;
  hd_planned_accesses part = hd_first_part_accesses(&c->s, task, split);
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
    hd_box hull = {0};
    for (const hd_planned_access *own = part.items; own < part.items + part.count; own++)
      if (own->view.buffer == a->view.buffer)
        hull = hull.rank ? hd_box_hull(&hull, &own->view.box) : own->view.box;
    distribute(c, &a->view, &hull);
  }
  return NULL;
}

// Axes line up from the last, as in broadcasting.
static uint32_t choose_domain_axis(const chooser *c, const hd_task *task,
                                   const heddle_shape *domain) {
  const hd_view *view = find_spanning_view(c, task);
  uint32_t rank = view ? hd_view_shape(view).rank : 0, longest = 0;
  for (uint32_t back = 1; back <= HD_MIN(rank, domain->rank); back++)
    if (hd_view_axis(view, rank - back) == c->buffer_axes[view->buffer]) return domain->rank - back;
  for (uint32_t axis = 0; axis < domain->rank; axis++) {
    if (domain->extents[axis] >= (int64_t)LEAST_ROWS_IN_A_PART * c->like.parts) return axis;
    if (domain->extents[axis] > domain->extents[longest]) longest = axis;
  }
  return longest;
}

static const char *choose_for_built_in(chooser *c, const hd_task *task, hd_split *split) {
  const hd_reduction *reduction = task->map ? task->map->reduction : NULL;
  hd_view domain = hd_domain_of(task->map, &task->accesses[0].view);
  heddle_shape shape = hd_view_shape(&domain);
  if (!shape.rank) return "it has one element";
  split->axis = choose_domain_axis(c, task, &shape);
  hd_box part = domain.box;
  uint32_t axis = hd_view_axis(&domain, split->axis);
  part.hi[axis] = part.lo[axis] + hd_divide_up(shape.extents[split->axis], split->parts);
  for (const hd_access *a = task->accesses + (reduction != NULL);
       a < task->accesses + task->access_count; a++) {
    heddle_shape own_shape = hd_view_shape(&a->view);
    bool is_broadcast = !task->map || (!task->map->domain && !task->map->source_axes);
    if (!is_broadcast && !hd_shape_equal(&own_shape, &shape)) continue;
    hd_view own = hd_view_matching(&a->view, &domain, &part);
    distribute(c, &a->view, &own.box);
  }
  return NULL;
}

static void choose(chooser *c, uint32_t id, const char *reason) {
  hd_splitting *made = &c->s.made;
  const hd_task *task = task_of(&c->s, id);
  hd_split split = c->like;
  hd_arena_clear(c->s.brief);
  const char *why = c->obstacle ? c->obstacle : c->s.program->splittables.items[id].obstacle;
  if (!why) why = (task->launch ? choose_for_launch : choose_for_built_in)(c, task, &split);
  HD_PUSH(c->s.arena, made->notes, (hd_split_note){task->name, why ? why : reason, !why});
  if (why) return;
  made->splits[id] = split;
  made->split_count++;
}

// Past the limits, no further node is split.
static void count_node(chooser *c, const hd_task *task) {
  if (c->obstacle) return;
  c->part_count += c->like.parts;
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    if (a->mode & HD_WRITE)
      hd_table_name_slot(&c->views, hd_box_format(&a->view.box, c->s.brief), c->s.arena);
  if (c->part_count > MOST_PARTS || c->part_count * c->views.count > MOST_PARTS_TIMES_VIEWS)
    c->obstacle = TOO_MANY;
}

// If the short nodes are too many, none is split, as the rest would pay for their borders too.
static void follow_data(chooser *c, const bool *is_chosen) {
  const hd_program *program = c->s.program;
  hd_splitting before = c->s.made;
  c->s.made.splits = HD_COPY_ARRAY(c->s.arena, hd_split, before.splits, program->splittables.count);
  for (uint32_t id = 0; !c->obstacle && id < program->splittables.count; id++) {
    if (is_chosen[id] || program->splittables.items[id].parts ||
        !find_spanning_view(c, task_of(&c->s, id)))
      continue;
    count_node(c, task_of(&c->s, id));
    choose(c, id, "its data is on several devices");
  }
  if (c->obstacle) c->s.made = before;
}

// Each device has a part, unless there are fewer.
static const double *find_ends(const hd_machine *machine, uint32_t parts, bool by_memory,
                               hd_arena *arena) {
  if (parts != machine->device_count) return NULL;
  double *ends = HD_NEW_ARRAY(arena, double, parts);
  hd_band_ends(machine, by_memory, ends);
  return ends;
}

hd_splitting hd_choose_splits(const hd_program *program, const hd_code_info *info,
                              const hd_machine *machine, const hd_costs *costs,
                              const hd_splitting *asked, uint32_t parts, bool by_memory,
                              hd_arena *arena) {
  uint32_t count = program->splittables.count;
  chooser c = {.s = start(program, info, machine, arena),
               .like = {.parts = parts, .ends = find_ends(machine, parts, by_memory, arena)},
               .buffer_axes = hd_new_ids(arena, program->buffers.count)};
  c.s.made = *asked;
  c.s.made.splits = HD_COPY_ARRAY(arena, hd_split, asked->splits, count);
  c.s.made.kernels.capacity = c.s.made.kernels.count;  // So that adding to them moves them.
  bool *is_chosen = HD_NEW_ARRAY(arena, bool, count);
  for (uint32_t id = 0; id < count; id++) {
    is_chosen[id] = by_memory ? is_large(program, machine, id) : is_long(program, costs, id);
    if (is_chosen[id]) count_node(&c, task_of(&c.s, id));
  }
  const char *reason =
      by_memory ? "the data does not fit otherwise" : "it is faster on several devices";
  // Kernels have the least choice of axes.
  for (int for_launches = 1; for_launches >= 0; for_launches--)
    for (uint32_t id = 0; id < count; id++)
      if (is_chosen[id] && !task_of(&c.s, id)->launch == !for_launches) choose(&c, id, reason);
  follow_data(&c, is_chosen);
  hd_arena_clear(c.s.brief);
  return c.s.made;
}
