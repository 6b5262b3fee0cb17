// Chrome's trace event format. A device is a process. Slices of one thread must nest, so slices
// that overlap go on separate tracks, which are threads; copies between places have tracks of their
// own. A trace may have millions of events, so Jansson holds and dumps one at a time.
#include <string.h>

#include "engine/base/heap.h"
#include "engine/render/json_values.h"
#include "engine/render/render.h"
#include "engine/render/words.h"

enum { MOST_ARROWS_INTO_A_SLICE = 8, FIRST_THREAD = 100 };

// The tracks of one device for one kind of slice.
typedef struct {
  hd_heap busy;  // Threads, the one whose slice ends first on top.
  hd_heap idle;  // Threads, the lowest on top.
} track_group;

typedef struct {
  const hd_plan *plan;
  hd_slice *slices;                       // Sorted by their starts, with the first at time 0.
  uint32_t *threads;                      // By slice.
  uint32_t *latest;                       // By step: the last slice so far that ran it.
  track_group groups[HD_MAX_DEVICES][2];  // For nodes, and for copies.
  uint64_t cut_replays[HD_MAX_DEVICES];   // The last in which a cut was marked.
  uint32_t thread_count, arrow_count, event_count;
  hd_arena *brief;
  hd_text text;
} writer;

static int compare_starts(const void *left, const void *right) {
  const hd_slice *a = left, *b = right;
  if (a->start_ns != b->start_ns) return HD_ORDER(a->start_ns, b->start_ns);
  return a->end_ns != b->end_ns ? HD_ORDER(a->end_ns, b->end_ns) : HD_ORDER(a->device, b->device);
}

static hd_slice *in_order(const hd_slices *given, hd_arena *arena) {
  hd_slice *slices = HD_COPY_ARRAY(arena, hd_slice, given->items, given->count);
  hd_sort(slices, given->count, sizeof *slices, compare_starts);
  for (uint32_t i = given->count; i-- > 0;) {
    slices[i].end_ns = HD_MAX(slices[i].end_ns, slices[i].start_ns) - slices[0].start_ns;
    slices[i].start_ns -= slices[0].start_ns;
  }
  return slices;
}

// Without the newline that ends JSON's text.
static void append_json(writer *w, const char *before, hd_json value, size_t flags) {
  const char *text = hd_json_text(value, flags);
  hd_text_append(&w->text, before, strlen(before));
  hd_text_append(&w->text, text, strlen(text) - 1);
}

static double microseconds(uint64_t ns) { return (double)ns / 1000; }

static void write_event(writer *w, hd_json event) {
  append_json(w, w->event_count++ ? ",\n" : "\n", event, 0);
}

static void write_head(writer *w, uint64_t left_out) {
  const hd_program *program = w->plan->program;
  const hd_machine *machine = &w->plan->machine;
  hd_json head =
      hd_json_pack(w->brief, "{ss s{si}}", "displayTimeUnit", "ns", "otherData", "heddle_trace", 1);
  hd_json about = hd_json_get(head, "otherData");
  hd_json_string(about, "graph", program->name);
  hd_json_string(about, "backend", machine->backend.name);
  hd_json_integer(about, "devices", machine->device_count);
  hd_json buffers = hd_json_object(about, "buffers");
  for (uint32_t b = 0; b < program->listed_buffer_count; b++)
    hd_json_string(buffers, program->buffers.items[b].name,
                   hd_buffer_signature(&program->buffers.items[b], w->brief));
  hd_json_integer(about, "left_out", left_out);
  append_json(w, "{", head, JSON_EMBED);
  hd_text_printf(&w->text, ",\n\"traceEvents\": [");
  for (uint32_t d = 0; d < machine->device_count; d++)
    write_event(
        w, hd_json_pack(w->brief, "{ss ss si s{ss}}", "ph", "M", "name", "process_name", "pid", d,
                        "args", "name",
                        hd_format(w->brief, "device %u (%s)", d, machine->devices[d].name)));
}

// The first track that is free, or a new one.
static uint32_t take_track(writer *w, const hd_slice *slice) {
  bool moves = slice->from != HD_NONE;
  track_group *group = &w->groups[slice->device][moves];
  hd_arena *arena = w->text.arena;
  while (group->busy.count && group->busy.items[0].key < (double)slice->start_ns) {
    uint32_t freed = hd_heap_pop(&group->busy);
    hd_heap_push(&group->idle, freed, freed, arena);
  }
  bool is_new = !group->idle.count;
  uint32_t thread = is_new ? FIRST_THREAD + w->thread_count++ : hd_heap_pop(&group->idle);
  // An empty slice holds its track for an instant, or it would nest inside the next.
  hd_heap_push(&group->busy, (double)slice->end_ns - (slice->end_ns > slice->start_ns), thread,
               arena);
  if (is_new)
    write_event(
        w, hd_json_pack(w->brief, "{ss ss si si s{ss}}", "ph", "M", "name", "thread_name", "pid",
                        slice->device, "tid", thread, "args", "name", moves ? "copies" : "nodes"));
  return thread;
}

