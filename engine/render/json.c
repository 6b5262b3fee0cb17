#include "engine/render/json_values.h"
#include "engine/render/render.h"
#include "engine/render/words.h"

static void add_devices(const hd_summary *summary, json_t *list, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  for (uint32_t d = 0; d < plan->machine.device_count; d++)
    hd_json_append(
        list,
        json_pack("{sisssIsisf}", "id", (int)d, "name", plan->machine.devices[d].name, "peak_bytes",
                  (json_int_t)plan->pool_bytes[d], "graphs", (int)summary->devices[d].graph_count,
                  "busy_us", hd_json_microseconds(summary->devices[d].busy_ns)),
        arena);
}

static void add_links(const hd_summary *summary, json_t *list, hd_arena *arena) {
  for (uint32_t i = 0; i < summary->links.count; i++) {
    const hd_link_summary *link = &summary->links.items[i];
    json_t *item = hd_json_append(
        list,
        json_pack("{snsnsssfsisfsf}", "from", "to", "kind", link->kind, "bytes_per_second",
                  link->bytes_per_second, "copies", (int)link->copy_count, "bytes",
                  hd_json_finite(link->bytes), "busy_us", hd_json_microseconds(link->busy_ns)),
        arena);
    hd_json_set_place(item, "from", link->from, arena);
    hd_json_set_place(item, "to", link->to, arena);
  }
}

static void add_advice(const hd_summary *summary, json_t *list, hd_arena *arena) {
  for (uint32_t i = 0; i < summary->advice.count; i++) {
    const hd_advice *advice = &summary->advice.items[i];
    hd_json_append(list, json_pack("{sssi}", "text", advice->text, "line", (int)advice->pos.line),
                   arena);
  }
}

json_t *hd_json_overview(const hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  const hd_critical_path *path = &summary->critical_path;
  json_t *root = hd_json_root(
      json_pack("{sssssIsssfsi}", "name", plan->program->name, "description",
                plan->program->description, "pinned_bytes", (json_int_t)plan->pool_bytes[HD_HOST],
                "backend", hd_backend_name(plan->machine.backend), "makespan_us",
                hd_json_microseconds(plan->makespan_ns), "kernel_launches",
                (int)summary->kernel_launch_count),
      arena);
  add_devices(summary, hd_json_set(root, "devices", json_array(), arena), arena);
  add_links(summary, hd_json_set(root, "links", json_array(), arena), arena);
  add_advice(summary, hd_json_set(root, "advice", json_array(), arena), arena);
  hd_json_set(root, "critical_path",
              json_pack("{sfsfsf}", "work_us", hd_json_microseconds(path->work_ns), "copies_us",
                        hd_json_microseconds(path->copies_ns), "rest_us",
                        hd_json_microseconds(path->rest_ns)),
              arena);
  return root;
}

static void add_path_steps(const hd_summary *summary, json_t *list, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  for (uint32_t i = 0; i < summary->critical_path.steps.count; i++) {
    const hd_step *step = &plan->steps.items[summary->critical_path.steps.items[i]];
    hd_json_append(list, json_string(hd_step_name(plan->program, step, arena)), arena);
  }
}

static void add_rewrites(const hd_summary *summary, json_t *list, hd_arena *arena) {
  for (uint32_t i = 0; i < summary->treatments.count; i++) {
    const hd_treatment *treatment = &summary->treatments.items[i];
    json_t *item = hd_json_append(
        list, json_pack("{ssss}", "what", treatment->what, "why", treatment->why), arena);
    json_t *names = hd_json_set(item, "names", json_array(), arena);
    for (uint32_t n = 0; n < treatment->names.count; n++)
      hd_json_append(names, json_string(treatment->names.items[n]), arena);
  }
}

// A choice and its branches are one block to the user.
static void locate(const hd_program *program, uint32_t id, json_t *item, hd_arena *arena) {
  const hd_block *block = &program->blocks.items[id];
  uint32_t shown = hd_is_branch(block->kind) ? block->parent : id;
  hd_json_set(item, "block", shown ? json_integer(shown) : json_null(), arena);
  hd_json_set(item, "else", json_boolean(block->kind == HD_BLOCK_ELSE), arena);
}

