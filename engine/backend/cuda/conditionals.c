// A choice on one device as one graph. Its test's kernel sets the value of an IF or a WHILE node,
// whose bodies hold the branches. A `repeat` in there is a WHILE node whose test only counts.
//
// Segments are captured one at a time into the graph or the body that they belong to, and the
// conditional nodes are added between captures, so nesting needs no further streams.
#include "engine/backend/cuda/conditionals.h"

#include "engine/backend/cuda/capture.h"
#include "engine/backend/cuda/choices.h"
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/steps.h"
#include "engine/backend/cuda/tracing.h"

typedef struct {
  hd_cuda_player *p;
  uint32_t device;
  uint32_t choice;
  hd_cuda_graph *made;
  hd_arena *arena;
  hd_error *err;
} steerer;

static hd_status add_items(steerer *s, uint32_t id, hd_cuda_site *site, bool is_followed);

// Fills in the arguments that ir/code.h leaves to the backend. `loop` is HD_NONE for an `if`.
static void set_steering(const steerer *s, const hd_cuda_step *test,
                         cudaGraphConditionalHandle handle, uint32_t loop, bool is_next) {
  const hd_cuda_choices *choices = s->p->choices;
  hd_value *args = test->arguments.values + test->arguments.launch->arg_count - HD_STEER_ARG_COUNT;
  args[HD_STEER_HANDLE].u64 = handle;
  if (loop == HD_NONE) return;
  const hd_plan_block *block = &s->p->plan->blocks[loop];
  args[HD_STEER_COUNT].u64 = (uintptr_t)&choices->counts[s->device][loop];
  args[HD_STEER_IS_NEXT].u64 = is_next;
  args[HD_STEER_ROUNDS].u64 = block->rounds;
  args[HD_STEER_BLOCK].u64 = block->kind == HD_BLOCK_WHILE && !block->continues_at_max ? loop : 0;
  args[HD_STEER_OVERRUN].u64 = (uintptr_t)choices->counts[s->device];
  args[HD_STEER_REPORT].u64 = (uintptr_t)choices->verdicts;
}

static hd_status prepare_test(steerer *s, uint32_t block, cudaGraphConditionalHandle handle,
                              uint32_t loop) {
  hd_cuda_player *p = s->p;
  uint32_t id = p->choices->tests[block];
  HD_TRY(hd_cuda_prepare(p, &p->plan->steps.items[id], p->code->steering[id], s->arena,
                         &p->slot->steps[id], s->err));
  set_steering(s, &p->slot->steps[id], handle, loop, block == loop);
  return HEDDLE_OK;
}

// The kernel that starts a `repeat`, or ends one of its rounds.
static hd_status add_count(steerer *s, cudaGraphConditionalHandle handle, uint32_t loop,
                           bool is_next, hd_cuda_site *site) {
  hd_step step = {.kind = HD_STEP_TEST, .device = s->device, .serves = HD_NONE, .record = HD_NONE};
  hd_cuda_step ready;
  HD_TRY(hd_cuda_prepare(s->p, &step, s->p->code->counting, s->arena, &ready, s->err));
  set_steering(s, &ready, handle, loop, is_next);
  return hd_cuda_capture_step_at(s->p, &ready, site, s->arena, s->err);
}

// Gives the places at which its bodies start.
static hd_status add_conditional(steerer *s, cudaGraphConditionalHandle handle,
                                 enum cudaGraphConditionalNodeType type, uint32_t body_count,
                                 hd_cuda_site *site, hd_cuda_site *bodies) {
  struct cudaGraphNodeParams params = {.type = cudaGraphNodeTypeConditional};
  params.conditional.handle = handle;
  params.conditional.type = type;
  params.conditional.size = body_count;
  cudaGraphNode_t node;
  HD_CUDA(s->p->cuda, s->err, cudaGraphAddNode, &node, site->graph, &site->tail, NULL, 1, &params);
  site->tail = node;
  for (uint32_t i = 0; i < body_count; i++)
    bodies[i] = (hd_cuda_site){.graph = params.conditional.phGraph_out[i], .owner = site->owner};
  return HEDDLE_OK;
}

