// Runs each basic block of both programs side by side, on versions: a version names the written
// task that gives an element its value. A task that fusion has left alone must read the same
// versions in both. A fused map gets the versions of its members once its terms are matched with
// theirs, from each target back to the loads. A member's load is matched
//   - by a load of the same elements, if they have the versions that the member saw; or else
//   - by the formula of the earlier member that wrote all of them, at the points that are read.
// No algebra is used, so the same operations give the same bits. A match is remembered, so the cost
// is about that of the members' terms, times the number of places at which each is recomputed.
#include "engine/verify/fusion.h"
#include "engine/verify/subscripts.h"

// A term of the fused map is the result of a member, at the points `at` of that member's domain.
// It depends only on the `axes` of that domain, so the others may have any subscripts.
typedef struct {
  uint32_t member, axes;
  hd_subscripts at;
  uint32_t next;  // Another for the same term, or HD_NONE.
} fact;

typedef struct {
  uint32_t index_affine;  // For an HD_TERM_INDEX.
  uint32_t first_fact;
} term_notes;

typedef struct {
  const hd_program *written;
  hd_contents_store *store;
  hd_contents *wanted, *held;  // By buffer: as the written program has it; as the fused one does.
  hd_contents *lost;           // By buffer: where those differed when last compared.
  hd_contents *seen;           // By access of the written tasks: `wanted`, before the task.
  uint32_t *first_seen;        // By written task.
  hd_losses losses;

  // Of the fused map that is being proved.
  const hd_task *task;
  heddle_shape domain;
  HD_VEC(hd_subscripts) subscripts;  // By access.
  HD_VEC(term_notes) terms;
  HD_VEC(fact) facts;
  hd_ids partners;  // A stack. By term of each member that is being matched: the fused term.

  hd_arena *arena;
  hd_error *err;
} prover;

static hd_contents version_of(uint32_t written_task) { return HD_FIRST_WRITTEN + written_task; }

// ---- Matching. Each function adds to `axes` those of the member's domain that the value depends
// on.

static const hd_task *member_task(const prover *p, uint32_t member) {
  return &p->written->tasks.items[p->task->members.items[member]];
}

// The member before `end` from which all of the view has its contents, or HD_NONE.
static uint32_t find_writer(const prover *p, uint32_t end, const hd_view *view,
                            hd_contents contents) {
  for (uint32_t member = end; member-- > 0;) {
    const hd_view *target = &member_task(p, member)->accesses[0].view;
    if (target->buffer != view->buffer || !hd_box_overlaps(&target->box, &view->box)) continue;
    hd_contents version = version_of(p->task->members.items[member]);
    return hd_contents_agree(p->store, view, contents, version) ? member : HD_NONE;
  }
  return HD_NONE;
}

static bool match_member(prover *p, uint32_t term, uint32_t member, const hd_subscripts *at,
                         uint32_t *axes);

static bool match_load(prover *p, uint32_t term, uint32_t member, uint32_t access,
                       const hd_subscripts *at, uint32_t *axes) {
  const hd_task *reader = member_task(p, member);
  const hd_view *view = &reader->accesses[access].view;
  const hd_term *own = &p->task->map->formula.terms[term];
  hd_contents seen = p->seen[p->first_seen[p->task->members.items[member]] + access];
  hd_subscripts read = hd_broadcast_subscripts(reader, access, at->rank);
  if (own->type != hd_view_type(p->written, view)) return false;
  if (own->kind == HD_TERM_LOAD && p->task->accesses[own->id].view.buffer == view->buffer) {
    hd_subscripts elements = hd_subscripts_compose(&read, at);
    if (hd_subscripts_agree(&elements, &p->subscripts.items[own->id], HD_ALL_AXES) &&
        hd_contents_agree(p->store, &p->task->accesses[own->id].view, p->held[view->buffer],
                          seen)) {
      *axes |= hd_subscripts_sources(&read, HD_ALL_AXES);
      return true;
    }
  }
  uint32_t writer = find_writer(p, member, view, seen), writers_axes = 0;
  if (writer == HD_NONE) return false;
  hd_subscripts points = hd_subscripts_within(&read, &member_task(p, writer)->accesses[0].view);
  hd_subscripts writer_at = hd_subscripts_compose(&points, at);
  if (!match_member(p, term, writer, &writer_at, &writers_axes)) return false;
  *axes |= hd_subscripts_sources(&points, writers_axes);
  return true;
}

