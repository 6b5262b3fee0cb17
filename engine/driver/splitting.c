// The split pass: expands the graph again for each way to cut its nodes, and keeps the one whose
// placement is estimated to be fastest. It uses no profile, so that a profile's nodes stay the
// same.
#include "engine/driver/stages.h"

// Parts bring copies and launches, whose cost the estimates do not show in full.
static const double LEAST_GAIN = 1.2;

typedef struct {
  hd_compilation c;
  hd_arena *arena;
  double makespan_ns;
  double even_ns;  // If all the devices shared its work evenly.
} candidate;

// A part must not fall back on its declaration, which may be wrong.
static hd_status check_parts(const hd_driver *d, const hd_program *program) {
  for (const hd_task *t = program->tasks.items; t < program->tasks.items + program->tasks.count;
       t++)
    if (t->launch && t->launch->kernel >= d->unsplit.program->kernels.count &&
        hd_is_wholly_trusted(t->footprint))
      return HD_INVALID(d->err, t->pos, "node '%s' cannot be split: %s", t->name,
                        t->footprint->trust);
  return HEDDLE_OK;
}

// A part may cover nothing but a gap in a temp, which is no error if it is none for the whole.
static hd_status inherit_gaps(const hd_driver *d, hd_arena *arena, hd_program *program) {
  const hd_program *whole;
  HD_TRY(hd_refuse_with_lines(d, hd_check_defined(d->unsplit.program, arena, &whole, d->err)));
  for (uint32_t b = 0; b < whole->listed_buffer_count; b++)
    program->buffers.items[b].has_gaps = whole->buffers.items[b].has_gaps;
  return HEDDLE_OK;
}

static hd_status expand_candidate(const hd_driver *d, const hd_splitting *splitting,
                                  candidate *made) {
  hd_compilation *c = &made->c;
  hd_program *program;
  *c = d->unsplit;
  if (!splitting->split_count) return HEDDLE_OK;
  HD_TRY(hd_expand_again(c, splitting->splits, made->arena, &program, d->err));
  HD_TRY(inherit_gaps(d, made->arena, program));
  c->declared = c->program = program;
  program->split_notes = splitting->notes;
  hd_add_part_kernels(splitting, made->arena, program, c);
  HD_TRY(hd_derive_footprints(program, &c->info, &c->machine, made->arena, &c->program, d->err));
  return check_parts(d, c->program);
}

// False where a pass fails, which the real run will report.
static bool estimate(const hd_driver *d, candidate *own) {
  hd_compilation c = own->c;
  hd_arena *arena = hd_arena_child(own->arena);
  hd_driver trial = hd_driver_make(&c, arena, d->err);
  c.overrides = NULL;
  bool is_placed = hd_pass_check(&trial) == HEDDLE_OK && hd_pass_fuse(&trial) == HEDDLE_OK &&
                   hd_pass_dependences(&trial) == HEDDLE_OK && !trial.go_back_to &&
                   hd_pass_place(&trial) == HEDDLE_OK;
  own->makespan_ns = is_placed ? trial.placement.makespan_ns : INFINITY;
  own->even_ns = is_placed ? hd_even_makespan_ns(trial.program, &trial.costs) : INFINITY;
  hd_arena_clear(arena);
  return is_placed;
}

static void note_all_whole(hd_split_notes notes, const char *why, hd_arena *arena,
                           hd_compilation *c) {
  hd_program *program = HD_COPY_ARRAY(arena, hd_program, c->program, 1);
  for (const hd_split_note *note = notes.items; note < notes.items + notes.count; note++)
    HD_PUSH(arena, program->split_notes,
            (hd_split_note){note->name, note->is_split ? why : hd_strdup(arena, note->why), false});
  c->program = program;
}

// Fewer parts are tried while that gains.
static void choose(const hd_driver *d, const hd_splitting *asked, candidate *best) {
  const hd_compilation *whole = &d->unsplit;
  hd_paths paths = hd_find_paths(&whole->machine, d->scratch);
  hd_costs costs = hd_estimate_costs(whole->program, &whole->info, &paths, d->scratch);
  bool must_split = d->split_goal == HD_SPLIT_TO_FIT;
  if (!must_split && (!hd_has_long_splittables(whole->program, &costs) || !estimate(d, best) ||
                      best->makespan_ns <= best->even_ns * LEAST_GAIN))
    return;
  double bar_ns = must_split ? INFINITY : best->makespan_ns / LEAST_GAIN, last_ns = INFINITY;
  for (uint32_t count = whole->machine.device_count, parts = count; parts > 1; parts /= 2) {
    candidate other = {.arena = hd_arena_child(d->arena), .makespan_ns = INFINITY};
    hd_splitting splitting = hd_choose_splits(whole->program, &whole->info, &whole->machine, &costs,
                                              asked, parts, must_split, other.arena);
    bool has_failed =
        splitting.split_count > asked->split_count &&
        (expand_candidate(d, &splitting, &other) != HEDDLE_OK || !estimate(d, &other));
    if (other.makespan_ns < bar_ns) {
      *best = other;
      bar_ns = other.makespan_ns / LEAST_GAIN;
    } else {
      if (parts == count)
        note_all_whole(splitting.notes,
                       has_failed ? hd_strdup(d->arena, hd_error_message(d->err))
                                  : "its parts would be no faster",
                       d->arena, &best->c);
      hd_arena_clear(other.arena);
    }
    if (must_split || other.makespan_ns >= last_ns || other.makespan_ns == INFINITY) return;
    last_ns = other.makespan_ns;
  }
}

hd_status hd_pass_split(hd_driver *d) {
  hd_compilation *c = d->c;
  if (!c->overrides || !c->program->splittables.count) return HEDDLE_OK;
  if (!d->unsplit.program) d->unsplit = *c;
  const hd_compilation *whole = &d->unsplit;
  hd_splitting asked;
  candidate best = {.arena = d->arena};
  HD_TRY(hd_refuse_with_lines(d, hd_split_as_asked(whole->program, &whole->info, &whole->machine,
                                                   d->arena, &asked, d->err)));
  HD_TRY(expand_candidate(d, &asked, &best));
  if (d->split_goal == HD_SPLIT_NO_MORE)
    note_all_whole(c->program->split_notes, "memory is too short for its parts to be faster",
                   d->arena, &best.c);
  else if (whole->machine.device_count > 1 &&
           ((whole->rewrites && !whole->avoids_splits) || d->split_goal == HD_SPLIT_TO_FIT))
    choose(d, &asked, &best);
  d->has_chosen_splits = best.arena != d->arena;
  hd_arena_clear(d->scratch);
  *c = best.c;
  return hd_assemble_part_kernels(d);
}
