// The segments in the order of their launches, with their steps.
#include "engine/render/layout.h"
#include "engine/render/render.h"
#include "engine/render/words.h"

static void write_events(const hd_waits *waits, uint32_t record, hd_text *text) {
  for (uint32_t i = 0; i < waits->count; i++)
    hd_text_printf(text, "%s e%u%s", i ? "," : "; waits for", waits->items[i].event,
                   waits->items[i].is_carried ? " of the round before" : "");
  if (record != HD_NONE) hd_text_printf(text, "; records e%u", record);
  hd_text_printf(text, "\n");
}

static const char *describe(const hd_summary *summary, uint32_t id, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  const hd_step *step = &plan->steps.items[id];
  hd_text text = hd_text_new(arena);
  hd_text_printf(&text, "%s", hd_step_name(plan->program, step, arena));
  if (step->kind == HD_STEP_COPY) hd_text_printf(&text, " %s", hd_step_path(step, arena));
  if (hd_step_is_copy(step))
    hd_text_printf(&text, " (%s)",
                   hd_say_bytes((double)hd_view_bytes(plan->program, &step->uses[0].view), arena));
  else if (hd_step_reason(plan, step))
    hd_text_printf(&text, " (%s; %s)", hd_say_time(hd_interval_ns(summary->steps[id].time), arena),
                   hd_step_reason(plan, step));
  const char *rewrites = hd_say_rewrites(summary, id, arena);
  if (*rewrites) hd_text_printf(&text, "; %s", rewrites);
  return text.chars;
}

static void write_block(const hd_summary *summary, uint32_t block, int indent, hd_arena *brief,
                        hd_text *text) {
  const hd_plan *plan = summary->plan;
  for (uint32_t i = 0; i < plan->blocks[block].items.count; i++) {
    hd_item item = plan->blocks[block].items.items[i];
    if (item.is_block) {
      if (plan->program->blocks.items[item.id].kind == HD_BLOCK_ELSE &&
          !plan->blocks[item.id].items.count)
        continue;
      hd_text_printf(text, "%*s%s\n", indent, "",
                     hd_printable(hd_block_title(summary, item.id, brief), brief));
      write_block(summary, item.id, indent + 2, brief, text);
      continue;
    }
    const hd_segment *segment = &plan->segments.items[item.id];
    hd_text_printf(text, "%*sdevice %u", indent, "", segment->device);
    write_events(&segment->waits, segment->record, text);
    for (uint32_t s = segment->first; s < segment->end; s++) {
      hd_text_printf(text, "%*s%s", indent + 2, "",
                     hd_printable(describe(summary, s, brief), brief));
      write_events(&plan->steps.items[s].waits, plan->steps.items[s].record, text);
    }
    hd_arena_clear(brief);
  }
}

const char *hd_render_steps(const hd_summary *summary, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  if (summary->exe->notice) hd_write_wrapped(&text, "", hd_printable(summary->exe->notice, arena));
  if (summary->exe->capture == HEDDLE_CAPTURE_WHOLE)
    hd_text_printf(
        &text, "Between loops, all devices are in one graph, in which these events are edges.\n");
  write_block(summary, 0, 0, hd_arena_child(arena), &text);
  return text.chars;
}
