// `swap` changes which buffer a name stands for, so no round copies. A loop that ends part way
// through a period gives the names their own buffers back, with one map for each cycle.
#include "engine/passes/expand/swap.h"

#include "engine/passes/expand/lines.h"
#include "engine/passes/expand/views.h"

enum { LONGEST_PERIOD = 12 };

static const hd_buffer *buffer_of(const hd_expander *x, const hd_expr *name) {
  return &x->program->buffers.items[x->env.buffers[name->id]];
}

uint32_t hd_swap_period(const hd_node *loop) {
  uint32_t period = 1;
  for (uint32_t c = 0; c < loop->swaps.count && period <= LONGEST_PERIOD; c++)
    for (uint32_t step = period; period % loop->swaps.items[c].count;) period += step;
  return period;
}

hd_status hd_check_swaps(hd_expander *x, const hd_node *loop) {
  if (hd_swap_period(loop) > LONGEST_PERIOD)
    return HD_INVALID(x->err, loop->swaps.items->items[0]->pos,
                      "these names must be back at their own buffers within %d rounds",
                      LONGEST_PERIOD);
  for (const hd_exprs *cycle = loop->swaps.items; cycle < loop->swaps.items + loop->swaps.count;
       cycle++)
    for (uint32_t i = 0; i < cycle->count; i++) {
      const hd_buffer *first = buffer_of(x, cycle->items[0]), *own = buffer_of(x, cycle->items[i]);
      if (own->role == HEDDLE_INPUT)
        return HD_INVALID(x->err, cycle->items[i]->pos,
                          "'%s' is an input, so it cannot be swapped; copy it to a temp first",
                          own->name);
      if (own->type == first->type && hd_shape_equal(&own->shape, &first->shape)) continue;
      return HD_INVALID(x->err, cycle->items[i]->pos,
                        "'%s' is %s%s and '%s' is %s%s, so they cannot be swapped", first->name,
                        hd_type_name(first->type), hd_shape_format(&first->shape, x->brief),
                        own->name, hd_type_name(own->type), hd_shape_format(&own->shape, x->brief));
    }
  return HEDDLE_OK;
}

// As in Python's a, b, c = b, c, a.
void hd_swap_names(hd_env *env, const hd_node *loop) {
  for (const hd_exprs *cycle = loop->swaps.items; cycle < loop->swaps.items + loop->swaps.count;
       cycle++) {
    uint32_t first = env->buffers[cycle->items[0]->id];
    for (uint32_t i = 0; i < cycle->count; i++)
      env->buffers[cycle->items[i]->id] =
          i + 1 < cycle->count ? env->buffers[cycle->items[i + 1]->id] : first;
  }
}

typedef struct {
  const hd_exprs *cycle;
  uint32_t turns;
  hd_label label;
  hd_split split;
} exchange;

// Each thread loads its element of every buffer before it stores any.
static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const exchange *e = context;
  uint32_t count = e->cycle->count, *stored = HD_NEW_ARRAY(x->arena, uint32_t, count);
  uint32_t access_count = 2 * count;
  hd_access *accesses = HD_NEW_ARRAY(x->brief, hd_access, access_count);
  hd_affine_access *affines = HD_NEW_ARRAY(x->arena, hd_affine_access, access_count);
  hd_term *terms = HD_NEW_ARRAY(x->arena, hd_term, count);
  const hd_buffer *like = buffer_of(x, e->cycle->items[0]);
  hd_view view = hd_view_cut(&(hd_view){.box = like->whole}, e->split.axis, first, end);
  if (!count || hd_box_is_empty(&view.box)) return HEDDLE_OK;
  for (uint32_t a = 0; a < access_count; a++) {
    view.buffer = x->env.buffers[e->cycle->items[(a < count ? a : a + e->turns) % count]->id];
    accesses[a] = (hd_access){view, a < count ? HD_WRITE : HD_READ};
    for (uint32_t axis = 0; axis < view.box.rank; axis++)
      affines[a].strides[axis] = hd_view_stride(x->program, &view, axis);
  }
  for (uint32_t i = 0; i < count; i++) {
    terms[i] = (hd_term){.kind = HD_TERM_LOAD, .type = like->type, .id = count + (i + 1) % count};
    stored[i] = i;
  }
  hd_map map = {{terms, count},
                view,
                .domain = HD_COPY_ARRAY(x->arena, hd_box, &view.box, 1),
                .is_loose = HD_NEW_ARRAY(x->arena, bool, access_count),
                .affines = affines,
                .stored = stored,
                .stored_count = count - 1};
  hd_add_map(x, (hd_label){hd_task_name(x, e->label.name), e->label.pos}, HD_STAGE_FIRST, map,
             accesses, access_count);
  HD_LAST(x->program->tasks).may_read_gaps = true;
  return HEDDLE_OK;
}

hd_status hd_swap_contents(hd_expander *x, const hd_node *loop, uint32_t turns) {
  for (const hd_exprs *cycle = loop->swaps.items; cycle < loop->swaps.items + loop->swaps.count;
       cycle++) {
    const hd_buffer *first = buffer_of(x, cycle->items[0]);
    const char *name =
        turns > 1 ? hd_format(x->brief, "%s, swap %u of %s", loop->name, turns, first->name)
                  : hd_format(x->brief, "%s, swap of %s", loop->name, first->name);
    exchange e = {cycle, turns, .label = {name, cycle->items[0]->pos}};
    if (turns % cycle->count == 0 || !first->bytes) continue;
    hd_consult_split_pass(x, loop, NULL, &e.split);
    HD_TRY(hd_add_parts(x, loop, &e.split, first->shape, add_part, &e));
  }
  return HEDDLE_OK;
}
