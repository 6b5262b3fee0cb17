// A loop is run once for all its rounds, with a symbol that counts them. Its first round suggests
// by how much each register steps, and which tests keep it going. Those guesses are then proved by
// induction, and any that fails is dropped. A loop whose registers do not step evenly, as where one
// doubles, is peeled instead.
#include "engine/footprint/machine.h"

enum { MOST_PEELS = 40, GUESSED_ROUNDS = 16, MOST_DEPTH = 32 };
#define MOST_ROUNDS HD_POWER(56)

// What a round does to a live register.
typedef struct {
  hd_wide step;
  bool varies;  // It has no step.
  uint64_t pointers;
} induction;

typedef struct {
  hd_symbolic_machine *m;
  const hd_path *entry;
  const hd_ids *live;
  induction *inductions;  // In the order of `live`.
  uint32_t counter;       // A symbol.
  hd_affines tests;       // Round k is followed by another only if none is negative.
  bool is_irregular;      // Something varies that is not data.
} hypothesis;

static hd_round run_body(hd_symbolic_machine *m, const hd_path *path, hd_affines *tests) {
  hd_round round = {path->block, m->slice->blocks.items[path->block].loop_end, .tests = tests};
  hd_run_round(m, &round, path);
  return round;
}

// The sections may have moved.
static void go_back_to(hd_symbolic_machine *m, hd_footprint earlier) {
  m->found.sections.count = earlier.sections.count;
  earlier.sections = m->found.sections;
  m->found.functions.count = earlier.functions.count;
  earlier.functions = m->found.functions;
  m->found = earlier;
}

// ---- Induction variables

static bool find_step(const hd_symbolic *from, const hd_symbolic *to, hd_wide *out) {
  *out = from && to ? to->form.constant - from->form.constant : 0;
  return from == to || (from && to && !from->test && !to->test && from->pointers == to->pointers &&
                        hd_affine_same_terms(&from->form, &to->form));
}

// Whether each path that goes round again has changed the registers as was supposed.
static bool check_steps(hypothesis *h, const hd_path *start, const hd_path *again) {
  bool holds = true;
  for (; again; again = again->next)
    for (uint32_t k = 0; k < h->live->count; k++) {
      const hd_symbolic *to = again->registers[h->live->items[k]];
      induction *own = &h->inductions[k];
      hd_wide step;
      uint64_t pointers = to ? to->pointers : 0;
      if (to && !pointers && own->pointers) pointers = HD_OTHER_POINTER;
      if (pointers && !own->pointers) pointers |= HD_OTHER_POINTER;
      if (own->varies
              ? !(pointers & ~own->pointers)
              : find_step(start->registers[h->live->items[k]], to, &step) && step == own->step)
        continue;
      *own = (induction){0, true, own->pointers | pointers};
      h->is_irregular |= to && hd_value_kind(h->m, to) == HD_INDEX;
      holds = false;
    }
  return holds;
}

static hypothesis guess(hd_symbolic_machine *m, const hd_path *entry, const hd_path *again) {
  hypothesis h = {.m = m, .entry = entry, .live = &m->slice->blocks.items[entry->block].live};
  h.inductions = HD_NEW_ARRAY(m->arena, induction, h.live->count);
  for (uint32_t k = 0; k < h.live->count; k++) {
    const hd_symbolic *from = entry->registers[h.live->items[k]];
    find_step(from, again->registers[h.live->items[k]], &h.inductions[k].step);
    h.inductions[k].pointers = from ? from->pointers : 0;
  }
  check_steps(&h, entry, again);
  h.counter = m->symbols.all.count;
  HD_PUSH(m->arena, m->symbols.all, (hd_symbol){{0, 0}, HD_INDEX, NULL});
  return h;
}

// The path at the start of the round that the counter names.
static hd_path *suppose(const hypothesis *h) {
  hd_symbolic_machine *m = h->m;
  hd_path *path = hd_copy_path(m, h->entry);
  hd_affine counter = hd_affine_symbol(h->counter);
  for (uint32_t k = 0; k < h->live->count; k++) {
    induction *own = &h->inductions[k];
    const hd_symbolic **value = &path->registers[h->live->items[k]];
    if (!own->varies && !own->step) continue;
    hd_affine form = own->varies ? counter : (*value)->form;
    own->varies = own->varies || !hd_affine_add(&form, &counter, own->step);
    *value = hd_make_value(m, own->varies ? hd_any_number(m, 64) : form, own->pointers);
  }
  return path;
}

