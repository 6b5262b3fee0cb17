// Graphviz: a cluster for each device, and inside it one for each segment. Edges are the plan's
// own: within a segment, from one segment of a device to its next, and from each record to its
// waits.
#include <string.h>

#include "engine/render/layout.h"
#include "engine/render/render.h"
#include "engine/render/words.h"

static const char *const FILLS[] = {"#cfe0fa", "#cdeedb", "#e6d9f7", "#fbe9b7",
                                    "#c8ecf2", "#f8d5e5", "#e0eab9", "#e6ddd3"};
#define WAIT_COLOR "\"#2563c9\""
#define COPY_COLOR "\"#c2570c\""

// One end of an edge: a step, or the border of a segment.
typedef struct {
  uint32_t segment, step;  // The step is HD_NONE for a border.
} anchor;

typedef struct {
  const hd_summary *summary;
  const hd_plan *plan;
  anchor *records;    // By event.
  uint32_t *blocks;   // By segment.
  bool *is_critical;  // By step.
  hd_arena *brief;
  hd_text text;
} writer;

// Inside quotes, Graphviz reads escapes and HTML entities, and refuses a line of over 16 KiB.
static const char *escape(writer *w, const char *string) {
  enum { LONGEST_RUN = 4096 };
  hd_text text = hd_text_new(w->brief);
  size_t run = 0;
  for (const char *c = hd_printable(string, w->brief); *c; c++, run++) {
    if (run > LONGEST_RUN && hd_is_char_start(*c)) {
      hd_text_printf(&text, "\\\n");
      run = 0;
    }
    if (*c == '"' || *c == '\\') hd_text_append(&text, "\\", 1);
    hd_text_append(&text, c, 1);
    if (*c == '&') hd_text_printf(&text, "amp;");
  }
  return text.chars;
}

static void index_block(writer *w, uint32_t block) {
  const hd_items *items = &w->plan->blocks[block].items;
  for (const hd_item *item = items->items; item < items->items + items->count; item++) {
    if (item->is_block) {
      index_block(w, item->id);
      continue;
    }
    const hd_segment *segment = &w->plan->segments.items[item->id];
    w->blocks[item->id] = block;
    if (segment->record != HD_NONE) w->records[segment->record] = (anchor){item->id, HD_NONE};
    for (uint32_t s = segment->first; s < segment->end; s++)
      if (w->plan->steps.items[s].record != HD_NONE)
        w->records[w->plan->steps.items[s].record] = (anchor){item->id, s};
  }
}

// ---- Vertices

static void write_step(writer *w, uint32_t id) {
  const hd_step *step = &w->plan->steps.items[id];
  const hd_program *program = w->plan->program;
  if (step->kind == HD_STEP_JOIN) {
    hd_text_printf(&w->text, "      s%u [shape=point, width=0.08];\n", id);
    return;
  }
  const char *detail =
      hd_step_is_copy(step)
          ? hd_say_bytes((double)hd_view_bytes(program, &step->uses[0].view), w->brief)
          : hd_say_time(hd_interval_ns(w->summary->steps[id].time), w->brief);
  hd_text_printf(&w->text, "      s%u [label=\"%s", id,
                 escape(w, hd_step_name(program, step, w->brief)));
  if (step->kind == HD_STEP_COPY && hd_step_is_crossing(step))
    hd_text_printf(&w->text, " %s", hd_step_path(step, w->brief));
  if (step->kind != HD_STEP_FILL) hd_text_printf(&w->text, "\\n%s", detail);
  if (w->summary->steps[id].launch && w->summary->steps[id].launch->members.count > 1)
    hd_text_printf(&w->text, "; %s", escape(w, hd_say_rewrites(w->summary, id, w->brief)));
  hd_text_printf(&w->text, "\"");
  if (hd_step_is_crossing(step))
    hd_text_printf(&w->text,
                   ", class=copy, style=filled, fillcolor=\"#ffe8d1\", color=" COPY_COLOR);
  if (step->kind == HD_STEP_CONDITION) hd_text_printf(&w->text, ", shape=hexagon, style=filled");
  if (w->is_critical[id]) hd_text_printf(&w->text, ", penwidth=2.5");
  hd_text_printf(&w->text, "];\n");
}

static void write_segment(writer *w, uint32_t id) {
  const hd_segment *segment = &w->plan->segments.items[id];
  hd_text_printf(&w->text, "    subgraph cluster_segment_%u {\n      label=\"segment %u", id, id);
  if (w->blocks[id])
    hd_text_printf(&w->text, "\\l%s\\l",
                   escape(w, hd_block_title(w->summary, w->blocks[id], w->brief)));
  hd_text_printf(&w->text, "\"; fontsize=10; fillcolor=white;\n");
  if (segment->first == segment->end)
    hd_text_printf(&w->text, "      w%u [label=\"%s\", shape=plain, style=\"\"];\n", id,
                   segment->waits.count ? "only waits" : "only records");
  for (uint32_t s = segment->first; s < segment->end; s++) write_step(w, s);
  hd_text_printf(&w->text, "    }\n");
  hd_arena_clear(w->brief);
}