static hd_status add_repeat(steerer *s, uint32_t id, hd_cuda_site *site, bool is_followed) {
  if (s->p->plan->blocks[id].rounds == 1) return add_items(s, id, site, is_followed);
  cudaGraphConditionalHandle handle;
  hd_cuda_site body = {0};
  HD_CUDA(s->p->cuda, s->err, cudaGraphConditionalHandleCreate, &handle, site->graph, 0, 0);
  HD_TRY(add_count(s, handle, id, false, site));
  HD_TRY(add_conditional(s, handle, cudaGraphCondTypeWhile, 1, site, &body));
  HD_TRY(add_items(s, id, &body, true));
  return add_count(s, handle, id, true, &body);
}

static hd_status add_branches(steerer *s, uint32_t choice, cudaGraphConditionalHandle handle,
                              hd_cuda_site *site) {
  const hd_plan *plan = s->p->plan;
  uint32_t first = choice + 1, otherwise = hd_choice_else(plan->program, choice);
  bool has_else = otherwise != HD_NONE && plan->blocks[otherwise].items.count;
  hd_cuda_site bodies[2] = {0};
  HD_TRY(add_conditional(s, handle,
                         otherwise == HD_NONE ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf,
                         1 + has_else, site, bodies));
  if (!plan->blocks[first].items.count)
    HD_CUDA(s->p->cuda, s->err, cudaGraphAddEmptyNode, &bodies[0].tail, bodies[0].graph, NULL, 0);
  HD_TRY(add_items(s, first, &bodies[0], false));
  return has_else ? add_items(s, otherwise, &bodies[1], false) : HEDDLE_OK;
}

static hd_status open_choice(steerer *s, uint32_t id, const hd_cuda_site *site,
                             cudaGraphConditionalHandle *handle) {
  uint32_t loop = s->p->plan->blocks[id + 1].kind == HD_BLOCK_WHILE ? id + 1 : HD_NONE;
  HD_CUDA(s->p->cuda, s->err, cudaGraphConditionalHandleCreate, handle, site->graph, 0, 0);
  HD_TRY(prepare_test(s, id, *handle, loop));
  return loop == HD_NONE ? HEDDLE_OK : prepare_test(s, loop, *handle, loop);
}

// Unless `is_followed`, the site's tail is of no further use.
static hd_status add_items(steerer *s, uint32_t id, hd_cuda_site *site, bool is_followed) {
  const hd_plan_block *blocks = s->p->plan->blocks;
  cudaGraphConditionalHandle handle = 0;
  if (blocks[id].kind == HD_BLOCK_CHOICE) HD_TRY(open_choice(s, id, site, &handle));
  for (uint32_t i = 0; i < blocks[id].items.count; i++) {
    hd_item item = blocks[id].items.items[i];
    bool has_next = is_followed || i + 1 < blocks[id].items.count;
    if (!item.is_block)
      HD_TRY(hd_cuda_capture_segment_at(s->p, item.id, has_next, site, s->arena, s->err));
    else if (blocks[item.id].kind == HD_BLOCK_REPEAT)
      HD_TRY(add_repeat(s, item.id, site, has_next));
    else if (blocks[item.id].kind == HD_BLOCK_CHOICE)
      HD_TRY(add_items(s, item.id, site, has_next));
    else if (blocks[item.id].kind != HD_BLOCK_ELSE)
      HD_TRY(add_branches(s, id, handle, site));
  }
  return HEDDLE_OK;
}

static hd_status build(steerer *s) {
  hd_cuda_player *p = s->p;
  HD_TRY(hd_cuda_use(p, s->device, s->err));
  HD_CUDA(p->cuda, s->err, cudaGraphCreate, &s->made->graph, 0);
  hd_cuda_site site = {.graph = s->made->graph, .owner = p->plan->blocks[s->choice].first};
  HD_TRY(add_items(s, s->choice, &site, false));
  HD_CUDA(p->cuda, s->err, cudaGraphInstantiate, &s->made->exec, s->made->graph,
          hd_cuda_graph_flags(p));
  HD_CUDA(p->cuda, s->err, cudaGraphUpload, s->made->exec, p->devices[s->device].stream);
  p->slot->is_steered[s->choice] = true;
  return HEDDLE_OK;
}

// ---- Where CUDA refuses