// ---- The number of rounds

static hd_affine for_round_before(const hypothesis *h, hd_affine test) {
  test.constant -= hd_affine_factor(&test, h->counter);
  return test;
}

// Keeps the tests that are on the counter and on what was known at the entry, and that hold before
// the first round. Returns whether one more round would make more of them hold.
static bool find_tests(hypothesis *h) {
  hd_symbolic_machine *m = h->m;
  hd_footprint before = m->found;
  hd_affines seen = {0};
  hd_path *start = suppose(h);
  check_steps(h, start, run_body(m, start, &seen).again);
  go_back_to(m, before);
  bool lacks_some = false;
  for (const hd_affine *test = seen.items; test < seen.items + seen.count; test++) {
    if (!test->count || test->symbols[test->count - 1] > h->counter) continue;
    hd_affine first = for_round_before(h, *test), counter = hd_affine_symbol(h->counter);
    hd_affine_drop(&first, &counter);
    bool is_new = hd_range_of(&m->symbols, &h->entry->condition, &first).lo >= 0;
    lacks_some |= !is_new;
    for (uint32_t t = 0; is_new && t < h->tests.count; t++)
      is_new = !hd_affine_equal(&h->tests.items[t], test);
    if (is_new) HD_PUSH(m->arena, h->tests, *test);
  }
  return lacks_some;
}

static void constrain_by_tests(const hypothesis *h, hd_path *path, bool on_data) {
  hd_symbols *symbols = &h->m->symbols;
  for (uint32_t t = 0; t < h->tests.count; t++) {
    hd_affine test = for_round_before(h, h->tests.items[t]);
    if ((hd_kind_of(symbols, &test) == HD_DATA) == on_data)
      symbols->is_overwhelmed |=
          !hd_constrain(symbols, &path->condition, &test, (hd_range){0, HD_ENDLESS});
  }
}

// Returns the most rounds, or a guess where data decides.
static double bound_counter(const hypothesis *h, hd_path *path) {
  hd_symbols *symbols = &h->m->symbols;
  hd_affine counter = hd_affine_symbol(h->counter);
  symbols->all.items[h->counter] = (hd_symbol){{0, MOST_ROUNDS}, HD_INDEX, NULL};
  constrain_by_tests(h, path, false);
  hd_wide last = hd_range_of(symbols, &path->condition, &counter).hi;
  constrain_by_tests(h, path, true);
  if (last < MOST_ROUNDS) return (double)last + 1;
  symbols->all.items[h->counter].kind = HD_DATA;
  return GUESSED_ROUNDS;
}

static bool check_tests(hypothesis *h, const hd_path *again) {
  uint32_t count = h->tests.count;
  for (; again; again = again->next)
    for (uint32_t t = h->tests.count; t-- > 0;)
      if (hd_range_of(&h->m->symbols, &again->condition, &h->tests.items[t]).lo < 0)
        h->tests.items[t] = h->tests.items[--h->tests.count];
  return h->tests.count == count;
}

// Whether the tests alone end the loop, so that it has every round that they allow.
static bool tests_decide(const hypothesis *h, const hd_path *exits) {
  for (; exits; exits = exits->next) {
    bool fails_one = false;
    for (uint32_t t = 0; t < h->tests.count; t++)
      fails_one |= hd_range_of(&h->m->symbols, &exits->condition, &h->tests.items[t]).hi < 0;
    if (!fails_one) return false;
  }
  return true;
}

