#include "engine/backend/progress.h"

enum { MOST_SEGMENTS_SHOWN = 64, MOST_NAMES_SHOWN = 32 };

hd_progress hd_progress_start(const hd_executable *exe, hd_arena *arena) {
  hd_progress progress = {
      .exe = exe, .is_finished = HD_NEW_ARRAY(arena, bool, exe->commands.count), .is_exact = true};
  for (uint32_t d = 0; d < HD_MAX_DEVICES; d++) progress.running[d] = HD_NONE;
  return progress;
}

// The outermost loop that holds `command`, or NULL.
static const hd_control_node *find_loop(const hd_executable *exe, uint32_t command) {
  const hd_command_buffer *buffers = exe->buffers.items;
  for (const hd_control_node *block = exe->blocks + 1; block < exe->blocks + exe->block_count;
       block++)
    if (hd_is_loop(block->kind) && block->rounds > 1 && block->first < block->end &&
        buffers[block->first].first <= command && command < buffers[block->end - 1].end)
      return block;
  return NULL;
}

void hd_progress_reach(hd_progress *progress, uint32_t device, uint32_t command) {
  const hd_executable *exe = progress->exe;
  const hd_control_node *loop = find_loop(exe, command);
  uint32_t end =
      loop ? exe->buffers.items[loop->first].first : HD_MIN(command, exe->commands.count);
  for (uint32_t s = 0; s < end; s++)
    if (exe->commands.items[s].device == device) progress->is_finished[s] = true;
}

static uint32_t first_of_buffer(const hd_executable *exe, uint32_t command) {
  const hd_command_buffer *buffer = exe->buffers.items;
  while (buffer->end <= command) buffer++;
  return buffer->first;
}

void hd_progress_read(hd_progress *progress, uint32_t device, uint64_t replay, uint64_t word,
                      bool shuffles) {
  int32_t ahead = (int32_t)((uint32_t)(word >> 32) - (uint32_t)replay);
  if (!word || ahead < 0) return;
  if (ahead) {
    hd_progress_reach(progress, device, HD_NONE);
    return;
  }
  uint32_t command = hd_progress_word_command(word);
  hd_progress_reach(progress, device, shuffles ? first_of_buffer(progress->exe, command) : command);
  if (hd_progress_word_is_running(word))
    progress->running[device] = command;
  else if (!find_loop(progress->exe, command))
    progress->is_finished[command] = true;
}

typedef struct {
  const hd_progress *progress;
  hd_text text;
  uint32_t *listed_in;  // By step: the last command buffer to name it.
  uint32_t buffer, name_count;
} lister;

static void add_name(lister *l, uint32_t id, bool is_running) {
  const hd_command *step = &l->progress->exe->steps.items[id];
  if (step->kind == HD_COMMAND_JOIN || l->listed_in[id] == l->buffer) return;
  l->listed_in[id] = l->buffer;
  if (l->name_count++ >= MOST_NAMES_SHOWN && !is_running) return;
  hd_text_printf(&l->text, "%s%s", l->text.length ? ", " : "", step->name);
  if (is_running)
    hd_text_printf(&l->text, step->pos.line ? " (running, line %u)" : " (running)", step->pos.line);
}

// Empty where it has finished.
static const char *list_buffer(lister *l, uint32_t id) {
  const hd_executable *exe = l->progress->exe;
  const hd_command_buffer *buffer = &exe->buffers.items[id];
  *l = (lister){l->progress, hd_text_new(l->text.arena), l->listed_in, id, 0};
  for (uint32_t s = buffer->first; s < buffer->end; s++) {
    const hd_members *members = &exe->commands.items[s].members;
    if (l->progress->is_finished[s]) continue;
    bool is_running = l->progress->running[buffer->device] == s;
    for (uint32_t m = 0; m < members->count; m++) add_name(l, members->items[m].step, is_running);
  }
  if (l->name_count > MOST_NAMES_SHOWN)
    hd_text_printf(&l->text, ", ... (%u in all)", l->name_count);
  return l->text.chars;
}

const char *hd_progress_describe(const hd_progress *progress, hd_arena *arena) {
  const hd_executable *exe = progress->exe;
  lister l = {progress, hd_text_new(arena), hd_new_ids(arena, exe->steps.count), 0, 0};
  hd_text text = hd_text_new(arena);
  uint32_t count = 0;
  for (uint32_t id = 0; id < exe->buffers.count; id++) {
    const char *names = list_buffer(&l, id);
    if (*names && count++ < MOST_SEGMENTS_SHOWN)
      hd_text_printf(&text, "  segment %u on device %u: %s\n", id, exe->buffers.items[id].device,
                     names);
  }
  if (count > MOST_SEGMENTS_SHOWN)
    hd_text_printf(&text, "  and %u more segments\n", count - MOST_SEGMENTS_SHOWN);
  if (!count) return "  its nodes have finished, but not all its copies or waits\n";
  if (!progress->is_exact)
    hd_text_printf(&text,
                   "A CUDA graph does not tell how far it has got, so some of these may have "
                   "finished; capture 'none' tells.\n");
  return text.chars;
}
