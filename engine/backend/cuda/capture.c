// Captures segments on their devices' streams. Before each step the stream's dependencies are set
// to the step's own, so a graph has exactly the plan's edges, with all its branches.
//
// A graph is one segment, whose waits and records are external event nodes; or, to capture the
// whole machine, all the segments between two loops, whose events and stream order become edges.
// A segment may also become a part of a choice's graph, or be cut at its loose steps.
// Nothing here allocates from the arena during a capture, which would then be left open.
#include "engine/backend/cuda/capture.h"

#include "engine/backend/cuda/conditionals.h"
#include "engine/backend/cuda/steps.h"
#include "engine/backend/cuda/tracing.h"

typedef struct hd_cuda_capturer {
  hd_cuda_player *p;
  bool is_whole;
  uint32_t first, end;            // The graph's segments.
  uint32_t id;                    // Of the graph, in its slot.
  uint32_t first_step, end_step;  // It has none outside these.
  cudaStream_t stream;
  cudaGraphNode_t *sources;  // Of the next node.
  size_t source_count;
  cudaGraphNode_t *event_nodes;  // By event: the node that stands for it...
  uint32_t *event_graphs;        // ...in the graph with this id.
  bool *has_successor;           // By step.
  cudaGraphNode_t device_ends[HD_MAX_DEVICES];
  size_t node_count;
  const hd_step *step;  // That is being captured.
  hd_error *err;
} capturer;

static hd_status use_device(capturer *c, uint32_t device) {
  c->stream = c->p->devices[device].stream;
  return hd_cuda_use(c->p, device, c->err);
}

static hd_status follow(capturer *c, cudaGraphNode_t *nodes, size_t count) {
  HD_CUDA(c->p->cuda, c->err, cudaStreamUpdateCaptureDependencies, c->stream, count ? nodes : NULL,
          NULL, count, cudaStreamSetCaptureDependencies);
  return HEDDLE_OK;
}

static hd_status inspect(capturer *c, cudaGraph_t *graph, cudaGraphNode_t *latest) {
  enum cudaStreamCaptureStatus status;
  const cudaGraphNode_t *nodes = NULL;
  size_t count = 0;
  HD_CUDA(c->p->cuda, c->err, cudaStreamGetCaptureInfo, c->stream, &status, NULL, graph, &nodes,
          NULL, &count);
  if (status != cudaStreamCaptureStatusActive || (latest && count != 1))
    return HD_FAIL(c->err, HEDDLE_DEVICE, HD_NOWHERE,
                   "the capture was broken, perhaps by a call on another thread");
  if (latest) *latest = nodes[0];
  return HEDDLE_OK;
}

// Only a node that stands for an event or a segment can come twice.
static void add_source_once(capturer *c, cudaGraphNode_t node) {
  for (size_t i = 0; i < c->source_count; i++)
    if (c->sources[i] == node) return;
  if (node) c->sources[c->source_count++] = node;
}

static hd_status add_empty_node(capturer *c, cudaGraphNode_t *out) {
  cudaGraph_t graph;
  HD_TRY(inspect(c, &graph, NULL));
  HD_CUDA(c->p->cuda, c->err, cudaGraphAddEmptyNode, out, graph, c->sources, c->source_count);
  c->node_count++;
  return follow(c, out, 1);
}

// One node that follows all the sources, or NULL if there are none.
static hd_status merge_sources(capturer *c, cudaGraphNode_t *out) {
  *out = c->source_count ? c->sources[0] : NULL;
  return c->source_count > 1 ? add_empty_node(c, out) : HEDDLE_OK;
}

static void note_event(capturer *c, uint32_t event, cudaGraphNode_t node) {
  if (event == HD_NONE) return;
  c->event_nodes[event] = node;
  c->event_graphs[event] = c->id;
}