static bool match_index(const prover *p, uint32_t term, hd_affine_access index,
                        const hd_subscripts *at, uint32_t *axes) {
  hd_affine_access wanted = {.start = index.start};
  for (uint32_t axis = 0; axis < at->rank; axis++) {
    wanted.start += index.strides[axis] * at->first[axis];
    if (at->along[axis] != HD_FIXED) wanted.strides[at->along[axis]] += index.strides[axis];
    *axes |= (uint32_t)(index.strides[axis] != 0) << axis;
  }
  return hd_affines_agree(&wanted, &p->task->map->affines[p->terms.items[term].index_affine],
                          &p->domain);
}

// Pairs the arguments of two like terms. The member's partners start at `base`.
static bool pair_args(prover *p, const hd_term *own, const hd_term *wanted, uint32_t base) {
  for (uint32_t i = 0, count = hd_term_arity(wanted); i < count; i++) {
    uint32_t *partner = &p->partners.items[base + wanted->args[i]];
    if (*partner != HD_NONE && *partner != own->args[i]) return false;
    *partner = own->args[i];
  }
  return true;
}

static bool match_formula(prover *p, uint32_t result, uint32_t member, const hd_subscripts *at,
                          uint32_t *axes) {
  hd_term room;
  const hd_task *task = member_task(p, member);
  hd_formula formula = hd_task_formula(p->written, task, &room);
  uint32_t base = p->partners.count;
  for (uint32_t i = 1; i <= formula.count; i++)
    HD_PUSH(p->arena, p->partners, i == formula.count ? result : HD_NONE);
  bool matches = true;
  for (uint32_t i = formula.count; matches && i-- > 0;) {
    uint32_t term = p->partners.items[base + i];
    if (term == HD_NONE) continue;
    const hd_term *wanted = &formula.terms[i], *own = &p->task->map->formula.terms[term];
    if (wanted->kind == HD_TERM_LOAD)
      matches = match_load(p, term, member, wanted->id, at, axes);
    else if (wanted->kind == HD_TERM_INDEX)
      matches = hd_terms_are_alike(own, wanted) &&
                match_index(p, term, hd_written_index(task, wanted->id), at, axes);
    else
      matches = hd_terms_are_alike(own, wanted) && pair_args(p, own, wanted, base);
  }
  p->partners.count = base;
  return matches;
}

// `axes` starts empty.
static bool match_member(prover *p, uint32_t term, uint32_t member, const hd_subscripts *at,
                         uint32_t *axes) {
  for (uint32_t i = p->terms.items[term].first_fact; i != HD_NONE; i = p->facts.items[i].next) {
    const fact *known = &p->facts.items[i];
    if (known->member != member || !hd_subscripts_agree(&known->at, at, known->axes)) continue;
    *axes = known->axes;
    return true;
  }
  if (!match_formula(p, term, member, at, axes)) return false;
  HD_PUSH(p->arena, p->facts, (fact){member, *axes, *at, p->terms.items[term].first_fact});
  p->terms.items[term].first_fact = p->facts.count - 1;
  return true;
}

// ---- One fused map

static void note_terms(prover *p) {
  const hd_formula *formula = &p->task->map->formula;
  p->terms.count = p->facts.count = 0;
  for (uint32_t i = 0, affine = p->task->access_count; i < formula->count; i++) {
    HD_PUSH(p->arena, p->terms, (term_notes){affine, HD_NONE});
    affine += formula->terms[i].kind == HD_TERM_INDEX;
  }
}

// A target needs an element of its own for each point of the domain.
static hd_status find_subscripts(prover *p) {
  const hd_map *map = p->task->map;
  hd_subscripts all = hd_subscripts_identity(&p->domain);
  p->subscripts.count = 0;
  for (uint32_t a = 0; a < p->task->access_count; a++) {
    HD_PUSH(p->arena, p->subscripts, (hd_subscripts){0});
    hd_subscripts *found = &HD_LAST(p->subscripts);
    if (!a && map->reduction) continue;
    if (!hd_affine_subscripts(p->written, p->task, a, &p->domain, found))
      return HD_OBJECT_TO(p->err, p->task, "touches other elements than it declares");
    if (a <= map->stored_count &&
        hd_subscripts_sources(found, HD_ALL_AXES) != hd_subscripts_sources(&all, HD_ALL_AXES))
      return HD_OBJECT_TO(p->err, p->task, "writes an element from several threads");
  }
  return HEDDLE_OK;
}

