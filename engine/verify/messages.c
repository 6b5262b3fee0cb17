// Ranks cannot deadlock, even if every send blocks, where both ends of each message are in groups
// of one number and each rank takes its groups in rising order: the lowest group that is left can
// then always finish. Every rank runs the same rounds and branches, so one round of each block
// shows it all. O(messages).
#include "engine/base/table.h"
#include "engine/verify/proofs.h"
#include "engine/verify/verify.h"

// ---- All ranks

typedef struct {
  const hd_message_group *group;
  const hd_message *message;
} send;

// The sends from one rank to another.
typedef struct {
  HD_VEC(send) sends;
  uint32_t from, to, received_count;
} queue;

typedef struct {
  hd_table ids;  // By both ranks.
  HD_VEC(queue) queues;
  hd_arena *arena;
} matcher;

static queue *queue_of(matcher *m, uint32_t from, uint32_t to) {
  const uint32_t key[] = {from, to};
  uint32_t *id = hd_table_slot(&m->ids, key, sizeof key, m->arena);
  if (*id == HD_NONE) {
    *id = m->queues.count;
    HD_PUSH(m->arena, m->queues, (queue){.from = from, .to = to});
  }
  return &m->queues.items[*id];
}

static bool is_same_view(const hd_view *a, const hd_view *b) {
  return a && b ? hd_views_coincide(a, b) : a == b;
}

static hd_status list_sends(matcher *m, uint32_t rank, const hd_message_groups *groups,
                            hd_error *err) {
  for (const hd_message_group *g = groups->items; g < groups->items + groups->count; g++) {
    if (g > groups->items && g->number <= g[-1].number)
      return HD_OBJECT(err, HD_NOWHERE,
                       "rank %u takes group %u after group %u, so the ranks may deadlock", rank,
                       g->number, g[-1].number);
    for (const hd_message *own = g->messages.items; own < g->messages.items + g->messages.count;
         own++) {
      queue *q = own->is_sent ? queue_of(m, rank, own->peer) : NULL;
      if (q) HD_PUSH(m->arena, q->sends, (send){g, own});
    }
  }
  return HEDDLE_OK;
}

static hd_status match_receives(matcher *m, uint32_t rank, const hd_message_group *g,
                                hd_error *err) {
  for (const hd_message *own = g->messages.items; own < g->messages.items + g->messages.count;
       own++) {
    if (own->is_sent) continue;
    queue *q = queue_of(m, own->peer, rank);
    const send *sent =
        q->received_count < q->sends.count ? &q->sends.items[q->received_count++] : NULL;
    if (!sent || sent->group->number != g->number || sent->group->block != g->block)
      return HD_OBJECT(err, HD_NOWHERE,
                       "in group %u, rank %u waits for a message that rank %u does not send then",
                       g->number, rank, own->peer);
    if (!is_same_view(sent->message->source, own->source) || sent->message->serves != own->serves)
      return HD_OBJECT(err, HD_NOWHERE,
                       "in group %u, rank %u expects other elements than rank %u sends", g->number,
                       rank, own->peer);
  }
  return HEDDLE_OK;
}

hd_status hd_verify_messages(const hd_message_groups *groups, uint32_t rank_count, hd_arena *arena,
                             hd_error *err) {
  matcher m = {.arena = hd_arena_child(arena)};
  for (uint32_t rank = 0; rank < rank_count; rank++)
    HD_TRY(list_sends(&m, rank, &groups[rank], err));
  for (uint32_t rank = 0; rank < rank_count; rank++)
    for (uint32_t i = 0; i < groups[rank].count; i++)
      HD_TRY(match_receives(&m, rank, &groups[rank].items[i], err));
  for (const queue *q = m.queues.items; q < m.queues.items + m.queues.count; q++)
    if (q->received_count < q->sends.count)
      return HD_OBJECT(err, HD_NOWHERE, "rank %u sends a message that rank %u never receives",
                       q->from, q->to);
  hd_arena_clear(m.arena);
  return HEDDLE_OK;
}

// ---- One rank's plan. Its last use orders each group after the one before, by the proof of order.