// In a whole graph, an event that it has not recorded yet belongs to an earlier launch, which is
// over.
static hd_status add_waits(capturer *c, const hd_waits *waits) {
  for (uint32_t i = 0; i < waits->count; i++) {
    uint32_t event = waits->items[i].event;
    if (!c->is_whole && c->event_graphs[event] != c->id) {
      cudaGraphNode_t node = NULL;
      HD_TRY(follow(c, NULL, 0));
      HD_CUDA(c->p->cuda, c->err, cudaStreamWaitEvent, c->stream, c->p->events[event],
              cudaEventWaitExternal);
      HD_TRY(inspect(c, NULL, &node));
      note_event(c, event, node);
      c->node_count++;
    }
    if (c->event_graphs[event] == c->id) add_source_once(c, c->event_nodes[event]);
  }
  return HEDDLE_OK;
}

// The stamp at the end of a step's only source serves for its start too.
static bool follows_stamp(const capturer *c, const hd_step *step) {
  return step->preds.count == 1 && !step->waits.count && step->preds.items[0] >= c->first_step &&
         hd_step_is_stamped(&c->p->plan->steps.items[step->preds.items[0]]);
}

static hd_status capture_work(capturer *c, hd_cuda_step *ready) {
  hd_cuda_player *p = c->p;
  uint32_t id = hd_cuda_step_id(p, ready->step);
  bool is_stamped = p->stamper && id != HD_NONE;
  if (is_stamped && !follows_stamp(c, ready->step))
    HD_TRY(hd_cuda_stamp_step(p, id, false, &c->node_count, c->err));
  HD_TRY(hd_cuda_enqueue(p, ready, &c->node_count, c->err));
  HD_TRY(inspect(c, NULL, &ready->work_node));
  ready->node = ready->work_node;
  if (!is_stamped) return HEDDLE_OK;
  HD_TRY(hd_cuda_stamp_step(p, id, true, &c->node_count, c->err));
  return inspect(c, NULL, &ready->node);
}

static hd_status capture_step(capturer *c, hd_cuda_step *ready, cudaGraphNode_t segment_start) {
  hd_cuda_player *p = c->p;
  const hd_step *step = c->step = ready->step;
  ready->graph = c->id;
  c->source_count = 0;
  for (uint32_t i = 0; i < step->preds.count; i++) {
    if (step->preds.items[i] < c->first_step) {
      ready->is_early = false;
      continue;
    }
    c->sources[c->source_count++] = p->slot->steps[step->preds.items[i]].node;
    c->has_successor[step->preds.items[i]] = true;
  }
  if (!step->preds.count) add_source_once(c, segment_start);
  HD_TRY(add_waits(c, &step->waits));
  if (step->kind == HD_STEP_JOIN) {
    HD_TRY(add_empty_node(c, &ready->node));
  } else {
    HD_TRY(follow(c, c->sources, c->source_count));
    HD_TRY(capture_work(c, ready));
  }
  note_event(c, step->record, ready->node);
  if (c->is_whole || step->record == HD_NONE) return HEDDLE_OK;
  HD_CUDA(p->cuda, c->err, cudaEventRecordWithFlags, p->events[step->record], c->stream,
          cudaEventRecordExternal);
  c->node_count++;
  return HEDDLE_OK;
}

static hd_status capture_steps(capturer *c, const hd_segment *segment, cudaGraphNode_t start) {
  for (uint32_t s = HD_MAX(segment->first, c->first_step); s < HD_MIN(segment->end, c->end_step);
       s++)
    HD_TRY(capture_step(c, &c->p->slot->steps[s], start));
  c->step = NULL;
  return HEDDLE_OK;
}

static hd_status merge_ends(capturer *c, const hd_segment *segment, cudaGraphNode_t start,
                            cudaGraphNode_t *out) {
  c->source_count = 0;
  for (uint32_t s = segment->first; s < segment->end; s++)
    if (!c->has_successor[s]) c->sources[c->source_count++] = c->p->slot->steps[s].node;
  if (!c->source_count) add_source_once(c, start);
  return merge_sources(c, out);
}

static hd_status capture_segment(capturer *c, const hd_segment *segment) {
  cudaGraphNode_t start = NULL, *end = &c->device_ends[segment->device];
  HD_TRY(use_device(c, segment->device));
  if (c->is_whole) {
    c->source_count = 0;
    add_source_once(c, *end);
    HD_TRY(add_waits(c, &segment->waits));
    HD_TRY(merge_sources(c, &start));
  }
  HD_TRY(capture_steps(c, segment, start));
  if (!c->is_whole) return HEDDLE_OK;
  HD_TRY(merge_ends(c, segment, start, end));
  note_event(c, segment->record, *end);
  return HEDDLE_OK;
}

