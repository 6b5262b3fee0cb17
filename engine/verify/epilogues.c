// A product with an epilogue stands where its map did. It must pass no task that it conflicts with,
// and a target that it no longer writes is a loss. That the map is such an epilogue is taken on
// trust from ir/epilogue.h.
#include "engine/ir/epilogue.h"
#include "engine/verify/fusion.h"
#include "engine/verify/verify.h"

static const hd_gemm *epilogue_of(const hd_task *task) {
  return task->call && hd_call_has_epilogue(task->call) ? &task->call->gemm : NULL;
}

static bool is_same_product(const hd_task *a, const hd_task *b, hd_arena *arena) {
  bool is_same = a->access_count == b->access_count && a->call->gemm.alpha == b->call->gemm.alpha &&
                 a->call->gemm.beta == b->call->gemm.beta;
  for (uint32_t i = 0; is_same && i < a->access_count; i++) {
    const hd_access *x = &a->accesses[i], *y = &b->accesses[i];
    is_same = x->mode == y->mode && hd_views_coincide(&x->view, &y->view);
  }
  return is_same && hd_equal(hd_call_signature(a->call, arena), hd_call_signature(b->call, arena));
}

// The map no longer reads the product's target, which `seen` then shows.
static hd_status check_epilogue(const hd_fusion_step *s, const hd_task *task, uint32_t map,
                                hd_task *seen, hd_losses *losses) {
  const hd_task *old = s->old->tasks.items;
  uint32_t origin = epilogue_of(task)->origin;
  hd_task wanted;
  if (origin >= map || s->heirs[origin] != HD_NONE ||
      !hd_add_epilogue(s->old, &old[origin], &old[map], s->arena, &wanted) ||
      task->kind != old[origin].kind || !is_same_product(&wanted, task, s->arena))
    return HD_OBJECT_TO(s->err, task, "is not a product with its epilogue");
  for (uint32_t t = origin + 1; t <= map; t++)
    if (old[t].block != old[origin].block || (t < map && hd_tasks_conflict(&old[origin], &old[t])))
      return HD_OBJECT(s->err, task->pos, "fusion moves '%s' past '%s'", old[origin].name,
                       old[t].name);
  HD_TRY(hd_check_pin(s, task, &old[origin]));
  s->heirs[origin] = s->starts[map];
  seen[map] = *task;
  if (!hd_views_overlap(&old[origin].accesses->view, &task->accesses->view))
    HD_PUSH(s->arena, *losses, (hd_loss){map, &old[origin].accesses->view, HD_GARBAGE});
  return HEDDLE_OK;
}

hd_status hd_verify_epilogues(const hd_program *old, const hd_program *ended, hd_arena *arena,
                              hd_error *err) {
  if (ended == old) return HEDDLE_OK;
  hd_arena *scratch = hd_arena_child(arena);
  hd_fusion_step s;
  hd_losses losses = {0};
  hd_program seen = *old;
  seen.tasks.items = HD_COPY_ARRAY(scratch, hd_task, old->tasks.items, old->tasks.count);
  HD_TRY(hd_start_fusion_step(old, ended, scratch, err, &s));
  bool *is_moved = HD_NEW_ARRAY(scratch, bool, old->tasks.count + 1);
  for (const hd_task *t = ended->tasks.items; t < ended->tasks.items + ended->tasks.count; t++)
    if (epilogue_of(t)) is_moved[HD_MIN(epilogue_of(t)->origin, old->tasks.count)] = true;
  for (uint32_t t = 0; t < old->tasks.count; t++) {
    s.starts[t + 1] = s.starts[t] + !is_moved[t];
    if (is_moved[t]) continue;
    const hd_task *task =
        s.starts[t] < ended->tasks.count ? &ended->tasks.items[s.starts[t]] : NULL;
    if (!task || task->block != old->tasks.items[t].block ||
        (!epilogue_of(task) && !hd_tasks_do_same(task, &old->tasks.items[t])))
      return HD_OBJECT_TO(err, &old->tasks.items[t], "is lost in fusion");
    if (epilogue_of(task)) HD_TRY(check_epilogue(&s, task, t, seen.tasks.items, &losses));
    HD_TRY(hd_check_pin(&s, task, &old->tasks.items[t]));
    s.heirs[t] = s.starts[t];
  }
  if (s.starts[old->tasks.count] != ended->tasks.count)
    return HD_OBJECT_TO(err, &HD_LAST(ended->tasks), "is added by fusion");
  HD_TRY(hd_check_blocks(&s));
  HD_TRY(hd_check_orders(&s));
  hd_space_boxes boxes = hd_program_boxes(old, scratch);
  HD_TRY(hd_prove_losses_dead(
      &seen, &losses, hd_contents_create(&boxes, old->buffers.count, scratch), scratch, err));
  hd_arena_clear(scratch);
  return HEDDLE_OK;
}
