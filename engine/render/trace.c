// Chrome's trace event format. A device is a process. Slices of one thread must nest, so slices
// that overlap go on separate tracks, which are threads; copies between places have tracks of their
// own.
#include <inttypes.h>

#include "engine/base/heap.h"
#include "engine/render/quote.h"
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
  uint32_t thread_count, arrow_count;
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

static const char *microseconds(uint64_t ns, hd_arena *arena) {
  return hd_format(arena, "%" PRIu64 ".%03u", ns / 1000, (unsigned)(ns % 1000));
}

static void write_head(writer *w, uint64_t left_out) {
  const hd_program *program = w->plan->program;
  const hd_machine *machine = &w->plan->machine;
  hd_text_printf(
      &w->text,
      "{\"displayTimeUnit\": \"ns\",\n\"otherData\": {\"heddle_trace\": 1, \"graph\": %s, "
      "\"backend\": \"%s\", \"devices\": %u, \"buffers\": {",
      hd_quote(program->name, w->brief), machine->backend.name, machine->device_count);
  for (uint32_t b = 0; b < program->listed_buffer_count; b++)
    hd_text_printf(&w->text, "%s\"%s\": \"%s\"", b ? ", " : "", program->buffers.items[b].name,
                   hd_buffer_signature(&program->buffers.items[b], w->brief));
  hd_text_printf(&w->text, "}, \"left_out\": %" PRIu64 "},\n\"traceEvents\": [", left_out);
  for (uint32_t d = 0; d < machine->device_count; d++)
    hd_text_printf(
        &w->text,
        "%s\n{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": %u, \"args\": {\"name\": %s}}",
        d ? "," : "", d,
        hd_quote(hd_format(w->brief, "device %u (%s)", d, machine->devices[d].name), w->brief));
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
    hd_text_printf(&w->text,
                   ",\n{\"ph\": \"M\", \"name\": \"thread_name\", \"pid\": %u, \"tid\": %u, "
                   "\"args\": {\"name\": \"%s\"}}",
                   slice->device, thread, moves ? "copies" : "nodes");
  return thread;
}

static const char *place(uint32_t id, hd_arena *arena) {
  const char *label = hd_place_label(id, arena);
  return id < HD_HOST ? label : hd_quote(label, arena);
}

static void write_slice(writer *w, const hd_slice *slice, uint32_t thread) {
  hd_text_printf(
      &w->text,
      ",\n{\"ph\": \"X\", \"name\": %s, \"cat\": \"%s\", \"pid\": %u, \"tid\": %u, "
      "\"ts\": %s, \"dur\": %s, \"args\": {\"device\": %u, \"replay\": %" PRIu64 ", \"nodes\": [",
      hd_quote(slice->name, w->brief),
      slice->nodes.count       ? "node"
      : slice->from != HD_NONE ? "transfer"
                               : "other",
      slice->device, thread, microseconds(slice->start_ns, w->brief),
      microseconds(slice->end_ns - slice->start_ns, w->brief), slice->device, slice->replay);
  for (uint32_t i = 0; i < slice->nodes.count; i++)
    hd_text_printf(&w->text, "%s%s", i ? ", " : "", hd_quote(slice->nodes.items[i], w->brief));
  hd_text_printf(&w->text, "], \"steps\": [");
  for (uint32_t i = 0; i < slice->steps.count; i++)
    hd_text_printf(&w->text, "%s%u", i ? ", " : "", slice->steps.items[i]);
  hd_text_printf(&w->text, "]");
  if (slice->from != HD_NONE)
    hd_text_printf(&w->text, ", \"from\": %s, \"to\": %s, \"bytes\": %" PRIu64,
                   place(slice->from, w->brief), place(slice->to, w->brief), slice->bytes);
  if (slice->sharer_count)
    hd_text_printf(&w->text, ", \"shares_launch_with\": %u", slice->sharer_count);
  if (slice->is_estimated) hd_text_printf(&w->text, ", \"estimated\": true");
  if (slice->left_out) hd_text_printf(&w->text, ", \"left_out\": %" PRIu64, slice->left_out);
  hd_text_printf(&w->text, "}}");
}

// Once for each device in a replay, where its first loop is cut.
static void write_cut(writer *w, const hd_slice *slice) {
  if (!slice->left_out || w->cut_replays[slice->device] == slice->replay) return;
  w->cut_replays[slice->device] = slice->replay;
  hd_text_printf(&w->text,
                 ",\n{\"ph\": \"i\", \"s\": \"p\", \"name\": \"later rounds are left out\", "
                 "\"cat\": \"cut\", \"pid\": %u, \"ts\": %s}",
                 slice->device, microseconds(slice->end_ns, w->brief));
}

// Each end binds to the slice that is open on its thread at its time.
static void write_arrow(writer *w, uint32_t from, uint32_t to) {
  const uint32_t ends[] = {from, to};
  for (int i = 0; i < 2; i++)
    hd_text_printf(&w->text,
                   ",\n{\"ph\": %s, \"name\": \"order\", \"cat\": \"order\", \"id\": %u, "
                   "\"pid\": %u, \"tid\": %u, \"ts\": %s}",
                   i ? "\"f\", \"bp\": \"e\"" : "\"s\"", w->arrow_count + 1,
                   w->slices[ends[i]].device, w->threads[ends[i]],
                   microseconds(w->slices[ends[i]].start_ns, w->brief));
  w->arrow_count++;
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