static void describe_choice(const hd_plan *plan, uint32_t id, json_t *item, hd_arena *arena) {
  const hd_plan_block *body = &plan->blocks[id + 1];
  hd_json_set(item, "kind", json_string(body->kind == HD_BLOCK_WHILE ? "while" : "if"), arena);
  hd_json_set(item, "decided_by", json_string(hd_choice_is_steerable(plan, id) ? "device" : "host"),
              arena);
  if (body->kind != HD_BLOCK_WHILE) return;
  hd_json_set(item, "max", json_integer((json_int_t)body->rounds), arena);
  hd_json_set(item, "on_max", json_string(body->continues_at_max ? "continue" : "fail"), arena);
}

static void add_blocks(const hd_plan *plan, json_t *list, hd_arena *arena) {
  for (uint32_t id = 1; id < plan->block_count; id++) {
    const hd_block *block = &plan->program->blocks.items[id];
    if (hd_is_branch(block->kind)) continue;
    const hd_task *task = &plan->program->tasks.items[block->task];
    json_t *item = hd_json_append(list,
                                  json_pack("{sisssssi}", "id", (int)id, "name", task->name, "kind",
                                            "repeat", "line", (int)task->pos.line),
                                  arena);
    locate(plan->program, block->parent, item, arena);
    json_t *devices = hd_json_set(item, "devices", json_array(), arena);
    for (uint32_t left = hd_block_devices(plan, id); left; left &= left - 1)
      hd_json_append(devices, json_integer(__builtin_ctz(left)), arena);
    if (block->kind == HD_BLOCK_CHOICE)
      describe_choice(plan, id, item, arena);
    else
      hd_json_set(item, "rounds",
                  json_integer((json_int_t)hd_as_written(plan->program)->blocks.items[id].rounds),
                  arena);
  }
}

static void add_fusion(const hd_program *program, uint32_t written, json_t *node, hd_arena *arena) {
  const hd_task *fused = &program->tasks.items[hd_fused_task(program, written)];
  if (!fused->members.count) return;
  uint32_t last = HD_LAST(fused->members);
  if (last != written)
    hd_json_set(node, "fused_into", json_string(program->written->tasks.items[last].name), arena);
  else if (fused->unfused)
    hd_json_set(node, "not_fused_since", json_string(fused->unfused), arena);
}

static void add_nodes(const hd_summary *summary, json_t *list, hd_arena *arena) {
  const hd_program *program = hd_as_written(summary->plan->program);
  for (uint32_t i = 0; i < summary->nodes.count; i++) {
    const hd_node_summary *node = &summary->nodes.items[i];
    const hd_task *task = &program->tasks.items[node->task];
    json_t *item = hd_json_append(
        list,
        json_pack("{sssssisfsfsisf}", "name", task->name, "reason", node->reason, "device",
                  (int)node->device, "start_us", hd_json_microseconds(node->time.start_ns),
                  "end_us", hd_json_microseconds(node->time.end_ns), "line", (int)task->pos.line,
                  "rounds", hd_json_finite(hd_block_total_rounds(program, task->block))),
        arena);
    locate(program, task->block, item, arena);
    add_fusion(summary->plan->program, node->task, item, arena);
  }
}

static void add_transfers(const hd_summary *summary, json_t *list, hd_arena *arena) {
  const hd_program *program = summary->plan->program;
  for (uint32_t i = 0; i < summary->crossings.count; i++) {
    const hd_use *uses = summary->plan->steps.items[summary->crossings.items[i]].uses;
    const hd_view *view = &uses[1].view;
    json_t *item = hd_json_append(
        list,
        json_pack("{sssnsnsIsssf}", "buffer", program->buffers.items[view->buffer].name, "from",
                  "to", "bytes", (json_int_t)hd_view_bytes(program, view), "region",
                  hd_box_format(&view->box, arena), "rounds",
                  hd_json_finite(summary->steps[summary->crossings.items[i]].rounds)),
        arena);
    hd_json_set_place(item, "from", uses[1].device, arena);
    hd_json_set_place(item, "to", uses[0].device, arena);
  }
}

const char *hd_render_json(const hd_summary *summary, hd_arena *arena) {
  json_t *root = hd_json_overview(summary, arena), *path = json_object_get(root, "critical_path");
  add_path_steps(summary, hd_json_set(path, "steps", json_array(), arena), arena);
  add_rewrites(summary, hd_json_set(root, "rewrites", json_array(), arena), arena);
  add_nodes(summary, hd_json_set(root, "nodes", json_array(), arena), arena);
  add_blocks(summary->plan, hd_json_set(root, "blocks", json_array(), arena), arena);
  add_transfers(summary, hd_json_set(root, "transfers", json_array(), arena), arena);
  return hd_json_text(root, JSON_INDENT(1), arena);
}
