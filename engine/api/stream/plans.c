// Chooses between a copy of the graph on each device and one plan over all of them.
#include <math.h>
#include <string.h>

#include "engine/api/expansion.h"
#include "engine/api/stream/stream.h"

// One each for upload, work and download, and one that the caller is filling.
enum { USUAL_DEPTH = 4 };

typedef struct {
  const heddle_graph *graph;
  const heddle_machine *machine;
  const heddle_stream_options *stream_options;
  heddle_options options;
  const hd_profile *profile;
  hd_arena *arena;
  hd_error *err;
} planner;

static uint32_t flags_of(const heddle_options *options, const char *name) {
  uint32_t flags = 0;
  for (size_t i = 0; i < options->buffer_option_count; i++) {
    const heddle_buffer_option *option = &options->buffer_options[i];
    if (hd_equal(option->name, name)) flags |= option->flags;
  }
  return flags;
}

static hd_status carry(const planner *p, const char *name, bool *is_carried) {
  uint32_t id;
  if (!name) return HD_INVALID(p->err, HD_NOWHERE, "a carried buffer lacks its name");
  const hd_graph *graph = p->graph->graph;
  HD_TRY(HD_FIND_NAMED(graph->buffers.items, graph->buffers.count, "buffer", name, &id, p->err));
  const hd_buffer_decl *buffer = &graph->buffers.items[id];
  if (buffer->role != HEDDLE_INPUT && buffer->role != HEDDLE_OUTPUT)
    return HD_INVALID(p->err, buffer->pos, "items carry inputs and outputs, and '%s' is neither",
                      name);
  if (flags_of(&p->options, name) & HEDDLE_BUFFER_SHARED)
    return HD_INVALID(p->err, buffer->pos, "'%s' cannot be both shared and carried", name);
  is_carried[id] = true;
  return HEDDLE_OK;
}

// Inputs that are not carried become shared.
static hd_status sort_buffers(planner *p, bool *is_carried) {
  const hd_graph *graph = p->graph->graph;
  HD_VEC(heddle_buffer_option) all = {0};
  if (p->options.parted_buffer_count)
    return HD_INVALID(p->err, HD_NOWHERE, "a stream cannot use '%s' in parts",
                      p->options.parted_buffers[0].name);
  for (size_t i = 0; i < p->options.buffer_option_count; i++)
    HD_PUSH(p->arena, all, p->options.buffer_options[i]);
  for (size_t i = 0; p->stream_options->carried && i < p->stream_options->carried_count; i++)
    HD_TRY(carry(p, p->stream_options->carried[i], is_carried));
  for (uint32_t b = 0; b < graph->buffers.count; b++) {
    const hd_buffer_decl *buffer = &graph->buffers.items[b];
    uint32_t flags = flags_of(&p->options, buffer->name);
    bool is_input = buffer->role == HEDDLE_INPUT;
    if (flags & HEDDLE_BUFFER_IN_PLACE)
      return HD_INVALID(p->err, buffer->pos, "a stream cannot use '%s' in place", buffer->name);
    if (!p->stream_options->carried)
      is_carried[b] =
          buffer->role == HEDDLE_OUTPUT || (is_input && !buffer->init && !buffer->file && !flags);
    if (is_input && !is_carried[b])
      HD_PUSH(p->arena, all, (heddle_buffer_option){buffer->name, HEDDLE_BUFFER_SHARED});
  }
  p->options.buffer_options = all.items;
  p->options.buffer_option_count = all.count;
  return HEDDLE_OK;
}

static void destroy_plan(void *plan) { heddle_plan_destroy(plan); }

static hd_status compile(planner *p, const hd_machine *machine, heddle_plan **out) {
  heddle_error *made;
  HD_TRY(hd_adopt_error(hd_compile(p->graph, machine, &p->options, p->profile, out, &made), &made,
                        p->err));
  hd_arena_defer(p->arena, destroy_plan, *out);
  p->options.notice = NULL;  // The other plans would say the same.
  return HEDDLE_OK;
}