static hd_status capture_segments(capturer *c, uint32_t origin) {
  const hd_segment *segments = c->p->plan->segments.items;
  bool is_tied[HD_MAX_DEVICES] = {0};
  for (uint32_t id = c->first; id < c->end; id++) {
    uint32_t device = segments[id].device;
    if (!is_tied[device]) HD_TRY(hd_cuda_tie(c->p, origin, device, c->err));
    is_tied[device] = true;
    c->device_ends[device] = NULL;
  }
  for (uint32_t id = c->first; id < c->end; id++) HD_TRY(capture_segment(c, &segments[id]));
  for (uint32_t d = 0; d < HD_MAX_DEVICES; d++)
    if (is_tied[d]) HD_TRY(hd_cuda_tie(c->p, d, origin, c->err));
  return HEDDLE_OK;
}

// `status` is that of the work, and `ended` that of the capture's end.
static hd_status judge(capturer *c, hd_status status, cudaError_t ended, hd_arena *arena) {
  if (status == HEDDLE_OK)
    return ended ? hd_cuda_fail(c->p->cuda, ended, "cudaStreamEndCapture", c->err) : HEDDLE_OK;
  if (!c->step) return status;
  const hd_program *program = c->p->plan->program;
  return HD_FAIL(c->err, status, hd_step_pos(program, c->step), "cannot capture '%s': %s",
                 hd_step_name(program, c->step, arena), hd_error_message(c->err));
}

// A call can be dropped from a capture that still ends well.
static hd_status check_node_count(capturer *c, cudaGraph_t graph) {
  size_t captured = 0;
  HD_CUDA(c->p->cuda, c->err, cudaGraphGetNodes, graph, NULL, &captured);
  if (captured == c->node_count) return HEDDLE_OK;
  return HD_FAIL(c->err, HEDDLE_DEVICE, HD_NOWHERE,
                 "a graph was captured with %zu nodes instead of %zu", captured, c->node_count);
}

static hd_status record_graph(capturer *c, uint32_t origin, cudaGraph_t *graph, hd_arena *arena) {
  hd_cuda_player *p = c->p;
  HD_TRY(use_device(c, origin));
  HD_CUDA(p->cuda, c->err, cudaStreamBeginCapture, c->stream, cudaStreamCaptureModeThreadLocal);
  hd_status status = capture_segments(c, origin);
  (void)hd_cuda_use(p, origin, NULL);
  return judge(c, status, p->cuda->cudaStreamEndCapture(p->devices[origin].stream, graph), arena);
}

static hd_status make_graph(capturer *c, hd_arena *arena) {
  hd_cuda_player *p = c->p;
  const hd_segment *segments = p->plan->segments.items;
  hd_cuda_graph *made = &p->slot->graphs[c->id];
  if (segments[c->first].first == segments[c->end - 1].end) return HEDDLE_OK;
  uint32_t origin = c->is_whole ? p->lead : segments[c->first].device;
  c->node_count = 0;
  HD_TRY(record_graph(c, origin, &made->graph, arena));
  HD_TRY(check_node_count(c, made->graph));
  HD_TRY(use_device(c, origin));
  HD_CUDA(p->cuda, c->err, cudaGraphInstantiate, &made->exec, made->graph, hd_cuda_graph_flags(p));
  HD_CUDA(p->cuda, c->err, cudaGraphUpload, made->exec, c->stream);
  return HEDDLE_OK;
}

// ---- Parts of a graph

static hd_status open_part(capturer *c, uint32_t device, const hd_cuda_site *site) {
  c->is_whole = false;
  c->id = site->owner;
  HD_TRY(use_device(c, device));
  HD_CUDA(c->p->cuda, c->err, cudaGraphGetNodes, site->graph, NULL, &c->node_count);
  HD_CUDA(c->p->cuda, c->err, cudaStreamBeginCaptureToGraph, c->stream, site->graph, NULL, NULL, 0,
          cudaStreamCaptureModeThreadLocal);
  return HEDDLE_OK;
}

