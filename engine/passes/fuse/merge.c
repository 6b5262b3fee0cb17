// A merge costs the size of a kernel, which is bounded.
#include "engine/passes/fuse/merge.h"
#include "engine/passes/fuse/fused_expr.h"
#include "engine/passes/fuse/renumber.h"

enum { MOST_MEMBERS = 64, MOST_WAITERS = 64 };

static const char OVERWRITTEN[] = "what it reads is overwritten first";

static const hd_task *written(const hd_fusion *f, uint32_t t) {
  return &f->program->tasks.items[t];
}

// ---- One task

// A copy to or from other memory is the way that its user wants the data to take.
bool hd_is_fusable(const hd_program *program, const hd_task *task) {
  for (uint32_t a = 0; task->kind == HD_TASK_COPY && a < task->access_count; a++)
    if (program->buffers.items[task->accesses[a].view.buffer].memory != HD_MEMORY_DEVICE)
      return false;
  return task->map ? !task->map->domain : task->kind == HD_TASK_COPY;
}

bool hd_is_only_a_copy(const hd_program *program, const hd_fused *g) {
  return g->members.count == 1 && program->tasks.items[hd_fused_task(g)].kind == HD_TASK_COPY;
}

const char *hd_reason_not_to_fuse(const hd_fusion *f, uint32_t t) {
  if (!hd_is_fusable(f->program, written(f, t))) return "another kind of node reads it too";
  if (written(f, t)->cost_ns) return "one of them has a 'cost'";
  if (f->flows[t].is_spanned) return HD_ORDERED;
  return hd_fused_expr_can_hold(written(f, t)) ? NULL : HD_TOO_LARGE;
}

static void add_waiters(const hd_fusion *f, const hd_ids *waiters, uint32_t except, hd_fused *g) {
  for (uint32_t i = 0; i < waiters->count && g->waiters.count <= MOST_WAITERS; i++)
    if (waiters->items[i] != except) HD_PUSH(f->arena, g->waiters, waiters->items[i]);
}

void hd_fused_start(const hd_fusion *f, uint32_t t, hd_fused *out) {
  hd_fused_expr_of_task(f->program, t, f->flows[t].next_writers, f->arena, &out->expr);
  out->members.count = out->waiters.count = 0;
  HD_PUSH(f->arena, out->members, t);
  add_waiters(f, &f->flows[t].waiters, HD_NONE, out);
  out->has_orders = f->flows[t].has_orders;
  out->band_position = written(f, t)->band_position;
  out->work_ns = hd_fused_expr_work_ns(f->program, &out->expr);
}

// ---- Two tasks

// On another device, a producer would fetch its operands in place of sending its result.
static const char *reason_from_devices(const hd_fusion *f, const hd_fused *from,
                                       const hd_fused *to) {
  const hd_task *producer = written(f, hd_fused_task(from));
  if (f->program->device_count == 1) return NULL;
  if (producer->device != written(f, hd_fused_task(to))->device) return "they are not pinned alike";
  if (producer->device != HD_NONE) return NULL;
  bool is_elsewhere = producer->stage == HD_STAGE_COMBINING ||
                      (from->band_position >= 0 && from->band_position != to->band_position);
  bool narrows = hd_fused_expr_computed_bytes(f->program, &from->expr) >
                 (double)hd_view_bytes(f->program, &from->expr.stores.items[0].view);
  return is_elsewhere && narrows ? "more data might cross between devices" : NULL;
}

static const char *reason_from_orders(const hd_fusion *f, const hd_fused *from, uint32_t t) {
  if (from->waiters.count > MOST_WAITERS) return HD_ORDERED;
  for (uint32_t i = 0; i < from->waiters.count; i++)
    if (from->waiters.items[i] < t) return HD_ORDERED;
  return from->has_orders && written(f, t)->kind == HD_TASK_CONDITION ? HD_ORDERED : NULL;
}

