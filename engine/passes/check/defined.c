// The first round of a loop is the one with the least written, so one walk in file order is enough.
// After a conditional, an element counts as written only if it is on both paths.
#include "engine/passes/common/validity.h"
#include "engine/passes/passes.h"

enum { WRITTEN = 1 };

static const char *advice(const hd_task *task, const hd_access *access) {
  if (!(access->mode & HD_WRITE)) return "";
  return task->call ? "; 'c' is read unless 'beta' is the constant 0"
                    : "; declare the argument 'out' if the kernel writes all of it";
}

// The outermost branch that `reader` is not in, of the latest earlier task that writes some of
// `part`; or NULL.
static const hd_control_block *skippable_writer(const hd_program *program, const hd_task *reader,
                                                uint32_t buffer, const hd_box *part) {
  const hd_task *tasks = program->tasks.items;
  const hd_control_block *blocks = program->blocks.items, *found = NULL;
  for (const hd_task *task = reader; task-- > tasks;) {
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
      if (!(a->mode & HD_WRITE) || a->view.buffer != buffer || !hd_box_overlaps(&a->view.box, part))
        continue;
      for (uint32_t b = task->block; tasks + blocks[b].end <= reader; b = blocks[b].parent)
        if (hd_is_branch(blocks[b].kind)) found = &blocks[b];
      return found;
    }
  }
  return NULL;
}

static bool is_temp(const hd_program *program, const hd_access *access) {
  return program->buffers.items[access->view.buffer].role == HEDDLE_TEMP;
}

static hd_status check_read(const hd_program *program, const hd_task *task, const hd_access *access,
                            hd_validity_map *written, hd_arena *arena, hd_error *err) {
  const hd_buffer *buffer = &program->buffers.items[access->view.buffer];
  if (!is_temp(program, access) || !(access->mode & HD_READ)) return HEDDLE_OK;
  const hd_fragments *missing =
      hd_validity_find(written, access->view.buffer, &access->view.box, WRITTEN);
  if (!missing->count) return HEDDLE_OK;
  hd_region region = {0};
  for (uint32_t i = 0; i < missing->count; i++) HD_PUSH(arena, region, missing->items[i].box);
  hd_region_merge(&region);
  const hd_control_block *branch =
      skippable_writer(program, task, access->view.buffer, &region.items[0]);
  const char *cause = branch ? hd_format(arena, " if '%s' skips the nodes that write it",
                                         program->tasks.items[branch->task].name)
                             : advice(task, access);
  return HD_INVALID(err, task->pos,
                    "node '%s' reads %s%s%s of the temp '%s', which nothing has written%s",
                    task->name, buffer->name, hd_box_format(&region.items[0], arena),
                    region.count > 1 ? " and more" : "", buffer->name, cause);
}

static hd_status check_block(const hd_program *program, uint32_t id, hd_validity_map *written,
                             hd_arena *arena, hd_error *err);

// The second path, an ELSE or no rounds at all, starts from the same state as the first.
static hd_status check_branches(const hd_program *program, uint32_t conditional,
                                hd_validity_map *written, hd_arena *arena, hd_error *err) {
  uint32_t mark = hd_validity_mark(written), otherwise = hd_conditional_else(program, conditional);
  HD_TRY(check_block(program, conditional + 1, written, arena, err));
  hd_views unwritten = hd_validity_gather(written, program, conditional, HD_WRITE, 0, arena);
  hd_validity_undo(written, mark);
  if (otherwise != HD_NONE) HD_TRY(check_block(program, otherwise, written, arena, err));
  hd_validity_assign_all(written, &unwritten, 0);
  return HEDDLE_OK;
}

static hd_status check_block(const hd_program *program, uint32_t id, hd_validity_map *written,
                             hd_arena *arena, hd_error *err) {
  const hd_control_block *blocks = program->blocks.items;
  for (uint32_t t = blocks[id].first; t < blocks[id].end; t++) {
    const hd_task *task = &program->tasks.items[t];
    if (task->kind == HD_TASK_BLOCK && hd_is_branch(blocks[task->inner].kind)) {
      HD_TRY(check_branches(program, task->block, written, arena, err));
      t = blocks[task->block].end - 1;
      continue;
    }
    const hd_access *end = task->accesses + task->access_count;
    for (const hd_access *a = task->accesses; a < end; a++)
      HD_TRY(check_read(program, task, a, written, arena, err));
    for (const hd_access *a = task->accesses; a < end; a++)
      if (a->mode & HD_WRITE && is_temp(program, a))
        hd_validity_assign(written, a->view.buffer, &a->view.box, WRITTEN);
  }
  return HEDDLE_OK;
}

static bool reads_a_temp(const hd_program *program) {
  const hd_task *tasks = program->tasks.items;
  for (const hd_task *task = tasks; task < tasks + program->tasks.count; task++)
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
      if (a->mode & HD_READ && is_temp(program, a)) return true;
  return false;
}

hd_status hd_check_defined(const hd_program *program, hd_arena *arena, hd_error *err) {
  if (!reads_a_temp(program)) return HEDDLE_OK;
  hd_arena *scratch = hd_arena_child(arena);
  hd_validity_map *written = hd_validity_create(hd_partition_buffers(program, scratch), scratch);
  hd_status status = check_block(program, 0, written, scratch, err);
  hd_arena_clear(scratch);
  return status;
}
