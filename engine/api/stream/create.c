// A stream's life: its execs, and the pinned memory that items pass through.
#include <math.h>
#include <time.h>

#include "engine/api/exec/exec.h"
#include "engine/api/fingerprint.h"
#include "engine/api/open_file.h"
#include "engine/api/options.h"
#include "engine/api/stream/stream.h"

// A backlog that is chosen here holds at least FREE_BYTES of results, since the times of small ones
// vary the most, and at most MOST_BYTES.
enum { FREE_BYTES = 2 << 20, MOST_BYTES = 512 << 20, LONGEST_BACKLOG = 256 };
enum { MOST_BACKLOG = 1 << 16 };

typedef struct {
  const heddle_graph *graph;
  const heddle_machine *machine;
  heddle_options options;
  const hd_profile *profile;  // Or NULL.
  heddle_stream_options stream_options;
  heddle_stream *made;
  hd_arena *arena;
  hd_error *err;
} maker;

// Results that have not been collected are lost anyway.
static void destroy_exec(void *exec) {
  ((heddle_exec *)exec)->is_given_up = true;
  heddle_exec_destroy(exec);
}

static void destroy_memory(void *memory) { heddle_memory_destroy(memory); }

static bool carries(const heddle_stream *s, uint32_t buffer, heddle_role role) {
  return s->plans.is_carried[buffer] && s->program->buffers.items[buffer].role == role;
}

static uint64_t stride_of(const hd_buffer *buffer) {
  return (buffer->bytes / HEDDLE_ALIGNMENT + (buffer->bytes % HEDDLE_ALIGNMENT || !buffer->bytes)) *
         HEDDLE_ALIGNMENT;
}

// Room for what a copy finishes while the slowest works through its slots, and as much again.
static uint32_t choose_backlog(const heddle_stream *s, const hd_load *load) {
  if (s->dispatcher.count == 1) return 1;
  double slowest = load->speed, bytes = HEDDLE_ALIGNMENT;
  for (uint32_t h = 0; h < s->dispatcher.count; h++)
    slowest = fmin(slowest, s->dispatcher.loads[h].speed);
  for (uint32_t b = 0; b < s->program->listed_buffer_count; b++)
    if (carries(s, b, HEDDLE_OUTPUT)) bytes += (double)stride_of(&s->program->buffers.items[b]);
  double wanted = fmax(2 * load->depth * load->speed / slowest, FREE_BYTES / bytes);
  return (uint32_t)fmax(fmin(fmin(wanted, MOST_BYTES / bytes), LONGEST_BACKLOG), load->depth);
}

// The device that a buffer's first copy goes to or comes from.
static uint32_t nearest_device(const hd_layout *layout, uint32_t buffer) {
  const hd_host_copies *copies = hd_port_copies(&layout->ports.items[layout->port_ids[buffer]]);
  return copies->count && copies->items[0].use->place < HD_HOST ? copies->items[0].use->place : 0;
}

// Gives `count` tables, by buffer, of memory for the carried buffers of a role.
static hd_status alloc_frames(const maker *m, uint32_t copy, heddle_role role, uint32_t count,
                              void ****out) {
  heddle_stream *s = m->made;
  const hd_plan *plan = s->plans.plans[copy]->compilation.plan;
  const heddle_machine machine = {.machine = plan->machine};
  hd_layout layout = hd_lay_out(s->plans.plans[copy]->compilation.executable, 1, m->arena);
  void ***frames = *out = HD_NEW_ARRAY(m->arena, void **, count);
  for (uint32_t i = 0; i < count; i++)
    frames[i] = HD_NEW_ARRAY(m->arena, void *, s->program->listed_buffer_count);
  for (uint32_t b = 0; b < s->program->listed_buffer_count; b++) {
    if (!carries(s, b, role)) continue;
    heddle_error *made;
    heddle_memory *memory;
    size_t stride = stride_of(&s->program->buffers.items[b]), bytes;
    if (__builtin_mul_overflow(stride, count, &bytes)) hd_arena_exhausted(m->arena);
    HD_TRY(hd_adopt_error(heddle_memory_create(&machine, nearest_device(&layout, b),
                                               HEDDLE_MEMORY_PINNED, bytes, &memory, &made),
                          &made, m->err));
    hd_arena_defer(m->arena, destroy_memory, memory);
    s->pinned_bytes += bytes;
    for (uint32_t i = 0; i < count; i++)
      frames[i][b] = (char *)heddle_memory_data(memory) + i * stride;
  }
  return HEDDLE_OK;
}

// One more result than can be outstanding is for the caller to hold.
static hd_status alloc_memory(const maker *m, uint32_t id) {
  heddle_stream *s = m->made;
  hd_graph_copy *copy = &s->copies[id];
  hd_load *load = &s->dispatcher.loads[id];
  void ***outputs;
  load->backlog = m->stream_options.backlog ? m->stream_options.backlog : choose_backlog(s, load);
  copy->capacity = copy->free_count = load->depth + load->backlog + 1;
  s->order_capacity += copy->capacity;
  HD_TRY(alloc_frames(m, id, HEDDLE_INPUT, load->depth, &copy->inputs));
  HD_TRY(alloc_frames(m, id, HEDDLE_OUTPUT, copy->capacity, &outputs));
  copy->results = HD_NEW_ARRAY(m->arena, hd_result *, copy->capacity);
  copy->free_results = HD_NEW_ARRAY(m->arena, hd_result *, copy->capacity);
  for (uint32_t i = 0; i < copy->capacity; i++) {
    copy->free_results[i] = HD_NEW(m->arena, hd_result);
    copy->free_results[i]->data = outputs[i];
  }
  return HEDDLE_OK;
}