// What keeps the merged fused expression from running in place of task `t`. Within one kernel, a
// store may meet only a read of the very same elements, which then lasts as long as that store
// does.
static const char *settle(hd_fused_expr *expr, uint32_t t) {
  const hd_fused_expr_operand *stores = expr->stores.items, *end = stores + expr->stores.count;
  for (hd_fused_expr_operand *read = expr->reads.items;
       read < expr->reads.items + expr->reads.count; read++) {
    if (read->next_writer < t) return OVERWRITTEN;
    for (const hd_fused_expr_operand *store = stores; store < end; store++) {
      if (!hd_fused_expr_overlap(read, store)) continue;
      if (!hd_fused_expr_coincide(read, store) || (expr->reduction && store == stores))
        return OVERWRITTEN;
      read->next_writer = store->next_writer;
    }
  }
  for (const hd_fused_expr_operand *store = stores + 1; store < end; store++)
    if (store->next_writer <= t) return "part of its result is overwritten";
  return NULL;
}

static uint32_t last_reader(const hd_fusion *f, const hd_fused_expr_operand *store) {
  const hd_flow *flow = &f->flows[store->task];
  return flow->readers.count ? HD_LAST(flow->readers).task : 0;
}

// The first of the store's readers that is task `t`, or NULL.
static const hd_reader *find_reader(const hd_fusion *f, const hd_fused_expr_operand *store,
                                    uint32_t t) {
  const hd_flow *flow = &f->flows[store->task];
  uint32_t first = 0;
  for (uint32_t end = flow->readers.count; first < end;) {
    uint32_t middle = first + (end - first) / 2;
    if (flow->readers.items[middle].task < t)
      first = middle + 1;
    else
      end = middle;
  }
  bool is_found = first < flow->readers.count && flow->readers.items[first].task == t;
  return is_found ? &flow->readers.items[first] : NULL;
}

static const char *find_handover(const hd_fusion *f, const hd_fused *from, uint32_t t, bool keeps,
                                 hd_handover *how) {
  *how = (hd_handover){0};
  for (uint32_t i = 0; i < from->expr.stores.count; i++) {
    const hd_fused_expr_operand *store = &from->expr.stores.items[i];
    const hd_reader *reader = find_reader(f, store, t);
    if (reader && !reader->is_exact) return "a view holds its result along with other values";
    how->read |= (uint32_t)(reader != NULL) << i;
    bool is_wanted = f->flows[store->task].is_live_out || last_reader(f, store) > t;
    how->kept |= (uint32_t)(keeps && is_wanted) << i;
  }
  return how->kept && written(f, t)->kind == HD_TASK_CONDITION ? HD_NEEDED_LATER : NULL;
}

static const char *merge(const hd_fusion *f, const hd_fused *from, const hd_fused *to,
                         hd_handover how, hd_fused *out) {
  hd_fused_expr_outcome outcome =
      hd_fused_expr_merge(&from->expr, &to->expr, how, f->arena, &out->expr);
  if (outcome == HD_FUSED_EXPR_MISFITS)
    return "its result must be stored, and is read in another shape";
  out->members.count = out->waiters.count = 0;
  hd_unite_members(&from->members, &to->members, f->arena, &out->members);
  if (outcome == HD_FUSED_EXPR_TOO_LARGE || out->members.count > MOST_MEMBERS) return HD_TOO_LARGE;
  add_waiters(f, &to->waiters, HD_NONE, out);
  add_waiters(f, &from->waiters, hd_fused_task(to), out);
  out->has_orders = from->has_orders || to->has_orders;
  out->band_position = to->band_position >= 0 ? to->band_position : from->band_position;
  out->work_ns = hd_fused_expr_work_ns(f->program, &out->expr);
  return settle(&out->expr, hd_fused_task(to));
}

const char *hd_fused_merge(const hd_fusion *f, const hd_fused *from, const hd_fused *to, bool keeps,
                           hd_fused *out) {
  hd_handover how;
  const char *reason = reason_from_orders(f, from, hd_fused_task(to));
  if (!reason) reason = find_handover(f, from, hd_fused_task(to), keeps, &how);
  if (!reason && hd_is_only_a_copy(f->program, from) && hd_is_only_a_copy(f->program, to))
    reason = "both are copies";
  if (!reason) reason = reason_from_devices(f, from, to);
  return reason ? reason : merge(f, from, to, how, out);
}