// Adds a plan for `machine` to *plans, whose depth it may lower.
static hd_status add_plan(planner *p, const hd_machine *machine, uint32_t device,
                          hd_stream_plans *plans) {
  heddle_plan *plan;
  uint32_t depth = plans->depth;
  const hd_machine *whole = &p->machine->machine;
  uint32_t copies_on_a_gpu = whole->is_split ? whole->device_count / machine->device_count : 1;
  HD_TRY(compile(p, machine, &plan));
  for (hd_status status;
       (status = hd_check_slots_fit(plan->compilation.executable, depth, copies_on_a_gpu, p->arena,
                                    p->err)) != HEDDLE_OK;
       depth--)
    if (p->stream_options->depth || depth == 1) return status;
  plans->depth = depth;
  plans->devices[plans->count] = device;
  plans->plans[plans->count++] = plan;
  return HEDDLE_OK;
}

static const char *find_hidden_state(const heddle_plan *plan) {
  for (uint32_t m = 0; m < plan->compilation.program->modules.count; m++)
    if (plan->compilation.info.modules[m].mutable_global)
      return plan->compilation.info.modules[m].mutable_global;
  const hd_program *program = plan->compilation.program;
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (program->buffers.items[b].may_change && program->buffers.items[b].is_shared)
      return program->buffers.items[b].name;
  return NULL;
}

static hd_status check_stateless(const planner *p) {
  const hd_graph *graph = p->graph->graph;
  for (uint32_t b = 0; b < graph->buffers.count; b++)
    if (graph->buffers.items[b].role == HEDDLE_STATE)
      return HD_INVALID(p->err, graph->buffers.items[b].pos,
                        "'%s' is state, which each item takes from the one before it",
                        graph->buffers.items[b].name);
  return HEDDLE_OK;
}

static hd_status check_no_cuda_graphs(const planner *p) {
  const hd_graph *graph = p->graph->graph;
  for (uint32_t k = 0; k < graph->kernels.count; k++)
    if (graph->kernels.items[k].gpu.graph && p->machine->machine.device_count > 1)
      return HD_INVALID(p->err, graph->kernels.items[k].pos,
                        "kernel '%s' is a CUDA graph, whose memory all copies would share",
                        graph->kernels.items[k].name);
  return HEDDLE_OK;
}

// A graph that does not expand for all devices has no other shapes to be held against.
static hd_status check_shapes(const planner *p, const hd_program *alone) {
  const hd_program *all;
  uint32_t count = p->machine->machine.device_count;
  if (count == 1 || hd_expand_for(p->graph->graph, &p->options, count, p->arena, &all, p->err))
    return HEDDLE_OK;
  for (uint32_t b = 0; b < all->listed_buffer_count; b++) {
    const hd_buffer *buffer = &all->buffers.items[b];
    if (buffer->role != HEDDLE_TEMP &&
        !hd_shape_equal(&buffer->shape, &alone->buffers.items[b].shape))
      return HD_INVALID(p->err, buffer->pos, "the shape of '%s' depends on the number of devices",
                        buffer->name);
  }
  return HEDDLE_OK;
}

// Leaves out the devices that cannot hold the graph. HEDDLE_INVALID says why none has a copy.
static hd_status replicate(planner *p, hd_stream_plans *plans) {
  const hd_machine *whole = &p->machine->machine;
  plans->mode = HEDDLE_STREAM_REPLICATE;
  HD_TRY(check_stateless(p));
  HD_TRY(check_no_cuda_graphs(p));
  for (uint32_t d = 0; d < whole->device_count; d++) {
    hd_machine one = hd_machine_slice(whole, d, 1, p->arena);
    hd_status status = add_plan(p, &one, d, plans);
    if (status != HEDDLE_INVALID) HD_TRY(status);
    const char *global = plans->count ? find_hidden_state(plans->plans[0]) : NULL;
    if (global)
      return HD_INVALID(p->err, HD_NOWHERE,
                        "the variable '%s' is state, which each item takes from the one before it",
                        global);
  }
  return plans->count ? check_shapes(p, plans->plans[0]->compilation.program) : HEDDLE_INVALID;
}

static hd_status spread(planner *p, hd_stream_plans *plans) {
  plans->mode = HEDDLE_STREAM_SPREAD;
  return add_plan(p, &p->machine->machine, HEDDLE_ALL_DEVICES, plans);
}