// Outputs are bound here too, so that the first item need not make their streams.
static hd_status bind_slot(const maker *m, const hd_graph_copy *copy, uint32_t slot) {
  const hd_program *program = m->made->program;
  for (uint32_t b = 0; b < program->listed_buffer_count; b++) {
    heddle_error *made;
    void *memory =
        copy->inputs[slot][b] ? copy->inputs[slot][b] : copy->free_results[slot]->data[b];
    if (memory)
      HD_TRY(hd_adopt_error(
          heddle_bind(copy->exec, slot, b, memory, program->buffers.items[b].bytes, &made), &made,
          m->err));
  }
  return HEDDLE_OK;
}

// The exec comes after its memory, and so ends before it.
static hd_status open_copy(const maker *m, uint32_t id) {
  heddle_error *made;
  hd_graph_copy *copy = &m->made->copies[id];
  HD_TRY(alloc_memory(m, id));
  HD_TRY(hd_adopt_error(heddle_exec_create(m->made->plans.plans[id], &copy->exec, &made), &made,
                        m->err));
  hd_arena_defer(m->arena, destroy_exec, copy->exec);
  const char *notice = heddle_exec_notice(copy->exec);
  const char *told = id ? heddle_exec_notice(m->made->copies[0].exec) : NULL;
  if (notice && !(told && hd_equal(notice, told))) hd_notify(&m->options, notice);
  for (uint32_t slot = 0; slot < m->made->plans.depth; slot++) HD_TRY(bind_slot(m, copy, slot));
  return HEDDLE_OK;
}

static void close_lock(void *object) {
  heddle_stream *s = object;
  pthread_cond_destroy(&s->changed);
  pthread_mutex_destroy(&s->lock);
  hd_error_clear(&s->failure);
}

static void open_lock(heddle_stream *s, hd_arena *arena) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&s->changed, &attributes);
  pthread_condattr_destroy(&attributes);
  pthread_mutex_init(&s->lock, NULL);
  hd_arena_defer(arena, close_lock, s);
}

static hd_status create(maker *m, hd_arena *arena, hd_error *err) {
  heddle_stream *s = m->made = HD_NEW(arena, heddle_stream);
  s->fork_count = hd_fork_count();
  m->arena = arena;
  m->err = err;
  open_lock(s, arena);
  HD_TRY(hd_plan_stream(m->graph, m->machine, &m->options, m->profile, &m->stream_options, arena,
                        &s->plans, err));
  s->program = s->plans.plans[0]->compilation.program;
  s->device_count = m->machine->machine.device_count;
  s->spin_ns = hd_backend_for(&m->machine->machine)->spin_ns;
  HD_TRY(hd_fingerprint(s->plans.plans[0], arena, &s->fingerprint, err));
  s->limit = UINT64_MAX;
  s->reserved = HD_NONE;
  s->dispatcher.count = s->plans.count;
  for (uint32_t id = 0; id < s->plans.count; id++)
    s->dispatcher.loads[id] =
        (hd_load){.speed = s->plans.plans[id]->compilation.plan->machine.devices[0].speed,
                  .depth = s->plans.depth};
  for (uint32_t id = 0; id < s->plans.count; id++) HD_TRY(open_copy(m, id));
  s->order = HD_NEW_ARRAY(arena, uint8_t, s->order_capacity);
  return HEDDLE_OK;
}

// Returns what is wrong with the stream's options, or NULL.
static const char *read_stream_options(const heddle_stream_options *given,
                                       heddle_stream_options *stream_options) {
  if (given && !hd_sized_read(given, stream_options, sizeof *stream_options))
    return "the stream's options' `size` is wrong";
  if (stream_options->depth > HEDDLE_MAX_SLOTS) return "the depth is more than HEDDLE_MAX_SLOTS";
  if ((unsigned)stream_options->mode > HEDDLE_STREAM_SPREAD) return "there is no such mode";
  if (stream_options->carried_count && !stream_options->carried)
    return "the carried buffers are NULL";
  return stream_options->backlog > MOST_BACKLOG ? "the backlog is more than 65536" : NULL;
}

heddle_status heddle_stream_create(const heddle_graph *graph, const heddle_machine *machine,
                                   const heddle_options *options,
                                   const heddle_stream_options *stream_options, heddle_stream **out,
                                   heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(graph && machine && out, err);
  HD_REQUIRE(!machine->machine.cluster, err, "a machine of several ranks cannot be used so");
  maker m = {.graph = graph, .machine = machine};
  const char *fault = hd_read_options(options, &m.options);
  if (!fault) fault = read_stream_options(stream_options, &m.stream_options);
  HD_REQUIRE(!fault, err, fault);
  HD_BEGIN(call, err);
  HD_TRY(hd_open_profile(&call, m.options.profile, &m.profile));
  call.source = graph->graph->source;
  HD_CALL_TRY(&call, create(&m, call.arena, &call.cause));
  return HD_GIVE_HANDLE(&call, m.made, out);
}

const heddle_plan *heddle_stream_plan(const heddle_stream *stream) {
  return stream ? stream->plans.plans[0] : NULL;
}

void heddle_stream_destroy(heddle_stream *stream) {
  if (stream && stream->fork_count == hd_fork_count()) hd_arena_destroy(stream->arena);
}
