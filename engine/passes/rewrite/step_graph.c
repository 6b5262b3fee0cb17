// Lays a command buffer's segments end to end, and notes what each step costs and what may be done
// to it.
#include "engine/passes/common/rates.h"
#include "engine/passes/rewrite/batching.h"

static const double HEAVY_NS = 2500;
static const double BYTES_PER_NS = 1500;  // Of a copy within a device of speed 1.
static const double LINK_BYTES_PER_NS = 25;
enum { FILLING_THREADS_PER_SM = 1024 };

static double duration_of(const hd_plan *plan, const hd_step *step) {
  if (step->tasks.count && !hd_step_is_copy(step)) {
    const hd_assignment *assignment = &plan->assignments[step->tasks.items[0]];
    return assignment->end_ns - assignment->start_ns;
  }
  double bytes_per_ns = BYTES_PER_NS * plan->machine.devices[step->device].speed;
  for (uint32_t i = 0; i < step->use_count; i++)
    if (step->uses[i].place != step->device &&
        (step->uses[i].place >= HD_HOST || !plan->machine.is_split))
      bytes_per_ns = LINK_BYTES_PER_NS;
  double bytes = step->use_count ? (double)hd_view_bytes(plan->program, &step->uses[0].view) : 0;
  return HD_LATENCY_NS + bytes / bytes_per_ns;
}

static const char *reason_not_to_rewrite(const hd_vertex *v, const hd_launch *launch) {
  if (launch->symbol_count) return "it has symbols";
  if (launch->is_cooperative) return "it is a cooperative launch";
  if (launch->cluster[0]) return "it is launched in clusters";
  if (v->legality->to_rewriting) return v->legality->to_rewriting;
  if ((uint64_t)v->legality->shared_bytes + launch->shared_bytes > HD_PLAIN_SHARED_BYTES)
    return "it takes more than 48 KiB of shared memory";
  return NULL;
}

typedef struct {
  const hd_plan *plan;
  const hd_executable *lowered;
  hd_rewrites rewrites;
  HD_VEC(hd_vertex) vertices;
  hd_edges edges;
  hd_arena *arena;
} builder;

static hd_vertex describe(const builder *b, uint32_t segment, uint32_t id) {
  const hd_step *step = &b->plan->steps.items[id];
  const hd_launch *launch = b->lowered->steps.items[id].launch;
  hd_vertex v = {.member = {.step = id, .segment = segment}, .step = &b->lowered->steps.items[id]};
  for (uint32_t i = 0; i < step->waits.count; i++)
    v.waits_before |= UINT64_C(1) << step->waits.items[i].event % 64;
  v.is_join = step->kind == HD_STEP_JOIN;
  if (v.is_join) return v;
  v.duration_ns = duration_of(b->plan, step);
  v.work_ns = HD_MAX(v.duration_ns - HD_LATENCY_NS, 0);
  if (!launch || step->kind == HD_STEP_CONDITION) return v;
  if (!step->tasks.count || !b->plan->program->tasks.items[step->tasks.items[0]].cost_ns)
    v.work_ns *= HD_MIN(
        (double)hd_launch_block_count(launch) / b->plan->machine.devices[step->device].sm_count, 1);
  if (v.step->footprint) v.thread_cycles = v.step->footprint->work.cycles;
  v.legality = &b->lowered->legality[launch->kernel];
  v.reason = reason_not_to_rewrite(&v, launch);
  v.may_rewrite = !v.reason;
  if (!v.reason && v.duration_ns > HD_SMALL_NS && !(b->rewrites & HD_REWRITE_LARGE))
    v.reason = "it is too long for its launch to matter";
  if (v.reason) return v;
  v.launch = launch;
  v.is_heavy =
      v.work_ns > HEAVY_NS &&
      hd_launch_block_count(launch) * hd_launch_thread_count(launch) >=
          (uint64_t)b->plan->machine.devices[step->device].sm_count * FILLING_THREADS_PER_SM;
  v.reason = v.legality->to_batching;
  if (!v.reason && hd_launch_block_count(launch) == 1) v.reason = v.legality->to_chaining;
  return v;
}

static void add_edge(builder *b, uint32_t from, uint32_t to) {
  b->vertices.items[to].waits_before |= b->vertices.items[from].waits_before;
  HD_PUSH(b->arena, b->edges, (hd_edge){from, to, 0});
}

// Returns a vertex that comes after all from `first` on: the last of them, if that does.
static uint32_t close_segment(builder *b, uint32_t first, uint32_t first_edge) {
  uint32_t end = b->vertices.count, sink_count = end - first;
  bool *has_successor = HD_NEW_ARRAY(b->arena, bool, end - first);
  for (const hd_edge *e = b->edges.items + first_edge; e < b->edges.items + b->edges.count; e++) {
    if (e->from < first || has_successor[e->from - first]) continue;
    has_successor[e->from - first] = true;
    sink_count--;
  }
  if (sink_count == 1) return end - 1;
  HD_PUSH(b->arena, b->vertices, (hd_vertex){.member = {.step = HD_NONE}, .is_join = true});
  for (uint32_t v = first; v < end; v++)
    if (!has_successor[v - first]) add_edge(b, v, end);
  return end;
}

hd_step_graph hd_make_step_graph(const hd_plan *plan, const hd_executable *lowered,
                                 const hd_command_buffer *buffer, hd_rewrites rewrites,
                                 hd_arena *arena) {
  builder b = {plan, lowered, rewrites, .arena = arena};
  for (uint32_t p = 0, before = HD_NONE; p < buffer->segments.count; p++) {
    const hd_segment *segment = &plan->segments.items[buffer->segments.items[p]];
    uint32_t first = b.vertices.count, first_edge = b.edges.count;
    for (uint32_t s = segment->first; s < segment->end; s++) {
      const hd_ids *preds = &plan->steps.items[s].preds;
      uint32_t v = b.vertices.count;
      HD_PUSH(arena, b.vertices, describe(&b, p, s));
      for (uint32_t i = 0; i < preds->count; i++)
        add_edge(&b, first + preds->items[i] - segment->first, v);
      if (!preds->count && before != HD_NONE) add_edge(&b, before, v);
    }
    if (p + 1 < buffer->segments.count && segment->first < segment->end)
      before = close_segment(&b, first, first_edge);
  }
  return (hd_step_graph){plan->program, &plan->machine, &plan->machine.devices[buffer->device],
                         b.vertices.items, hd_dag_build(b.vertices.count, &b.edges, arena)};
}

hd_step_graph hd_gather_lines(const hd_step_graph *graph, hd_arena *arena) {
  const hd_dag *dag = &graph->dag;
  hd_vertex *vertices = HD_NEW_ARRAY(arena, hd_vertex, dag->vertex_count);
  uint32_t *ids = hd_new_ids(arena, dag->vertex_count), count = 0;
  hd_edges edges = {0};
  for (uint32_t head = 0; head < dag->vertex_count; head++)
    for (uint32_t v = head; ids[v] == HD_NONE;) {
      vertices[ids[v] = count++] = graph->vertices[v];
      HD_FOR_IN(edge, dag, v) HD_PUSH(arena, edges, (hd_edge){ids[edge->from], ids[v], 0});
      if (hd_dag_out_count(dag, v) != 1) break;
      uint32_t next = dag->out[dag->out_starts[v]].to;
      if (hd_dag_in_count(dag, next) == 1) v = next;
    }
  return (hd_step_graph){graph->program, graph->machine, graph->device, vertices,
                         hd_dag_build(count, &edges, arena)};
}
