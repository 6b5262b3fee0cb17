// Walks the program once, and keeps each buffer's contents after each write to it.
#include "engine/verify/history.h"

typedef struct {
  uint32_t time;
  hd_contents contents;
} change;

typedef struct hd_changes {
  HD_VEC(change) list;
} changes;

typedef struct {
  const hd_program *program;
  hd_contents_store *store;
  hd_history history;
  uint32_t now;
  hd_arena *arena;
} walker;

hd_contents hd_history_before(const hd_history *history, uint32_t buffer, uint32_t time) {
  const changes *h = &history->changes[buffer];
  uint32_t low = 0;
  for (uint32_t high = h->list.count; low < high;) {
    uint32_t middle = (low + high) / 2;
    if (h->list.items[middle].time < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low ? h->list.items[low - 1].contents : HD_AT_START;
}

static void note_writes(walker *w, const hd_task *task, uint32_t time) {
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
    if (!(a->mode & HD_WRITE)) continue;
    hd_contents before = hd_history_before(&w->history, a->view.buffer, time + 1);
    HD_PUSH(w->arena, w->history.changes[a->view.buffer].list,
            (change){time, hd_contents_copy(w->store, &a->view, before, HD_FIRST_WRITTEN + time)});
  }
}

// Gives all that the block writes one version.
static void note_all_writes(walker *w, const hd_control_block *block, uint32_t time) {
  for (uint32_t t = block->first; t < block->end; t++)
    note_writes(w, &w->program->tasks.items[t], time);
}

// The ELSE that follows does not see what a THEN wrote.
static void take_back_writes(walker *w, const hd_control_block *block, uint32_t time) {
  const hd_task *tasks = w->program->tasks.items;
  for (const hd_task *task = tasks + block->first; task < tasks + block->end; task++) {
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
      if (!(a->mode & HD_WRITE)) continue;
      hd_contents before =
          hd_history_before(&w->history, a->view.buffer, w->history.task_times[block->task]);
      HD_PUSH(w->arena, w->history.changes[a->view.buffer].list, (change){time, before});
    }
  }
}

static void walk_block(walker *w, uint32_t id) {
  const hd_control_block *block = &w->program->blocks.items[id];
  if (id && hd_is_loop(block->kind)) note_all_writes(w, block, w->history.task_times[block->task]);
  for (uint32_t t = block->first; t < block->end;) {
    const hd_task *task = &w->program->tasks.items[t];
    w->history.task_times[t] = w->now++;
    note_writes(w, task, w->history.task_times[t]);
    if (task->kind == HD_TASK_BLOCK) walk_block(w, task->inner);
    t = task->kind == HD_TASK_BLOCK ? w->program->blocks.items[task->inner].end : t + 1;
  }
  w->history.end_times[id] = w->now++;
  if (block->kind == HD_BLOCK_THEN) take_back_writes(w, block, w->history.end_times[id]);
  if (block->kind == HD_BLOCK_CONDITIONAL) note_all_writes(w, block, w->history.end_times[id]);
}

hd_history hd_history_make(const hd_program *program, hd_contents_store *store, hd_arena *arena) {
  walker w = {.program = program,
              .store = store,
              .history = {HD_NEW_ARRAY(arena, uint32_t, program->tasks.count),
                          HD_NEW_ARRAY(arena, uint32_t, program->blocks.count),
                          HD_NEW_ARRAY(arena, changes, program->buffers.count)},
              .arena = arena};
  walk_block(&w, 0);
  return w.history;
}