// Drops what has been built, and returns the remark for the user.
static const char *give_up(steerer *s, const char *what, const char *consequence) {
  hd_cuda_player *p = s->p;
  if (s->made->exec) p->cuda->cudaGraphExecDestroy(s->made->exec);
  if (s->made->graph) p->cuda->cudaGraphDestroy(s->made->graph);
  *s->made = (hd_cuda_graph){0};
  const hd_task *task = &p->plan->program->tasks.items[p->plan->blocks[s->choice].task];
  return hd_format(s->arena, "CUDA refused %s for '%s' (%s), so %s", what, task->name,
                   hd_error_message(s->err), consequence);
}

// Returns whether the plan launches any of the choice's steps early.
static bool allow_early_launches(steerer *s, bool is_allowed) {
  const hd_plan *plan = s->p->plan;
  const hd_plan_block *block = &plan->blocks[s->choice];
  bool has_any = false;
  for (uint32_t id = plan->segments.items[block->first].first;
       id < plan->segments.items[block->end - 1].end; id++) {
    has_any |= plan->steps.items[id].is_early;
    s->p->slot->steps[id].is_early = is_allowed && plan->steps.items[id].is_early;
  }
  return has_any;
}

static hd_status leave_to_host(steerer *s) {
  hd_cuda_player *p = s->p;
  const hd_block *blocks = p->plan->program->blocks.items;
  hd_cuda_add_notice(p, give_up(s, "conditional nodes", "the host reads its condition"), s->arena);
  allow_early_launches(s, true);
  for (uint32_t b = s->choice;
       b < p->plan->block_count && (b == s->choice || blocks[b].depth > blocks[s->choice].depth);
       b++)
    if (p->choices->tests[b] != HD_NONE) HD_TRY(hd_cuda_prepare_report(p, b, s->arena, s->err));
  return HEDDLE_OK;
}

static hd_status take_counts(hd_cuda_player *p, uint32_t device, hd_error *err) {
  static const uint64_t NO_OVERRUN = 0;
  uint64_t **counts = &p->choices->counts[device];
  if (*counts) return HEDDLE_OK;
  HD_TRY(hd_cuda_use(p, device, err));
  HD_CUDA(p->cuda, err, cudaMalloc, (void **)counts, p->plan->block_count * sizeof **counts);
  HD_CUDA(p->cuda, err, cudaMemcpyAsync, *counts, &NO_OVERRUN, sizeof NO_OVERRUN, cudaMemcpyDefault,
          p->devices[device].stream);
  return HEDDLE_OK;
}

// Returns whether the choice has a step that no conditional node can hold, and then says so.
static bool note_unfit_step(hd_cuda_player *p, uint32_t choice, hd_arena *arena) {
  const hd_plan *plan = p->plan;
  const hd_plan_block *block = &plan->blocks[choice];
  for (uint32_t id = plan->segments.items[block->first].first;
       id < plan->segments.items[block->end - 1].end; id++) {
    const hd_step *step = &plan->steps.items[id];
    const hd_cuda_external *external = hd_cuda_external_of(p, step);
    bool is_loose = p->slot->steps[id].is_loose;
    if (!is_loose && !(external && external->needs_plain_graph)) continue;
    const char *why =
        is_loose ? hd_cuda_explain_loose(p, step, arena)
                 : hd_format(arena,
                             "the callback of '%s' enqueues more than kernels, copies and memsets",
                             external->call.node);
    const char *name = plan->program->tasks.items[block->task].name;
    hd_cuda_add_notice(
        p, hd_format(arena, "%s, so the host reads the condition of '%s'", why, name), arena);
    return true;
  }
  return false;
}

hd_status hd_cuda_steer(hd_cuda_player *p, uint32_t choice, hd_arena *arena, hd_error *err) {
  if (note_unfit_step(p, choice, arena)) return HEDDLE_OK;
  steerer s = {.p = p,
               .device = hd_block_only_device(p->plan, choice),
               .choice = choice,
               .made = &p->slot->graphs[p->plan->blocks[choice].first],
               .arena = arena,
               .err = err};
  HD_TRY(take_counts(p, s.device, err));
  hd_status status = build(&s);
  if (status == HEDDLE_DEVICE && allow_early_launches(&s, false)) {
    const char *remark =
        give_up(&s, "early launches in conditional nodes", "its kernels do not overlap");
    status = build(&s);
    if (status == HEDDLE_OK) hd_cuda_add_notice(p, remark, arena);
  }
  return status == HEDDLE_DEVICE ? leave_to_host(&s) : status;
}
