// Ranks basic blocks in reverse postorder, but with each loop in one piece, so that what follows a
// loop ranks after all of it. Loops are found from their back edges, innermost first, as in
// Havlak's algorithm. The same order on the call graph puts callers first, and finds recursion.
#include "engine/ptx/decode.h"

typedef struct {
  uint32_t count;
  hd_ids *successors;
  // These are by place in reverse postorder.
  uint32_t reached;
  uint32_t *vertices, *headers, *roots, *sizes;
  bool *is_in_cycle;
  hd_arena *arena;
} graph;

// Returns, by vertex, its place in reverse postorder, or HD_NONE if vertex 0 does not lead to it.
static uint32_t *number_vertices(graph *g) {
  uint32_t *places = hd_new_ids(g->arena, g->count),
           *taken = HD_NEW_ARRAY(g->arena, uint32_t, g->count);
  hd_ids stack = {0}, finished = {0};
  places[0] = 0;
  HD_PUSH(g->arena, stack, 0);
  while (stack.count) {
    uint32_t v = HD_LAST(stack);
    if (taken[v] == g->successors[v].count) {
      HD_PUSH(g->arena, finished, stack.items[--stack.count]);
      continue;
    }
    uint32_t next = g->successors[v].items[taken[v]++];
    if (places[next] != HD_NONE) continue;
    places[next] = 0;
    HD_PUSH(g->arena, stack, next);
  }
  g->reached = finished.count;
  g->vertices = hd_new_ids(g->arena, g->reached);
  for (uint32_t i = 0; i < g->reached; i++)
    places[g->vertices[i] = finished.items[g->reached - 1 - i]] = i;
  return places;
}

// The header of the outermost loop found so far that holds it, or itself.
static uint32_t root_of(const graph *g, uint32_t v) {
  while (g->roots[v] != v) v = g->roots[v] = g->roots[g->roots[v]];
  return v;
}

static void find_loops(graph *g, const hd_ids *predecessors) {
  hd_ids work = {0};
  for (uint32_t header = g->reached; header-- > 0;) {
    g->roots[header] = header;
    g->sizes[header] = 1;
    HD_PUSH(g->arena, work, header);
    while (work.count) {
      const hd_ids *sources = &predecessors[work.items[--work.count]];
      for (uint32_t i = 0; i < sources->count; i++) {
        if (sources->items[i] < header) continue;
        uint32_t member = root_of(g, sources->items[i]);
        g->is_in_cycle[header] = g->is_in_cycle[member] = true;
        if (member == header) continue;
        g->headers[member] = g->roots[member] = header;
        g->sizes[header] += g->sizes[member];
        HD_PUSH(g->arena, work, member);
      }
    }
  }
}

// The vertices that vertex 0 leads to, in order.
static hd_ids order(graph *g) {
  const uint32_t *places = number_vertices(g);
  hd_ids *predecessors = HD_NEW_ARRAY(g->arena, hd_ids, g->reached);
  for (uint32_t v = 0; v < g->reached; v++)
    for (uint32_t i = 0; i < g->successors[g->vertices[v]].count; i++)
      HD_PUSH(g->arena, predecessors[places[g->successors[g->vertices[v]].items[i]]], v);
  g->headers = hd_new_ids(g->arena, g->reached);
  g->roots = hd_new_ids(g->arena, g->reached);
  g->sizes = hd_new_ids(g->arena, g->reached);
  g->is_in_cycle = HD_NEW_ARRAY(g->arena, bool, g->reached);
  find_loops(g, predecessors);
  hd_ids sorted = {hd_new_ids(g->arena, g->reached), g->reached, g->reached};
  uint32_t *next_inside = hd_new_ids(g->arena, g->reached), next_outside = 0;
  for (uint32_t v = 0; v < g->reached; v++) {
    uint32_t *next = g->headers[v] == HD_NONE ? &next_outside : &next_inside[g->headers[v]];
    sorted.items[*next] = g->vertices[v];
    next_inside[v] = *next + 1;
    *next += g->sizes[v];
  }
  return sorted;
}

// ---- Kernels

static hd_ids targets_of(const hd_ptx_kernel *kernel, hd_ptx_instruction *i) {
  if (i->op == HD_PTX_BRX) return kernel->target_lists.items[i->target];
  return (hd_ids){&i->target, i->op == HD_PTX_BRA, 0};
}

// Each instruction is a vertex. Those that nothing leads to keep the rank 0.
static void rank_function(hd_ptx_kernel *kernel, const hd_ptx_function *function, uint32_t *rank,
                          hd_arena *arena) {
  hd_ptx_instruction *code = kernel->code.items + function->first;
  graph g = {.count = function->end - function->first, .arena = arena};
  g.successors = HD_NEW_ARRAY(arena, hd_ids, g.count);
  code[0].starts_basic_block = true;
  for (uint32_t v = 0; v < g.count; v++) {
    hd_ids targets = targets_of(kernel, &code[v]);
    for (uint32_t i = 0; i < targets.count; i++) {
      HD_PUSH(arena, g.successors[v], targets.items[i] - function->first);
      kernel->code.items[targets.items[i]].starts_basic_block = true;
    }
    if (v + 1 == g.count) continue;
    code[v + 1].starts_basic_block |= hd_ptx_jumps(code[v].op);
    if (!hd_ptx_jumps(code[v].op) || code[v].op == HD_PTX_CALL || code[v].guard.id != HD_ALWAYS)
      HD_PUSH(arena, g.successors[v], v + 1);
  }
  hd_ids sorted = order(&g);
  for (uint32_t i = 0; i < sorted.count; i++) code[sorted.items[i]].rank = ++*rank;
}

// One more vertex stands for any function that a pointer may lead to.
void hd_ptx_lay_out(hd_ptx_kernel *kernel, hd_arena *scratch) {
  uint32_t any = kernel->functions.count, rank = 0;
  graph g = {
      .count = any + 1, .successors = HD_NEW_ARRAY(scratch, hd_ids, any + 1), .arena = scratch};
  for (uint32_t f = 1; f < any; f++) HD_PUSH(scratch, g.successors[any], f);
  for (const hd_ptx_call *call = kernel->calls.items;
       call < kernel->calls.items + kernel->calls.count; call++)
    if (call->callee <= HD_CALLS_INDIRECTLY)
      HD_PUSH(scratch, g.successors[call->caller], HD_MIN(call->callee, any));
  hd_ids sorted = order(&g);
  // A cycle with two entries is no loop, but all of it can be reached from a loop's header.
  bool *follows_cycle = HD_NEW_ARRAY(scratch, bool, any + 1);
  for (uint32_t i = 0; i < sorted.count; i++) {
    uint32_t f = g.vertices[i];
    if (!follows_cycle[f] && !g.is_in_cycle[i]) continue;
    if (f != any) kernel->functions.items[f].may_recurse = true;
    for (uint32_t k = 0; k < g.successors[f].count; k++)
      follows_cycle[g.successors[f].items[k]] = true;
  }
  for (uint32_t i = sorted.count; i-- > 0;)
    if (sorted.items[i] != any)
      rank_function(kernel, &kernel->functions.items[sorted.items[i]], &rank, scratch);
}
