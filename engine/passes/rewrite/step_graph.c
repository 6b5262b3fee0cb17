// Lays a segment's pieces end to end, and notes what each step costs and what may be done to it.
#include "engine/passes/rewrite/batching.h"

static const double LATENCY_NS = 900;  // Of a node in a chain.
static const double TINY_NS = 3000;    // Up to here, different kernels may share a launch.
static const double HEAVY_NS = 2500;
static const double SMALL_NS = 20000;     // Past this, a launch's own cost is under 5%.
static const double BYTES_PER_NS = 1500;  // Of a copy within a device of speed 1.
static const double LINK_BYTES_PER_NS = 25;
enum { PLAIN_SHARED_BYTES = 48 << 10, MOST_MIXED_STATEMENTS = 6000, FILLING_THREADS_PER_SM = 1024 };

bool hd_is_tiny(const hd_vertex *vertex, hd_rewrites rewrites) {
  return vertex->duration_ns <= (rewrites & HD_REWRITE_LARGE ? SMALL_NS : TINY_NS);
}

bool hd_cargo_add(hd_cargo *cargo, const hd_vertex *vertex) {
  hd_cargo with = *cargo;
  uint32_t i = 0;
  while (i < with.count && with.functions[i] != vertex->launch->kernel) i++;
  if (i == with.count) {
    with.statement_count += vertex->leeway->statement_count;
    if (i == HD_MOST_BODIES || (i && with.statement_count > MOST_MIXED_STATEMENTS)) return false;
    with.functions[with.count++] = vertex->launch->kernel;
    with.static_shared_bytes += vertex->leeway->shared_bytes;
  }
  with.dynamic_shared_bytes = HD_MAX(with.dynamic_shared_bytes, vertex->launch->shared_bytes);
  if ((uint64_t)with.static_shared_bytes + with.dynamic_shared_bytes > PLAIN_SHARED_BYTES)
    return false;
  *cargo = with;
  return true;
}

bool hd_copy_continues(const hd_sheet *sheet, const hd_vertex *a, const hd_vertex *b) {
  const hd_program *program = sheet->plan->program;
  for (uint32_t side = 0; side < 2; side++) {
    const hd_use *first = &a->step->uses[side], *second = &b->step->uses[side];
    if (first->address.allocation != second->address.allocation ||
        first->address.offset + hd_view_bytes(program, &first->view) != second->address.offset ||
        !hd_view_is_contiguous(program, &first->view) ||
        !hd_view_is_contiguous(program, &second->view))
      return false;
  }
  return true;
}

static double duration_of(const hd_plan *plan, const hd_step *step) {
  if (step->tasks.count && !hd_step_is_copy(step)) {
    const hd_booking *booking = &plan->bookings[step->tasks.items[0]];
    return booking->end_ns - booking->start_ns;
  }
  double bytes_per_ns = BYTES_PER_NS * plan->machine.devices[step->device].speed;
  for (uint32_t i = 0; i < step->use_count; i++)
    if (step->uses[i].device != step->device &&
        (step->uses[i].device >= HD_HOST || !plan->machine.is_split))
      bytes_per_ns = LINK_BYTES_PER_NS;
  double bytes = step->use_count ? (double)hd_view_bytes(plan->program, &step->uses[0].view) : 0;
  return LATENCY_NS + bytes / bytes_per_ns;
}

static const char *obstacle_to_rewriting(const hd_vertex *v, const hd_launch *launch,
                                         hd_rewrites rewrites) {
  if (launch->symbol_count) return "it has symbols";
  if (launch->is_cooperative) return "it is a cooperative launch";
  if (launch->cluster[0]) return "it is launched in clusters";
  if (v->leeway->to_rewriting) return v->leeway->to_rewriting;
  if ((uint64_t)v->leeway->shared_bytes + launch->shared_bytes > PLAIN_SHARED_BYTES)
    return "it takes more than 48 KiB of shared memory";
  if (v->duration_ns > SMALL_NS && !(rewrites & HD_REWRITE_LARGE))
    return "it is too long for its launch to matter";
  return NULL;
}

typedef struct {
  const hd_plan *plan;
  const hd_code *code;
  const hd_leeway *leeway;
  hd_rewrites rewrites;
  HD_VEC(hd_vertex) vertices;
  hd_edges edges;
  hd_arena *arena;
} builder;

static hd_vertex describe(const builder *b, uint32_t piece, uint32_t id) {
  const hd_step *step = &b->plan->steps.items[id];
  const hd_launch *launch = b->code->steps[id];
  hd_vertex v = {.member = {.step = id, .piece = piece}, .step = step};
  for (uint32_t i = 0; i < step->waits.count; i++)
    v.horizon |= UINT64_C(1) << step->waits.items[i].event % 64;
  v.is_join = step->kind == HD_STEP_JOIN;
  if (v.is_join) return v;
  v.duration_ns = duration_of(b->plan, step);
  v.work_ns = HD_MAX(v.duration_ns - LATENCY_NS, 0);
  if (!launch || step->kind == HD_STEP_TEST) return v;
  if (!step->tasks.count || !b->plan->program->tasks.items[step->tasks.items[0]].cost_ns)
    v.work_ns *= HD_MIN(
        (double)hd_launch_block_count(launch) / b->plan->machine.devices[step->device].sm_count, 1);
  v.leeway = &b->leeway[launch->kernel];
  v.obstacle = obstacle_to_rewriting(&v, launch, b->rewrites);
  if (v.obstacle) return v;
  v.launch = launch;
  v.is_heavy =
      v.work_ns > HEAVY_NS &&
      hd_launch_block_count(launch) * hd_launch_thread_count(launch) >=
          (uint64_t)b->plan->machine.devices[step->device].sm_count * FILLING_THREADS_PER_SM;
  v.obstacle = v.leeway->to_batching;
  if (!v.obstacle && hd_launch_block_count(launch) == 1) v.obstacle = v.leeway->to_chaining;
  return v;
}

static void add_edge(builder *b, uint32_t from, uint32_t to) {
  b->vertices.items[to].horizon |= b->vertices.items[from].horizon;
  HD_PUSH(b->arena, b->edges, (hd_edge){from, to, 0});
}

// Returns a vertex that comes after all from `first` on: the last of them, if that does.
static uint32_t close_piece(builder *b, uint32_t first, uint32_t first_edge) {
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

hd_sheet hd_make_sheet(const hd_plan *original, const hd_code *code, const hd_leeway *leeway,
                       const hd_segment *segment, hd_rewrites rewrites, hd_arena *arena) {
  builder b = {original, code, leeway, rewrites, .arena = arena};
  for (uint32_t p = 0, before = HD_NONE; p < segment->pieces.count; p++) {
    const hd_segment *piece = &original->segments.items[segment->pieces.items[p]];
    uint32_t first = b.vertices.count, first_edge = b.edges.count;
    for (uint32_t s = piece->first; s < piece->end; s++) {
      const hd_ids *preds = &original->steps.items[s].preds;
      uint32_t v = b.vertices.count;
      HD_PUSH(arena, b.vertices, describe(&b, p, s));
      for (uint32_t i = 0; i < preds->count; i++)
        add_edge(&b, first + preds->items[i] - piece->first, v);
      if (!preds->count && before != HD_NONE) add_edge(&b, before, v);
    }
    if (p + 1 < segment->pieces.count && piece->first < piece->end)
      before = close_piece(&b, first, first_edge);
  }
  return (hd_sheet){original, &original->machine.devices[segment->device], b.vertices.items,
                    hd_dag_build(b.vertices.count, &b.edges, arena)};
}
