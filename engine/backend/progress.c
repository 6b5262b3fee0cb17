#include "engine/backend/progress.h"

enum { MOST_SEGMENTS_SHOWN = 64, MOST_NAMES_SHOWN = 32 };

hd_progress hd_progress_start(const hd_plan *plan, hd_arena *arena) {
  hd_progress progress = {
      .plan = plan, .is_finished = HD_NEW_ARRAY(arena, bool, plan->steps.count), .is_exact = true};
  for (uint32_t d = 0; d < HD_MAX_DEVICES; d++) progress.running[d] = HD_NONE;
  return progress;
}

// The outermost loop that holds `step`, or NULL.
static const hd_plan_block *find_loop(const hd_plan *plan, uint32_t step) {
  const hd_segment *segments = plan->segments.items;
  for (const hd_plan_block *block = plan->blocks + 1; block < plan->blocks + plan->block_count;
       block++)
    if (hd_is_loop(block->kind) && block->rounds > 1 && block->first < block->end &&
        segments[block->first].first <= step && step < segments[block->end - 1].end)
      return block;
  return NULL;
}

void hd_progress_reach(hd_progress *progress, uint32_t device, uint32_t step) {
  const hd_plan *plan = progress->plan;
  const hd_plan_block *loop = find_loop(plan, step);
  uint32_t end = loop ? plan->segments.items[loop->first].first : HD_MIN(step, plan->steps.count);
  for (uint32_t s = 0; s < end; s++)
    if (plan->steps.items[s].device == device) progress->is_finished[s] = true;
}

static uint32_t first_of_segment(const hd_plan *plan, uint32_t step) {
  const hd_segment *segment = plan->segments.items;
  while (segment->end <= step) segment++;
  return segment->first;
}

void hd_progress_read(hd_progress *progress, uint32_t device, uint64_t replay, uint64_t word,
                      bool shuffles) {
  int32_t ahead = (int32_t)((uint32_t)(word >> 32) - (uint32_t)replay);
  if (!word || ahead < 0) return;
  if (ahead) {
    hd_progress_reach(progress, device, HD_NONE);
    return;
  }
  uint32_t step = hd_progress_word_step(word);
  hd_progress_reach(progress, device, shuffles ? first_of_segment(progress->plan, step) : step);
  if (hd_progress_word_is_running(word))
    progress->running[device] = step;
  else if (!find_loop(progress->plan, step))
    progress->is_finished[step] = true;
}

typedef struct {
  const hd_progress *progress;
  hd_text text;
  uint32_t *listed_in;  // By step of the original plan: the last segment to name it.
  uint32_t segment, name_count;
} lister;

static void add_name(lister *l, const hd_plan *plan, uint32_t id, bool is_running) {
  const hd_step *step = &plan->steps.items[id];
  if (step->kind == HD_STEP_JOIN || l->listed_in[id] == l->segment) return;
  l->listed_in[id] = l->segment;
  if (l->name_count++ >= MOST_NAMES_SHOWN && !is_running) return;
  hd_text_printf(&l->text, "%s%s", l->text.length ? ", " : "",
                 hd_step_name(plan->program, step, l->text.arena));
  uint32_t line = hd_step_pos(plan->program, step).line;
  if (is_running) hd_text_printf(&l->text, line ? " (running, line %u)" : " (running)", line);
}

// Empty where it has finished.
static const char *list_segment(lister *l, uint32_t id) {
  const hd_plan *plan = l->progress->plan;
  const hd_segment *segment = &plan->segments.items[id];
  *l = (lister){l->progress, hd_text_new(l->text.arena), l->listed_in, id, 0};
  for (uint32_t s = segment->first; s < segment->end; s++) {
    const hd_members *members = &plan->steps.items[s].members;
    if (l->progress->is_finished[s]) continue;
    bool is_running = l->progress->running[segment->device] == s;
    if (!plan->original) add_name(l, plan, s, is_running);
    for (uint32_t m = 0; m < members->count; m++)
      add_name(l, plan->original, members->items[m].step, is_running);
  }
  if (l->name_count > MOST_NAMES_SHOWN)
    hd_text_printf(&l->text, ", ... (%u in all)", l->name_count);
  return l->text.chars;
}

const char *hd_progress_describe(const hd_progress *progress, hd_arena *arena) {
  const hd_plan *plan = progress->plan, *original = plan->original ? plan->original : plan;
  lister l = {progress, hd_text_new(arena), hd_new_ids(arena, original->steps.count), 0, 0};
  hd_text text = hd_text_new(arena);
  uint32_t count = 0;
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    const char *names = list_segment(&l, id);
    if (*names && count++ < MOST_SEGMENTS_SHOWN)
      hd_text_printf(&text, "  segment %u on device %u: %s\n", id, plan->segments.items[id].device,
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
