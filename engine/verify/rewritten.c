// A rewritten plan is right if it runs the steps of its original, each as often, in an order that
// keeps every edge, wait and record. It may add order, which never makes a plan wrong or stuck,
// since its edges go forward and its waits are for earlier launches.
#include "engine/verify/proofs.h"

// Where a step of a piece went.
typedef struct {
  uint32_t step, lane, position;
} seat;

typedef struct {
  const hd_plan *plan, *original;
  uint32_t *stand_ins;  // By the original's event: the one that is recorded in its place.
  uint32_t *marks;      // By step: the latest step that it was found to precede.
  uint32_t *settled;    // By step: all of its segment before this precedes it.
  hd_ids frontier;      // Steps that precede the current one, whose own preds are not yet marked.
  hd_arena *arena, *scratch;
  hd_error *err;

  // Of the current segment. Its pieces' steps are counted through, with one more after each piece
  // that stands for its end.
  const hd_segment *segment;
  uint32_t *piece_starts;
  seat *seats;
  uint32_t *passed;  // For one without a seat: the latest member that it was found to precede.
  uint32_t member_count;
} prover;

static const hd_segment *piece_of(const prover *p, uint32_t piece) {
  return &p->original->segments.items[p->segment->pieces.items[piece]];
}

static uint32_t number_of(const prover *p, uint32_t piece, uint32_t step) {
  return p->piece_starts[piece] + step - piece_of(p, piece)->first;
}

static hd_status object(const prover *p, uint32_t original_step, const char *fault) {
  const hd_step *step = &p->original->steps.items[original_step];
  return HD_OBJECT(p->err, hd_step_pos(p->plan->program, step), "once rewritten, '%s' %s",
                   hd_step_name(p->plan->program, step, p->arena), fault);
}

// ---- Every step has one seat

static bool may_hold(const hd_step *step, const hd_step *member) {
  if (step->kind == HD_STEP_BATCH)
    return member->kind != HD_STEP_JOIN && member->kind != HD_STEP_TEST;
  if (step->kind == HD_STEP_MERGED_COPY) return hd_step_is_copy(member);
  return step->members.count == 1 && step->kind == member->kind && step->uses == member->uses;
}

// The backend copies from the first member's addresses, as many bytes as all of them have.
static bool is_one_stretch(const prover *p, const hd_step *merged) {
  const hd_program *program = p->plan->program;
  const hd_use *start = p->original->steps.items[merged->members.items[0].step].uses;
  uint64_t done = 0;
  for (uint32_t i = 0; i < merged->members.count; i++) {
    const hd_use *uses = p->original->steps.items[merged->members.items[i].step].uses;
    for (uint32_t side = 0; side < 2; side++)
      if (uses[side].address.allocation != start[side].address.allocation ||
          uses[side].address.offset != start[side].address.offset + done ||
          !hd_view_is_contiguous(program, &uses[side].view))
        return false;
    done += hd_view_bytes(program, &uses[0].view);
  }
  return merged->uses == start;
}

static hd_status seat_members(prover *p, uint32_t id) {
  const hd_step *step = &p->plan->steps.items[id];
  for (uint32_t i = 0, lane = 0; i < step->members.count; i++) {
    const hd_member *m = &step->members.items[i];
    const hd_step *member = &p->original->steps.items[m->step];
    if (m->piece >= p->segment->pieces.count || m->step < piece_of(p, m->piece)->first ||
        m->step >= piece_of(p, m->piece)->end || !may_hold(step, member) ||
        step->device != member->device)
      return object(p, m->step, "is out of place");
    seat *own = &p->seats[number_of(p, m->piece, m->step)];
    if (own->position) return object(p, m->step, "runs twice");
    lane += !m->continues_lane;
    *own = (seat){id, lane, i + 1};
    if (member->record == HD_NONE) continue;
    if (step->record == HD_NONE) return object(p, m->step, "has lost its record");
    p->stand_ins[member->record] = step->record;
  }
  if (step->kind != HD_STEP_MERGED_COPY || is_one_stretch(p, step)) return HEDDLE_OK;
  return object(p, step->members.items[0].step, "is merged with a copy that is not its neighbour");
}

static hd_status seat_segment(prover *p) {
  const hd_segment *segment = p->segment;
  p->piece_starts = HD_NEW_ARRAY(p->scratch, uint32_t, segment->pieces.count + 1);
  for (uint32_t i = 0; i < segment->pieces.count; i++)
    p->piece_starts[i + 1] = p->piece_starts[i] + piece_of(p, i)->end - piece_of(p, i)->first + 1;
  p->seats = HD_NEW_ARRAY(p->scratch, seat, p->piece_starts[segment->pieces.count]);
  p->passed = HD_NEW_ARRAY(p->scratch, uint32_t, p->piece_starts[segment->pieces.count]);
  for (uint32_t id = segment->first; id < segment->end; id++) HD_TRY(seat_members(p, id));
  for (uint32_t i = 0; i < segment->pieces.count; i++) {
    for (uint32_t s = piece_of(p, i)->first; s < piece_of(p, i)->end; s++) {
      const hd_step *step = &p->original->steps.items[s];
      bool is_idle = step->kind == HD_STEP_JOIN && !step->waits.count && step->record == HD_NONE;
      if (!is_idle && !p->seats[number_of(p, i, s)].position) return object(p, s, "does not run");
    }
  }
  return HEDDLE_OK;
}

// ---- Every edge holds