// The driver frees a graph whose capture was broken, even a body that a node still holds. So the
// whole can then not even be destroyed.
static hd_status close_part(capturer *c, hd_status status, const hd_cuda_site *site,
                            hd_arena *arena) {
  cudaGraph_t same;
  cudaError_t ended = c->p->cuda->cudaStreamEndCapture(c->stream, &same);
  if (ended) c->p->slot->graphs[site->owner].graph = NULL;
  HD_TRY(judge(c, status, ended, arena));
  return check_node_count(c, site->graph);
}

hd_status hd_cuda_capture_segment_at(hd_cuda_player *p, uint32_t segment, bool is_followed,
                                     hd_cuda_site *site, hd_arena *arena, hd_error *err) {
  const hd_segment *own = &p->plan->segments.items[segment];
  capturer c = *p->capturer;
  c.err = err;
  HD_TRY(open_part(&c, own->device, site));
  hd_status status = capture_steps(&c, own, site->tail);
  if (status == HEDDLE_OK && is_followed) status = merge_ends(&c, own, site->tail, &site->tail);
  return close_part(&c, status, site, arena);
}

hd_status hd_cuda_capture_step_at(hd_cuda_player *p, hd_cuda_step *ready, hd_cuda_site *site,
                                  hd_arena *arena, hd_error *err) {
  capturer c = *p->capturer;
  c.err = err;
  HD_TRY(open_part(&c, ready->step->device, site));
  hd_status status = capture_step(&c, ready, site->tail);
  site->tail = ready->node;
  return close_part(&c, status, site, arena);
}

// ---- All the graphs

// The stream orders the stretches and the loose steps, as it does segments.
static hd_status make_stretches(capturer *c, hd_arena *arena) {
  const hd_segment *segment = &c->p->plan->segments.items[c->first];
  for (uint32_t s = segment->first; s < segment->end; s++) {
    c->id = hd_cuda_stretch(c->p, s);
    c->first_step = s;
    while (s < segment->end && !c->p->slot->steps[s].is_loose) s++;
    c->end_step = s;
    if (c->first_step < s) HD_TRY(make_graph(c, arena));
  }
  c->first_step = 0;
  c->end_step = HD_NONE;
  return HEDDLE_OK;
}

static hd_status capture_block(capturer *c, uint32_t id, hd_arena *arena) {
  const hd_plan_block *block = &c->p->plan->blocks[id];
  if (hd_choice_is_steerable(c->p->plan, id)) HD_TRY(hd_cuda_steer(c->p, id, arena, c->err));
  if (c->p->slot->is_steered[id]) return HEDDLE_OK;
  const hd_item *items = block->items.items;
  for (uint32_t i = 0; i < block->items.count; i++) {
    if (items[i].is_block) {
      HD_TRY(capture_block(c, items[i].id, arena));
      continue;
    }
    c->id = c->first = items[i].id;
    while (c->is_whole && i + 1 < block->items.count && !items[i + 1].is_block) i++;
    c->end = items[i].id + 1;
    HD_TRY((c->p->has_loose_steps[c->first] ? make_stretches : make_graph)(c, arena));
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_capture(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  const hd_plan *plan = p->plan;
  uint32_t event_count = plan->event_segments.count;
  p->slot->graphs = HD_NEW_ARRAY(arena, hd_cuda_graph, p->graph_count);
  capturer *c = p->capturer = HD_NEW(arena, capturer);
  *c = (capturer){
      .p = p,
      .is_whole = p->capture == HEDDLE_CAPTURE_WHOLE,
      .end_step = HD_NONE,
      .sources = HD_NEW_ARRAY(arena, cudaGraphNode_t, (size_t)plan->steps.count + event_count + 1),
      .event_nodes = HD_NEW_ARRAY(arena, cudaGraphNode_t, event_count),
      .event_graphs = hd_new_ids(arena, event_count),
      .has_successor = HD_NEW_ARRAY(arena, bool, plan->steps.count),
      .err = err};
  return capture_block(c, 0, arena);
}