typedef struct {
  const hd_plan *plan;
  const hd_message **contents;  // By buffer: the message that is in it.
  const hd_step *last;          // Of the groups so far.
  uint32_t group_count;
} walker;

static bool takes_its_group(walker *w, const hd_step *step, uint32_t block) {
  const hd_message_groups *groups = w->plan->groups;
  if (w->group_count == groups->count || step->group != &groups->items[w->group_count++] ||
      step->group->block != block || step->use_count != step->group->messages.count + 1)
    return false;
  const hd_use *turn = &step->uses[step->use_count - 1],
               *last = w->last ? &w->last->uses[w->last->use_count - 1] : turn;
  bool holds = turn->mode & HD_WRITE && turn->place == last->place &&
               is_same_view(&turn->view, &last->view) && !hd_box_is_empty(&turn->view.box);
  w->last = step;
  for (uint32_t i = 0; i + 1 < step->use_count; i++) {
    const hd_message *message = &step->group->messages.items[i];
    const hd_use *use = &step->uses[i];
    uint64_t bytes = message->source ? hd_view_bytes(w->plan->program, message->source) : 1;
    holds &= hd_view_bytes(w->plan->program, &use->view) == bytes &&
             bytes == w->plan->program->buffers.items[use->view.buffer].bytes;
    if (message->source && message->is_sent)
      holds &= use->mode == HD_READ && w->contents[use->view.buffer] == message;
    else
      holds &= (use->mode & HD_WRITE) != 0;
    w->contents[use->view.buffer] = message->is_sent ? NULL : message;
  }
  return holds;
}

// A message for a `copy` task is the part of its source that goes with the step's target.
static bool unpacks_its_message(const walker *w, const hd_step *step) {
  const hd_message *message = step->message;
  hd_view wanted = step->uses[0].view;
  if (step->tasks.count) {
    const hd_task *task = &w->plan->program->tasks.items[step->tasks.items[0]];
    if (task->kind != HD_TASK_COPY || step->tasks.items[0] != message->serves ||
        wanted.buffer != task->accesses[0].view.buffer)
      return false;
    wanted = hd_view_matching(&task->accesses[1].view, &task->accesses[0].view, &wanted.box);
  }
  return w->contents[step->uses[1].view.buffer] == message && step->serves == message->serves &&
         is_same_view(&wanted, message->source);
}

static bool is_right(walker *w, const hd_step *step, uint32_t block) {
  if (step->kind == HD_STEP_MESSAGES) return takes_its_group(w, step, block);
  if (step->kind == HD_STEP_UNPACK) return unpacks_its_message(w, step);
  if (step->kind != HD_STEP_PACK) return true;
  w->contents[step->uses[0].view.buffer] = step->message;
  return step->serves == step->message->serves &&
         is_same_view(&step->uses[1].view, step->message->source);
}

static const hd_step *find_wrong_step(walker *w, uint32_t block) {
  const hd_items *items = &w->plan->blocks[block].items;
  for (const hd_item *item = items->items; item < items->items + items->count; item++) {
    const hd_step *wrong = item->is_block ? find_wrong_step(w, item->id) : NULL;
    if (wrong) return wrong;
    const hd_segment *segment = item->is_block ? NULL : &w->plan->segments.items[item->id];
    for (uint32_t s = segment ? segment->first : 0; segment && s < segment->end; s++)
      if (!is_right(w, &w->plan->steps.items[s], block)) return &w->plan->steps.items[s];
  }
  return NULL;
}

hd_status hd_prove_own_messages(const hd_plan *plan, hd_arena *arena, hd_error *err) {
  if (!plan->groups) return HEDDLE_OK;
  walker w = {plan,
              .contents = HD_NEW_ARRAY(arena, const hd_message *, plan->program->buffers.count)};
  const hd_step *wrong = find_wrong_step(&w, 0);
  if (wrong)
    return HD_OBJECT(err, hd_step_pos(plan->program, wrong),
                     "'%s' is not what the other ranks expect",
                     hd_step_name(plan->program, wrong, arena));
  return w.group_count == plan->groups->count
             ? HEDDLE_OK
             : HD_OBJECT(err, HD_NOWHERE, "a group of messages is missing");
}