static void mark_preds(prover *p, uint32_t of, uint32_t now) {
  const hd_ids *preds = &p->plan->steps.items[of].preds;
  for (uint32_t i = 0; i < preds->count; i++) {
    if (p->marks[preds->items[i]] == now) continue;
    p->marks[preds->items[i]] = now;
    HD_PUSH(p->arena, p->frontier, preds->items[i]);
  }
}

// Searches back from `now`, but only through steps later than the one that is sought.
static bool precedes(prover *p, uint32_t earlier, uint32_t now) {
  for (uint32_t i = 0; earlier >= p->settled[now] && p->marks[earlier] != now;) {
    if (i == p->frontier.count) return false;
    uint32_t step = p->frontier.items[i];
    if (step < earlier) {
      i++;
      continue;
    }
    p->frontier.items[i] = p->frontier.items[--p->frontier.count];
    mark_preds(p, step, now);
  }
  return true;
}

static bool open_step(prover *p, uint32_t id) {
  const hd_step *step = &p->plan->steps.items[id];
  uint32_t settled = p->segment->first;
  for (uint32_t i = 0; i < step->preds.count; i++) {
    uint32_t pred = step->preds.items[i];
    if (pred < p->segment->first || pred >= id) return false;
    settled = HD_MAX(settled, p->settled[pred]);
  }
  p->frontier.count = 0;
  mark_preds(p, id, id);
  while (settled < id && p->marks[settled] == id) settled++;
  p->settled[id] = settled;
  // An early launch waits by itself, and for one kernel only.
  return !step->is_early || (step->kind == HD_STEP_BATCH && step->overlaps && !step->waits.count &&
                             step->preds.count == 1 &&
                             p->plan->steps.items[step->preds.items[0]].kind == HD_STEP_BATCH);
}

static bool follows_sources(prover *p, const seat *own, uint32_t piece, uint32_t step);

static bool follows(prover *p, const seat *own, uint32_t piece, uint32_t step) {
  uint32_t number = number_of(p, piece, step);
  const seat *other = &p->seats[number];
  if (other->position && other->step == own->step)
    return other->lane == own->lane && other->position < own->position;
  if (other->position) return precedes(p, other->step, own->step);
  if (p->passed[number] == p->member_count) return true;
  p->passed[number] = p->member_count;
  return follows_sources(p, own, piece, step);
}

// `step` may be the end of the piece.
static bool follows_sources(prover *p, const seat *own, uint32_t piece, uint32_t step) {
  const hd_segment *segment = piece_of(p, piece);
  bool is_end = step == segment->end;
  uint32_t count =
      is_end ? segment->end - segment->first : p->original->steps.items[step].preds.count;
  for (uint32_t i = 0; i < count; i++)
    if (!follows(p, own, piece,
                 is_end ? segment->first + i : p->original->steps.items[step].preds.items[i]))
      return false;
  return count || !piece || follows(p, own, piece - 1, piece_of(p, piece - 1)->end);
}

static hd_status prove_segment(prover *p, const hd_segment *segment) {
  p->segment = segment;
  HD_TRY(seat_segment(p));
  for (uint32_t id = segment->first; id < segment->end; id++) {
    const hd_members *members = &p->plan->steps.items[id].members;
    if (!open_step(p, id))
      return HD_OBJECT(p->err, HD_NOWHERE, "rewritten step %u is badly linked", id);
    for (const hd_member *m = members->items; m < members->items + members->count; m++) {
      p->member_count++;
      if (!follows_sources(p, &p->seats[number_of(p, m->piece, m->step)], m->piece, m->step))
        return object(p, m->step, "may start before a step that it follows has ended");
    }
  }
  hd_arena_clear(p->scratch);
  return HEDDLE_OK;
}

// ---- Every wait holds

static bool keeps_waits(const prover *p, const hd_waits *now, const hd_waits *before) {
  for (const hd_wait *wait = before->items; wait < before->items + before->count; wait++) {
    uint32_t event = p->stand_ins[wait->event] == HD_NONE ? wait->event : p->stand_ins[wait->event];
    uint32_t i = 0;
    while (i < now->count && now->items[i].event != event) i++;
    if (i == now->count) return false;
  }
  return true;
}

static hd_status prove_waits(const prover *p) {
  const hd_plan *plan = p->plan;
  for (const hd_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count;
       step++)
    for (const hd_member *m = step->members.items; m < step->members.items + step->members.count;
         m++)
      if (!keeps_waits(p, &step->waits, &p->original->steps.items[m->step].waits))
        return object(p, m->step, "has lost a wait");
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    const hd_segment *segment = &plan->segments.items[id];
    for (uint32_t i = 0; i < segment->pieces.count; i++) {
      const hd_segment *piece = &p->original->segments.items[segment->pieces.items[i]];
      if (piece->device != segment->device || !keeps_waits(p, &segment->waits, &piece->waits) ||
          (piece->record != HD_NONE && piece->record != segment->record))
        return HD_OBJECT(p->err, HD_NOWHERE, "rewritten segment %u has lost a wait or a record",
                         id);
    }
  }
  return HEDDLE_OK;
}

hd_status hd_prove_rewritten(const hd_plan *plan, hd_arena *arena, hd_error *err) {
  prover p = {.plan = plan,
              .original = plan->original,
              .stand_ins = hd_new_ids(arena, plan->original->event_segments.count),
              .marks = hd_new_ids(arena, plan->steps.count),
              .settled = HD_NEW_ARRAY(arena, uint32_t, plan->steps.count),
              .arena = arena,
              .scratch = hd_arena_child(arena),
              .err = err};
  for (uint32_t id = 0; id < plan->segments.count; id++)
    HD_TRY(prove_segment(&p, &plan->segments.items[id]));
  return prove_waits(&p);
}