// The slowest of the work and the copies that each device makes in either direction.
static double period_ns(const planner *p, const heddle_plan *plan, const bool *is_carried) {
  const hd_plan *placed = plan->compilation.plan;
  hd_layout layout = hd_lay_out(plan->compilation.executable, 1, p->arena);
  double copying_ns[2][HD_MAX_GPUS] = {{0}}, slowest_ns = fmax(placed->makespan_ns, 1);
  for (uint32_t b = 0; b < placed->program->listed_buffer_count; b++) {
    if (!is_carried[b]) continue;
    const hd_port *port = &layout.ports.items[layout.port_ids[b]];
    const hd_host_copies *copies = hd_port_copies(port);
    for (const hd_host_copy *copy = copies->items; copy < copies->items + copies->count; copy++) {
      uint32_t d = copy->use->place;
      if (d >= HD_HOST) continue;
      double *ns = &copying_ns[port->buffer->role == HEDDLE_INPUT][d];
      *ns += (double)(copy->nest.volume * copy->element_bytes) * 1e9 /
             placed->machine.devices[d].host_bytes_per_second;
      slowest_ns = fmax(slowest_ns, *ns);
    }
  }
  return slowest_ns;
}

static double rate_of(const planner *p, const hd_stream_plans *plans) {
  double rate = 0;
  for (uint32_t i = 0; i < plans->count; i++)
    rate += 1 / period_ns(p, plans->plans[i], plans->is_carried);
  return rate;
}

// Copies send nothing to each other, so only devices that are left out can make them the slower.
static hd_status choose(planner *p, hd_stream_plans *out) {
  hd_stream_plans other = *out;
  uint32_t count = p->machine->machine.device_count;
  hd_status status = replicate(p, out);
  if (status == HEDDLE_INVALID) {
    const char *cause = hd_error_message(p->err);
    other.reason = hd_strndup(p->arena, cause, strcspn(cause, "\n"));
    *out = other;
    return spread(p, out);
  }
  HD_TRY(status);
  out->reason = "it has no state and fits one device";
  if (out->count == count) return HEDDLE_OK;
  if (spread(p, &other) == HEDDLE_OK && rate_of(p, &other) > rate_of(p, out)) *out = other;
  out->reason = hd_format(p->arena, "it fits only some of the devices, and is faster %s",
                          out->mode == HEDDLE_STREAM_SPREAD ? "over all" : "on those alone");
  return HEDDLE_OK;
}

static hd_status insist(planner *p, hd_stream_plans *out) {
  out->reason = "that was asked for";
  if (p->stream_options->mode == HEDDLE_STREAM_SPREAD) return spread(p, out);
  hd_status status = replicate(p, out);
  if (status != HEDDLE_INVALID) return status;
  return HD_INVALID(p->err, p->err->pos, "the graph cannot be replicated: %s",
                    hd_error_message(p->err));
}

hd_status hd_plan_stream(const heddle_graph *graph, const heddle_machine *machine,
                         const heddle_options *options, const hd_profile *profile,
                         const heddle_stream_options *stream_options, hd_arena *arena,
                         hd_stream_plans *out, hd_error *err) {
  planner p = {graph, machine, stream_options, *options, profile, arena, err};
  if (machine->machine.device_count > HD_MAX_GPUS)
    return HD_INVALID(err, HD_NOWHERE, "a stream has at most %d devices in one process, not %u",
                      HD_MAX_GPUS, machine->machine.device_count);
  p.options.slot_count = stream_options->depth;  // Where it is 0, the depth follows the plan.
  *out = (hd_stream_plans){.depth = stream_options->depth ? stream_options->depth : USUAL_DEPTH,
                           .is_carried = HD_NEW_ARRAY(arena, bool, graph->graph->buffers.count)};
  HD_TRY(sort_buffers(&p, out->is_carried));
  HD_TRY(stream_options->mode == HEDDLE_STREAM_AUTO ? choose(&p, out) : insist(&p, out));
  out->hidden_state = find_hidden_state(out->plans[0]);
  for (uint32_t i = 0; i < out->count; i++) out->plans[i]->slot_count = out->depth;
  return HEDDLE_OK;
}