// At an exit, an equation often gives the counter's value.
static void eliminate_counter(const hypothesis *h, hd_path *exit) {
  hd_symbolic_machine *m = h->m;
  hd_substitution solved = {.from = hd_affine_symbol(h->counter)};
  bool is_solved = false;
  for (uint32_t c = exit->condition.constraint_count; !is_solved && c-- > 0;) {
    const hd_constraint *own = &exit->condition.constraints[c];
    int64_t factor = hd_affine_factor(own->form, h->counter);
    solved.to = solved.from;
    solved.to.constant = factor * own->range.lo;
    is_solved = own->range.lo == own->range.hi && (factor == 1 || factor == -1) &&
                hd_affine_add(&solved.to, own->form, -factor);
  }
  if (!is_solved || hd_has_replaced_symbol(&exit->condition, &solved.from)) return;
  hd_add_substitution(&m->symbols, &exit->condition, solved);
  hd_condition only = {.substitutions = &solved, .substitution_count = 1};
  const hd_ids *live = &m->slice->blocks.items[exit->block].live;
  for (uint32_t k = 0; k < live->count; k++) {
    const hd_symbolic **value = &exit->registers[live->items[k]];
    if (*value && hd_affine_factor(&(*value)->form, h->counter))
      *value =
          hd_make_value(m, hd_substitute(&m->symbols, &only, &(*value)->form), (*value)->pointers);
  }
}

// ---- Loops

static void settle(const hypothesis *h, const hd_round *round, uint32_t first_section,
                   double round_count) {
  hd_symbolic_machine *m = h->m;
  bool is_exact = tests_decide(h, round->exits);
  double cycles = 0;
  for (uint32_t s = first_section; !is_exact && s < m->found.sections.count; s++)
    m->found.sections.items[s].is_exact = m->found.sections.items[s].is_reached = false;
  for (const hd_path *again = round->again; again; again = again->next)
    cycles = HD_MAX(cycles, again->cycles);
  for (hd_path *exit = round->exits; exit; exit = exit->next) {
    exit->condition.is_exact &= is_exact;
    exit->cycles += h->entry->cycles + cycles * (round_count - 1);
    if (exit->block != HD_NONE) eliminate_counter(h, exit);
  }
}

static hd_path *run_all_rounds(hypothesis *h) {
  hd_symbolic_machine *m = h->m;
  for (hd_footprint before = m->found; !hd_has_given_up(m); go_back_to(m, before)) {
    hd_path *start = suppose(h);
    double round_count = bound_counter(h, start);
    start->weight *= round_count;
    start->cycles = 0;
    hd_round round = run_body(m, start, NULL);
    // A register that steps otherwise spoils the tests, so those are judged last.
    if (!check_steps(h, start, round.again) || !check_tests(h, round.again)) continue;
    settle(h, &round, before.sections.count, round_count);
    return round.exits;
  }
  return NULL;
}

static void move_paths(hd_path *from, hd_path **to) {
  for (hd_path *path; (path = from); *to = path) {
    from = path->next;
    path->next = *to;
  }
}

// Often only the first round differs from the rest, so the second gets a try too.
static void run_from(hd_symbolic_machine *m, const hd_path *path, uint32_t peel_count,
                     hd_path **exits) {
  hd_footprint before = m->found;
  hd_round first = run_body(m, path, NULL);
  bool may_peel = m->is_thorough && peel_count < MOST_PEELS;
  if (first.again && (!may_peel || peel_count < 2)) {
    hypothesis h = guess(m, path, first.again);
    bool lacks_tests = !(may_peel && h.is_irregular) && find_tests(&h);
    if (!(may_peel && h.is_irregular) && !(lacks_tests && !peel_count)) {
      go_back_to(m, before);
      move_paths(run_all_rounds(&h), exits);
      return;
    }
  }
  move_paths(first.exits, exits);
  for (const hd_path *again = first.again; again && !hd_has_given_up(m); again = again->next)
    run_from(m, again, again->next || again != first.again ? peel_count * 2 + 1 : peel_count + 1,
             exits);
}

hd_path *hd_run_loop(hd_symbolic_machine *m, hd_path *path) {
  hd_path *exits = NULL;
  uint32_t count = 0, symbol_count = m->symbols.all.count, path_count = m->path_count;
  double weight = 0;
  if ((m->symbols.is_overwhelmed |= ++m->loop_depth > MOST_DEPTH)) return NULL;
  run_from(m, path, 0, &exits);
  m->loop_depth--;
  m->path_count = path_count;
  for (const hd_path *exit = exits; exit; exit = exit->next) count++, weight += exit->weight;
  hd_open_fork(m, path, count)->symbol_count = symbol_count;
  for (hd_path *exit = exits; exit; exit = exit->next) {
    exit->fork = path->fork;
    exit->weight *= weight > 0 ? path->weight / weight : 0;
  }
  return exits;
}