static void write_device(writer *w, uint32_t device) {
  const hd_plan *plan = w->plan;
  hd_text_printf(&w->text,
                 "  subgraph cluster_device_%u {\n"
                 "    label=\"device %u (%s): %s, %s\"; fontsize=13; fillcolor=\"#f1f3f6\";\n"
                 "    node [fillcolor=\"%s\"];\n",
                 device, device, escape(w, plan->machine.devices[device].name),
                 hd_say_count(w->summary->devices[device].nodes.count, "node", w->brief),
                 hd_say_bytes((double)plan->pool_bytes[device], w->brief),
                 FILLS[device % HD_COUNT(FILLS)]);
  uint32_t count = 0;
  for (uint32_t id = 0; id < plan->segments.count; id++)
    if (plan->segments.items[id].device == device) {
      write_segment(w, id);
      count++;
    }
  if (!count)
    hd_text_printf(&w->text, "    idle%u [label=idle, shape=plain, style=\"\"];\n", device);
  hd_text_printf(&w->text, "  }\n");
}

// ---- Edges

// Graphviz draws an edge between vertices, and then clips it at the cluster's border.
static const char *vertex_of(writer *w, anchor at, bool is_tail) {
  const hd_segment *segment = &w->plan->segments.items[at.segment];
  if (at.step == HD_NONE && segment->first == segment->end)
    return hd_format(w->brief, "w%u", at.segment);
  return hd_format(w->brief, "s%u",
                   at.step != HD_NONE ? at.step
                   : is_tail          ? segment->end - 1
                                      : segment->first);
}

static void write_edge(writer *w, anchor from, anchor to, const char *look) {
  hd_text_printf(&w->text, "  %s -> %s [%s", vertex_of(w, from, true), vertex_of(w, to, false),
                 look);
  if (from.step == HD_NONE) hd_text_printf(&w->text, ", ltail=cluster_segment_%u", from.segment);
  if (to.step == HD_NONE) hd_text_printf(&w->text, ", lhead=cluster_segment_%u", to.segment);
  hd_text_printf(&w->text, "];\n");
}

static void write_waits(writer *w, const hd_waits *waits, anchor at) {
  for (const hd_wait *wait = waits->items; wait < waits->items + waits->count; wait++)
    write_edge(w, w->records[wait->event], at,
               hd_format(w->brief, "class=wait, color=" WAIT_COLOR ", tooltip=\"e%u%s", wait->event,
                         wait->is_carried ? " of the round before\", style=dotted, constraint=false"
                                          : "\", style=dashed"));
}

static void write_edges(writer *w, uint32_t id, uint32_t previous) {
  const hd_segment *segment = &w->plan->segments.items[id];
  if (previous != HD_NONE)
    write_edge(w, (anchor){previous, HD_NONE}, (anchor){id, HD_NONE},
               "class=next, color=\"#aab2bf\", penwidth=2, weight=8, minlen=2");
  write_waits(w, &segment->waits, (anchor){id, HD_NONE});
  for (uint32_t s = segment->first; s < segment->end; s++) {
    const hd_step *step = &w->plan->steps.items[s];
    for (uint32_t i = 0; i < step->preds.count; i++)
      hd_text_printf(&w->text, "  s%u -> s%u;\n", step->preds.items[i], s);
    write_waits(w, &step->waits, (anchor){id, s});
  }
  hd_arena_clear(w->brief);
}

static void write_head(writer *w) {
  hd_text_printf(
      &w->text,
      "digraph plan {\n"
      "  graph [compound=true, newrank=true, fontname=Helvetica, labeljust=l, nodesep=0.3,\n"
      "         ranksep=0.4, pad=0.2, style=\"rounded,filled\", pencolor=\"#c3cad5\"];\n"
      "  node [shape=box, style=\"rounded,filled\", color=\"#4b5563\", fontname=Helvetica,\n"
      "        fontsize=10];\n"
      "  edge [color=\"#4b5563\", arrowsize=0.7];\n");
}

// After the clusters, which would inherit it.
static void write_title(writer *w) {
  hd_text_printf(&w->text, "  labelloc=t; fontsize=12;\n  label=\"%s: %s\\l",
                 escape(w, hd_plan_title(w->plan)), hd_plan_headline(w->plan, w->brief));
  hd_text description = hd_text_new(w->brief);
  hd_write_paragraphs(&description, w->plan->program->description);
  for (const char *line = description.chars, *end; (end = strchr(line, '\n')); line = end + 1)
    hd_text_printf(&w->text, "%s\\l", escape(w, hd_strndup(w->brief, line, (size_t)(end - line))));
  hd_text_printf(
      &w->text,
      "Orange: a copy between places. Dashed: a wait for another device; dotted: for its "
      "round before.\\lGrey: a device's next segment. Bold: the critical path.\\l\";\n");
}

const char *hd_render_dot(const hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  writer w = {.summary = summary,
              .plan = plan,
              .records = HD_NEW_ARRAY(arena, anchor, plan->event_segments.count),
              .blocks = HD_NEW_ARRAY(arena, uint32_t, plan->segments.count),
              .is_critical = HD_NEW_ARRAY(arena, bool, plan->steps.count),
              .brief = hd_arena_child(arena),
              .text = hd_text_new(arena)};
  index_block(&w, 0);
  for (uint32_t i = 0; i < summary->critical_path.steps.count; i++)
    w.is_critical[summary->critical_path.steps.items[i]] = true;
  write_head(&w);
  for (uint32_t d = 0; d < plan->machine.device_count; d++) write_device(&w, d);
  uint32_t *previous = hd_new_ids(arena, plan->machine.device_count);
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    write_edges(&w, id, previous[plan->segments.items[id].device]);
    previous[plan->segments.items[id].device] = id;
  }
  write_title(&w);
  hd_text_printf(&w.text, "}\n");
  return w.text.chars;
}
