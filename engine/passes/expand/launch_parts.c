// The parts of a split launch. See ir/split.h.
#include "engine/passes/expand/combine.h"

typedef struct {
  const hd_node *node;
  const hd_task *whole;
  const hd_split *split;
  hd_partials *partials;  // By private copy.
} cutter;

// Adding 0 would turn a buffer's -0 into 0.
static hd_value identity_of(hd_op op, hd_type type) {
  return hd_type_is_float(type) ? hd_value_of_real(type, -0.0) : hd_reduction_identity(op, type);
}

// It has the shape of its buffer, so that the kernel's addresses hold.
static hd_view add_private_copy(hd_expander *x, const hd_private_copy *copy, hd_label part,
                                uint32_t buffer) {
  hd_buffer like = x->program->buffers.items[buffer];
  const char *name = hd_format(x->brief, "%s of %s", like.name, part.name);
  hd_view view = hd_add_temp(x, name, part.pos, like.type, &like.shape);
  hd_term identity = {
      .kind = HD_TERM_LITERAL, .type = like.type, .value = identity_of(copy->op, like.type)};
  view.box = copy->box;
  part.name = hd_extra_task_name(x, hd_format(x->brief, "%s, start of %s", part.name, like.name));
  hd_add_map(x, part, HD_STAGE_COMBINING,
             (hd_map){.formula = hd_keep_formula(x, (hd_formula){&identity, 1}), .unsplit = view},
             &(hd_access){view, HD_WRITE}, 1);
  return view;
}

static const hd_launch *cut_launch(hd_expander *x, const cutter *c, int64_t first, int64_t end) {
  hd_launch part = *c->whole->launch;
  uint32_t axis = c->split->axis;
  hd_arg *args = HD_NEW_ARRAY(x->arena, hd_arg, part.arg_count + HD_PART_ARG_COUNT);
  for (uint32_t i = 0; i < part.arg_count; i++) args[i] = part.args[i];
  const int64_t added[HD_PART_ARG_COUNT] = {first, part.grid[axis]};
  for (size_t i = 0; i < HD_PART_ARG_COUNT; i++)
    args[part.arg_count++] = (hd_arg){.kind = HD_ARG_VALUE,
                                      .value = hd_value_of_integer(HEDDLE_U32, added[i]),
                                      .bytes = sizeof(uint32_t)};
  part.args = args;
  part.kernel = c->split->kernel;
  part.grid[axis] = (uint32_t)(end - first);
  part.first_block[axis] = (uint32_t)first;
  return HD_COPY_ARRAY(x->arena, hd_launch, &part, 1);
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const cutter *c = context;
  if (first == end) return HEDDLE_OK;
  hd_task part = *c->whole;
  hd_access *accesses = HD_COPY_ARRAY(x->arena, hd_access, part.accesses, part.access_count);
  part.name = hd_task_name(x, c->node->name);
  part.accesses = accesses;
  if (c->split->parts > 1) part.launch = cut_launch(x, c, first, end);
  for (uint32_t i = 0; i < c->split->copies.count; i++) {
    const hd_private_copy *copy = &c->split->copies.items[i];
    hd_view *view = &accesses[copy->access].view,
            own = add_private_copy(x, copy, (hd_label){part.name, part.pos}, view->buffer);
    HD_PUSH(x->brief, c->partials[i], (hd_partial){own, x->band_position});
    view->buffer = own.buffer;
  }
  hd_add_task(x, part);
  return HEDDLE_OK;
}

// Its parts can be named before it is known how it is cut.
static hd_status name_parts(hd_expander *x, const hd_node *node, uint32_t parts, uint32_t first) {
  for (uint32_t p = 0; p < parts; p++) HD_TRY(hd_name_part(x, node, p, first));
  return HEDDLE_OK;
}

hd_status hd_add_empty_launch(hd_expander *x, const hd_node *node) {
  hd_split split;
  HD_TRY(hd_evaluate_split(x, node, node->grid.count, &split));
  return name_parts(x, node, split.parts, x->program->tasks.count);
}

hd_status hd_add_launch(hd_expander *x, const hd_node *node, hd_task whole) {
  const uint32_t *grid = whole.launch->grid;
  hd_split split;
  HD_TRY(hd_evaluate_split(x, node, node->grid.count, &split));
  uint32_t asked_parts = split.parts;
  hd_consult_split_pass(x, node, NULL, &split);
  if (!split.parts || !hd_launch_has_size(whole.launch)) {
    whole.name = hd_task_name(x, node->name);
    hd_add_task(x, whole);
    return name_parts(x, node, asked_parts, x->program->tasks.count - 1);
  }
  cutter c = {node, &whole, &split, HD_NEW_ARRAY(x->brief, hd_partials, split.copies.count)};
  for (uint32_t i = 0; i < split.copies.count; i++) {
    const hd_private_copy *copy = &split.copies.items[i];
    hd_view target = {.buffer = whole.accesses[copy->access].view.buffer, .box = copy->box};
    HD_PUSH(x->brief, c.partials[i], (hd_partial){target, 0});
  }
  HD_TRY(
      hd_add_parts(x, node, &split, (heddle_shape){3, {grid[0], grid[1], grid[2]}}, add_part, &c));
  for (uint32_t i = 0; i < split.copies.count; i++) {
    const hd_view *target = &c.partials[i].items[0].view;
    const char *name = hd_format(x->brief, "%s, %s", hd_task_name(x, node->name),
                                 x->program->buffers.items[target->buffer].name);
    hd_combine_partials(x, (hd_label){name, node->pos}, split.copies.items[i].op, &c.partials[i],
                        target);
  }
  return HEDDLE_OK;
}