// A thread loads all that it needs before it stores, so it may read what it alone overwrites.
static hd_status check_threads(const prover *p) {
  const hd_task *task = p->task;
  for (uint32_t target = 0; target <= task->map->stored_count; target++) {
    const hd_view *written = &task->accesses[target].view;
    for (uint32_t a = target + 1; a < task->access_count; a++) {
      const hd_view *other = &task->accesses[a].view;
      if (other->buffer != written->buffer || !hd_box_overlaps(&other->box, &written->box))
        continue;
      if (a <= task->map->stored_count || (!target && task->map->reduction) ||
          !hd_subscripts_agree(&p->subscripts.items[target], &p->subscripts.items[a], HD_ALL_AXES))
        return HD_OBJECT_TO(p->err, task, "touches an element that another of its threads writes");
    }
  }
  return HEDDLE_OK;
}

// The written program has just run the last member, and a target must get what that has in it.
static bool match_target(prover *p, uint32_t target) {
  const hd_map *map = p->task->map;
  const hd_view *view = &p->task->accesses[target].view;
  uint32_t last = p->task->members.count - 1, axes = 0;
  uint32_t term = target ? map->stored[target - 1] : map->formula.count - 1;
  if (!target && map->reduction) {
    hd_subscripts all = hd_subscripts_identity(&p->domain);
    return match_member(p, term, last, &all, &axes);
  }
  uint32_t writer = find_writer(p, target ? last : last + 1, view, p->wanted[view->buffer]);
  if (writer == HD_NONE || map->formula.terms[term].type != hd_view_type(p->written, view))
    return false;
  hd_subscripts at =
      hd_subscripts_within(&p->subscripts.items[target], &member_task(p, writer)->accesses[0].view);
  return match_member(p, term, writer, &at, &axes);
}

static hd_status prove_map(prover *p, const hd_task *task) {
  p->task = task;
  p->domain = hd_task_domain(task);
  note_terms(p);
  HD_TRY(find_subscripts(p));
  HD_TRY(check_threads(p));
  for (uint32_t target = 0; target <= task->map->stored_count; target++)
    if (!match_target(p, target))
      return HD_OBJECT(p->err, task->pos, "'%s' gives '%s' other values than its nodes do",
                       task->name,
                       p->written->buffers.items[task->accesses[target].view.buffer].name);
  return HEDDLE_OK;
}

// ---- Basic blocks

static void run_written(prover *p, uint32_t t) {
  const hd_task *task = &p->written->tasks.items[t];
  for (uint32_t a = 0; a < task->access_count; a++)
    p->seen[p->first_seen[t] + a] = p->wanted[task->accesses[a].view.buffer];
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
    hd_contents *wanted = &p->wanted[a->view.buffer];
    if (a->mode & HD_WRITE) *wanted = hd_contents_copy(p->store, &a->view, *wanted, version_of(t));
  }
}

static hd_status check_reads(const prover *p, const hd_task *task) {
  const hd_contents *seen = &p->seen[p->first_seen[hd_last_member(task)]];
  for (uint32_t a = 0; a < task->access_count; a++) {
    const hd_view *view = &task->accesses[a].view;
    if (task->accesses[a].mode & HD_READ &&
        !hd_contents_agree(p->store, view, p->held[view->buffer], seen[a]))
      return HD_OBJECT(p->err, task->pos, "fusion changes values of '%s' that '%s' reads",
                       p->written->buffers.items[view->buffer].name, task->name);
  }
  return HEDDLE_OK;
}

static hd_status run_fused(prover *p, const hd_task *task) {
  HD_TRY(hd_is_fused_map(task) ? prove_map(p, task) : check_reads(p, task));
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
    hd_contents *held = &p->held[a->view.buffer];
    if (a->mode & HD_WRITE)
      *held = hd_contents_copy(p->store, &a->view, *held, p->wanted[a->view.buffer]);
  }
  return HEDDLE_OK;
}

