// Follows forwards which elements may be lost. A task's effect is to set some and to clear others,
// so two rounds of a loop lose no more than one: a first walk over the loop finds all that a round
// can start with. O(accesses * depth of blocks).
#include "engine/verify/fusion.h"

typedef struct {
  const hd_program *program;
  const hd_losses *losses;
  const uint32_t *first_losses;  // By task: its first, or HD_NONE.
  hd_contents_store *store;
  hd_contents *lost;               // By buffer, as the `parts` of a loss.
  uint32_t *noted_in, note_count;  // By buffer: the latest snapshot that has it.
  hd_arena *arena;
  hd_error *err;
} walker;

typedef struct {
  uint32_t buffer;
  hd_contents lost;
} entry;

typedef HD_VEC(entry) snapshot;

// Of the buffers that the block writes, which are all that it can lose.
static snapshot take_snapshot(walker *w, const hd_control_block *block) {
  snapshot taken = {0};
  const hd_task *tasks = w->program->tasks.items;
  w->note_count++;
  for (const hd_task *task = tasks + block->first; task < tasks + block->end; task++) {
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
      if (!(a->mode & HD_WRITE) || w->noted_in[a->view.buffer] == w->note_count) continue;
      w->noted_in[a->view.buffer] = w->note_count;
      HD_PUSH(w->arena, taken, (entry){a->view.buffer, w->lost[a->view.buffer]});
    }
  }
  return taken;
}

static void exchange(walker *w, snapshot *other) {
  for (entry *e = other->items; e < other->items + other->count; e++) {
    hd_contents own = w->lost[e->buffer];
    w->lost[e->buffer] = e->lost;
    e->lost = own;
  }
}

static void join_paths(walker *w, const snapshot *other) {
  for (const entry *e = other->items; e < other->items + other->count; e++)
    w->lost[e->buffer] = hd_contents_meet(w->store, w->lost[e->buffer], e->lost, HD_GARBAGE);
}

static void assign(walker *w, const hd_view *view, hd_contents parts) {
  hd_contents *lost = &w->lost[view->buffer];
  if (*lost != parts) *lost = hd_contents_copy(w->store, view, *lost, parts);
}

static hd_status pass_task(walker *w, uint32_t t, bool checks) {
  const hd_task *task = &w->program->tasks.items[t];
  const hd_access *end = task->accesses + task->access_count;
  for (const hd_access *a = task->accesses; checks && a < end; a++)
    if (a->mode & HD_READ &&
        !hd_contents_agree(w->store, &a->view, w->lost[a->view.buffer], HD_AT_START))
      return HD_OBJECT(w->err, task->pos, "fusion loses values of '%s' that '%s' reads",
                       w->program->buffers.items[a->view.buffer].name, task->name);
  for (const hd_access *a = task->accesses; a < end; a++)
    if (a->mode & HD_WRITE) assign(w, &a->view, HD_AT_START);
  for (uint32_t i = w->first_losses[t]; i < w->losses->count && w->losses->items[i].task == t; i++)
    assign(w, w->losses->items[i].view, w->losses->items[i].parts);
  return HEDDLE_OK;
}

static hd_status pass_round(walker *w, uint32_t id, bool checks);

static hd_status pass_loop(walker *w, uint32_t id, bool checks) {
  const hd_control_block *block = &w->program->blocks.items[id];
  snapshot before = take_snapshot(w, block);
  HD_TRY(pass_round(w, id, false));
  if (checks) {
    join_paths(w, &before);
    HD_TRY(pass_round(w, id, true));
  }
  if (block->kind == HD_BLOCK_WHILE) join_paths(w, &before);
  return HEDDLE_OK;
}

static hd_status pass_branches(walker *w, uint32_t conditional, bool checks) {
  uint32_t otherwise = hd_conditional_else(w->program, conditional);
  if (otherwise == HD_NONE) return pass_loop(w, conditional + 1, checks);
  snapshot other = take_snapshot(w, &w->program->blocks.items[conditional]);
  HD_TRY(pass_round(w, conditional + 1, checks));
  exchange(w, &other);
  HD_TRY(pass_round(w, otherwise, checks));
  join_paths(w, &other);
  return HEDDLE_OK;
}

static hd_status pass_round(walker *w, uint32_t id, bool checks) {
  const hd_control_block *blocks = w->program->blocks.items;
  for (uint32_t t = blocks[id].first; t < blocks[id].end; t++) {
    const hd_task *task = &w->program->tasks.items[t];
    HD_TRY(pass_task(w, t, checks));
    if (task->kind != HD_TASK_BLOCK) continue;
    hd_block_kind kind = blocks[task->inner].kind;
    if (hd_is_branch(kind)) return pass_branches(w, id, checks);
    HD_TRY(hd_is_loop(kind) ? pass_loop(w, task->inner, checks)
                            : pass_round(w, task->inner, checks));
    t = blocks[task->inner].end - 1;
  }
  return HEDDLE_OK;
}

// A temp has no value when a replay starts, so the replay is not a loop here.
hd_status hd_prove_losses_dead(const hd_program *program, const hd_losses *losses,
                               hd_contents_store *store, hd_arena *arena, hd_error *err) {
  if (!losses->count) return HEDDLE_OK;
  uint32_t *first_losses = hd_new_ids(arena, program->tasks.count);
  for (uint32_t i = losses->count; i-- > 0;) first_losses[losses->items[i].task] = i;
  walker w = {.program = program,
              .losses = losses,
              .first_losses = first_losses,
              .store = store,
              .lost = HD_NEW_ARRAY(arena, hd_contents, program->buffers.count),
              .noted_in = HD_NEW_ARRAY(arena, uint32_t, program->buffers.count),
              .arena = arena,
              .err = err};
  for (uint32_t b = 0; b < program->buffers.count; b++) w.lost[b] = HD_AT_START;
  HD_TRY(pass_round(&w, 0, true));
  for (uint32_t b = 0; b < program->buffers.count; b++) {
    const hd_buffer *buffer = &program->buffers.items[b];
    bool is_kept = buffer->role != HEDDLE_TEMP || buffer->home != HD_NONE;
    if (is_kept && w.lost[b] != HD_AT_START)
      return HD_OBJECT(err, buffer->pos, "fusion loses values that '%s' must end with",
                       buffer->name);
  }
  return HEDDLE_OK;
}
