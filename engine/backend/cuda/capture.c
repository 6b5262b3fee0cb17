// Captures each segment on its device's one stream. Before each step the stream's dependencies are
// set to the step's own, so the graph has exactly the plan's edges, with all its branches.
// Nothing here allocates from the arena during a capture, which would then be left open.
#include "engine/backend/cuda/player.h"

typedef struct {
  hd_cuda_player *p;
  uint32_t segment;
  cudaStream_t stream;
  cudaGraphNode_t *sources;     // Room for any step's.
  cudaGraphNode_t *wait_nodes;  // By event: the node that waits for it...
  uint32_t *wait_segments;      // ...in this segment.
  size_t node_count;
  hd_error *err;
} capturer;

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

static hd_status capture_wait(capturer *c, uint32_t event, cudaGraphNode_t *out) {
  if (c->wait_segments[event] != c->segment) {
    HD_TRY(follow(c, NULL, 0));
    HD_CUDA(c->p->cuda, c->err, cudaStreamWaitEvent, c->stream, c->p->events[event],
            cudaEventWaitExternal);
    HD_TRY(inspect(c, NULL, &c->wait_nodes[event]));
    c->wait_segments[event] = c->segment;
    c->node_count++;
  }
  *out = c->wait_nodes[event];
  return HEDDLE_OK;
}

static hd_status capture_step(capturer *c, hd_cuda_step *ready) {
  hd_cuda_player *p = c->p;
  const hd_step *step = ready->step;
  size_t count = 0;
  for (uint32_t i = 0; i < step->preds.count; i++)
    c->sources[count++] = p->steps[step->preds.items[i]].node;
  for (uint32_t i = 0; i < step->waits.count; i++)
    HD_TRY(capture_wait(c, step->waits.items[i].event, &c->sources[count++]));
  if (step->kind == HD_STEP_JOIN) {
    cudaGraph_t graph;
    HD_TRY(inspect(c, &graph, NULL));
    HD_CUDA(p->cuda, c->err, cudaGraphAddEmptyNode, &ready->node, graph, c->sources, count);
    c->node_count++;
    HD_TRY(follow(c, &ready->node, 1));
  } else {
    HD_TRY(follow(c, c->sources, count));
    HD_TRY(hd_cuda_enqueue(p, ready, &c->node_count, c->err));
    HD_TRY(inspect(c, NULL, &ready->node));
  }
  if (step->record == HD_NONE) return HEDDLE_OK;
  HD_CUDA(p->cuda, c->err, cudaEventRecordWithFlags, p->events[step->record], c->stream,
          cudaEventRecordExternal);
  c->node_count++;
  return HEDDLE_OK;
}

static hd_status capture_graph(capturer *c, const hd_segment *segment, cudaGraph_t *graph,
                               hd_arena *arena) {
  hd_cuda_player *p = c->p;
  HD_CUDA(p->cuda, c->err, cudaStreamBeginCapture, c->stream, cudaStreamCaptureModeThreadLocal);
  hd_status status = HEDDLE_OK;
  uint32_t s = segment->first;
  while (s < segment->end && (status = capture_step(c, &p->steps[s])) == HEDDLE_OK) s++;
  cudaError_t ended = p->cuda->cudaStreamEndCapture(c->stream, graph);
  if (status == HEDDLE_OK)
    return ended ? hd_cuda_fail(p->cuda, ended, "cudaStreamEndCapture", c->err) : HEDDLE_OK;
  const hd_program *program = p->plan->program;
  return HD_FAIL(c->err, status, hd_step_pos(program, p->steps[s].step), "cannot capture '%s': %s",
                 hd_step_name(program, p->steps[s].step, arena), hd_error_message(c->err));
}

static hd_status capture_segment(capturer *c, hd_arena *arena) {
  hd_cuda_player *p = c->p;
  const hd_segment *segment = &p->plan->segments.items[c->segment];
  hd_cuda_segment *made = &p->segments[c->segment];
  if (segment->first == segment->end) return HEDDLE_OK;
  c->stream = p->devices[segment->device].stream;
  c->node_count = 0;
  HD_TRY(hd_cuda_use(p, segment->device, c->err));
  HD_TRY(capture_graph(c, segment, &made->graph, arena));
  // A call can be dropped from a capture that still ends well.
  size_t captured = 0;
  HD_CUDA(p->cuda, c->err, cudaGraphGetNodes, made->graph, NULL, &captured);
  if (captured != c->node_count)
    return HD_FAIL(c->err, HEDDLE_DEVICE, HD_NOWHERE,
                   "a graph was captured with %zu nodes instead of %zu", captured, c->node_count);
  HD_CUDA(p->cuda, c->err, cudaGraphInstantiate, &made->exec, made->graph, 0);
  HD_CUDA(p->cuda, c->err, cudaGraphUpload, made->exec, c->stream);
  return HEDDLE_OK;
}

hd_status hd_cuda_capture(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  const hd_plan *plan = p->plan;
  uint32_t most_sources = 0;
  for (uint32_t s = 0; s < plan->steps.count; s++)
    most_sources =
        HD_MAX(most_sources, plan->steps.items[s].preds.count + plan->steps.items[s].waits.count);
  p->segments = HD_NEW_ARRAY(arena, hd_cuda_segment, plan->segments.count);
  capturer c = {.p = p,
                .sources = HD_NEW_ARRAY(arena, cudaGraphNode_t, most_sources),
                .wait_nodes = HD_NEW_ARRAY(arena, cudaGraphNode_t, plan->event_segments.count),
                .wait_segments = hd_new_ids(arena, plan->event_segments.count),
                .err = err};
  for (; c.segment < plan->segments.count; c.segment++) HD_TRY(capture_segment(&c, arena));
  return HEDDLE_OK;
}