// Notes where the two programs differ in what the tasks wrote, and starts both afresh.
static void find_losses(prover *p, uint32_t first, uint32_t end) {
  const hd_task *tasks = p->written->tasks.items;
  uint32_t last = end - 1;
  while (last > first && !tasks[last].access_count) last--;
  for (const hd_task *task = tasks + first; task < tasks + end; task++) {
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
      uint32_t b = a->view.buffer;
      if (!(a->mode & HD_WRITE) || hd_box_is_empty(&a->view.box)) continue;
      if (p->wanted[b] != HD_AT_START) {
        hd_contents common = hd_contents_meet(p->store, p->wanted[b], p->held[b], HD_GARBAGE);
        p->lost[b] = hd_contents_meet(p->store, common, HD_GARBAGE, HD_AT_START);
        p->wanted[b] = p->held[b] = HD_AT_START;
      }
      if (p->lost[b] != HD_AT_START)
        HD_PUSH(p->arena, p->losses, (hd_loss){last, &a->view, p->lost[b]});
    }
  }
}

// The written tasks from `first` to `end`, against the fused ones from *next on.
static hd_status prove_basic_block(prover *p, uint32_t first, uint32_t end, const hd_task **next,
                                   const hd_task *fused_end) {
  for (uint32_t t = first; t < end; t++) {
    run_written(p, t);
    if (*next == fused_end || hd_last_member(*next) != t) continue;
    if ((*next)->members.items[0] < first)
      return HD_OBJECT_TO(p->err, *next, "takes work across the border of a block");
    HD_TRY(run_fused(p, (*next)++));
  }
  find_losses(p, first, end);
  return HEDDLE_OK;
}

// By written task: whether a basic block ends with it. A conditional's first condition runs just
// once, so it carries on the basic block before it.
static const bool *find_ends(const hd_program *program, hd_arena *arena) {
  bool *is_last = HD_NEW_ARRAY(arena, bool, program->tasks.count);
  const hd_control_block *blocks = program->blocks.items;
  for (const hd_control_block *b = blocks; b < blocks + program->blocks.count; b++) {
    if (b->first && b->kind != HD_BLOCK_CONDITIONAL) is_last[b->first - 1] = true;
    if (b->end) is_last[b->end - 1] = true;
  }
  return is_last;
}

static void add_parts(const hd_program *program, const hd_task *task, hd_arena *arena,
                      hd_space_boxes *boxes) {
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    if (!hd_box_contains(&a->view.box, &program->buffers.items[a->view.buffer].whole))
      HD_PUSH(arena, *boxes, (hd_space_box){a->view.buffer, &a->view.box});
}

static hd_contents_store *make_store(const hd_program *written, const hd_program *fused,
                                     hd_arena *arena) {
  hd_space_boxes boxes = {0};
  for (uint32_t b = 0; b < written->buffers.count; b++)
    HD_PUSH(arena, boxes, (hd_space_box){b, &written->buffers.items[b].whole});
  for (uint32_t t = 0; t < written->tasks.count; t++)
    add_parts(written, &written->tasks.items[t], arena, &boxes);
  for (uint32_t t = 0; t < fused->tasks.count; t++)
    if (hd_is_fused_map(&fused->tasks.items[t]))
      add_parts(written, &fused->tasks.items[t], arena, &boxes);
  return hd_contents_create(&boxes, written->buffers.count, arena);
}

hd_status hd_prove_fused_values(const hd_program *written, const hd_program *fused, hd_arena *arena,
                                hd_error *err) {
  uint32_t count = written->tasks.count, buffer_count = written->buffers.count;
  prover p = {.written = written,
              .store = make_store(written, fused, arena),
              .wanted = HD_NEW_ARRAY(arena, hd_contents, buffer_count),
              .held = HD_NEW_ARRAY(arena, hd_contents, buffer_count),
              .lost = HD_NEW_ARRAY(arena, hd_contents, buffer_count),
              .first_seen = HD_NEW_ARRAY(arena, uint32_t, count + 1),
              .arena = arena,
              .err = err};
  for (uint32_t b = 0; b < buffer_count; b++) p.wanted[b] = p.held[b] = HD_AT_START;
  for (uint32_t t = 0; t < count; t++)
    p.first_seen[t + 1] = p.first_seen[t] + written->tasks.items[t].access_count;
  p.seen = HD_NEW_ARRAY(arena, hd_contents, p.first_seen[count]);
  const bool *is_last = find_ends(written, arena);
  const hd_task *next = fused->tasks.items;
  for (uint32_t first = 0, end = 1; end <= count; end++) {
    if (!is_last[end - 1]) continue;
    HD_TRY(prove_basic_block(&p, first, end, &next, fused->tasks.items + fused->tasks.count));
    first = end;
  }
  return hd_prove_losses_dead(written, &p.losses, p.store, arena, err);
}