static void add_args(hd_json args, const hd_slice *slice) {
  hd_json_integer(args, "device", slice->device);
  hd_json_integer(args, "replay", slice->replay);
  hd_json nodes = hd_json_list(args, "nodes");
  for (uint32_t i = 0; i < slice->nodes.count; i++)
    hd_json_string(nodes, NULL, slice->nodes.items[i]);
  hd_json_ids(args, "steps", &slice->steps);
  if (slice->from != HD_NONE) {
    hd_json_place(args, "from", slice->from);
    hd_json_place(args, "to", slice->to);
    hd_json_integer(args, "bytes", slice->bytes);
  }
  if (slice->sharer_count) hd_json_integer(args, "shares_launch_with", slice->sharer_count);
  if (slice->is_estimated) hd_json_bool(args, "estimated", true);
  if (slice->left_out) hd_json_integer(args, "left_out", slice->left_out);
}

static void write_slice(writer *w, const hd_slice *slice, uint32_t thread) {
  const char *category = slice->nodes.count       ? "node"
                         : slice->from != HD_NONE ? "transfer"
                                                  : "other";
  hd_json event = hd_json_pack(w->brief, "{ss ss si si sf sf}", "ph", "X", "cat", category, "pid",
                               slice->device, "tid", thread, "ts", microseconds(slice->start_ns),
                               "dur", microseconds(slice->end_ns - slice->start_ns));
  hd_json_string(event, "name", slice->name);
  add_args(hd_json_object(event, "args"), slice);
  write_event(w, event);
}

// Once for each device in a replay, where its first loop is cut.
static void write_cut(writer *w, const hd_slice *slice) {
  if (!slice->left_out || w->cut_replays[slice->device] == slice->replay) return;
  w->cut_replays[slice->device] = slice->replay;
  write_event(w, hd_json_pack(w->brief, "{ss ss ss ss si sf}", "ph", "i", "s", "p", "name",
                              "later rounds are left out", "cat", "cut", "pid", slice->device, "ts",
                              microseconds(slice->end_ns)));
}

// Each end binds to the slice that is open on its thread at its time.
static void write_arrow(writer *w, uint32_t from, uint32_t to) {
  const uint32_t ends[] = {from, to};
  w->arrow_count++;
  for (int i = 0; i < 2; i++)
    write_event(w,
                hd_json_pack(w->brief, "{ss ss* ss ss si si si sf}", "ph", i ? "f" : "s", "bp",
                             i ? "e" : NULL, "name", "order", "cat", "order", "id", w->arrow_count,
                             "pid", w->slices[ends[i]].device, "tid", w->threads[ends[i]], "ts",
                             microseconds(w->slices[ends[i]].start_ns)));
}

// Only where data or an event crosses: within a device the order is plain to see.
static bool deserves_arrow(const hd_slice *from, const hd_slice *to) {
  return from->replay == to->replay && from->end_ns > from->start_ns && to->end_ns > to->start_ns &&
         (from->device != to->device || from->from != HD_NONE || to->from != HD_NONE);
}

static void write_arrows_into(writer *w, uint32_t id) {
  const hd_slice *slice = &w->slices[id];
  uint32_t drawn[MOST_ARROWS_INTO_A_SLICE], count = 0;
  for (uint32_t i = 0; i < slice->steps.count; i++) {
    const hd_ids *sources = &w->plan->sources[slice->steps.items[i]];
    for (uint32_t j = 0; j < sources->count && count < HD_COUNT(drawn); j++) {
      uint32_t source = w->latest[sources->items[j]], k = 0;
      while (k < count && drawn[k] != source) k++;
      if (k < count || source == HD_NONE || !deserves_arrow(&w->slices[source], slice)) continue;
      drawn[count++] = source;
      write_arrow(w, source, id);
    }
  }
  for (uint32_t i = 0; i < slice->steps.count; i++) w->latest[slice->steps.items[i]] = id;
}

const char *hd_render_trace(const hd_plan *plan, const hd_slices *slices, hd_arena *arena) {
  writer w = {.plan = plan,
              .slices = in_order(slices, arena),
              .threads = hd_new_ids(arena, slices->count),
              .latest = hd_new_ids(arena, plan->steps.count),
              .brief = hd_arena_child(arena),
              .text = hd_text_new(arena)};
  write_head(&w, hd_slices_left_out(slices));
  for (uint32_t i = 0; i < slices->count; i++) {
    w.threads[i] = take_track(&w, &w.slices[i]);
    write_slice(&w, &w.slices[i], w.threads[i]);
    write_arrows_into(&w, i);
    write_cut(&w, &w.slices[i]);
    hd_arena_clear(w.brief);
  }
  hd_text_printf(&w.text, "\n]}\n");
  return w.text.chars;
}
