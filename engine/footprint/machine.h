// What the files of the symbolic execution share.
//
// A *path* stands for all the threads, and rounds of loops, that meet its condition. Where they
// disagree on a branch, or on the case of a `min`, a `%` or an overflow, it forks. The paths of a
// fork join again where they meet, unless that would lose what their registers say.
#ifndef HD_FOOTPRINT_MACHINE_H
#define HD_FOOTPRINT_MACHINE_H

#include "engine/footprint/conditions.h"
#include "engine/footprint/slice.h"

// Among a value's `pointers`: it may also be none of the launch's.
#define HD_OTHER_POINTER (UINT64_C(1) << HD_MOST_POINTERS)

enum { HD_MOST_FORKS_BY_CHOICE = 48 };

// What a register holds, modulo its size.
typedef struct {
  hd_affine form;
  uint64_t pointers;     // If not 0, the form is an offset from one of these.
  struct hd_test *test;  // For a predicate, in the place of the form; or NULL.
} hd_symbolic;

// A predicate is decided only where it is used.
typedef struct hd_test {
  hd_ptx_mode mode;  // A comparison of two numbers, or HD_DOT_AND, _OR or _XOR of two predicates.
  hd_ptx_type type;
  const hd_symbolic *a, *b;
  uint32_t depth;
  uint32_t symbol_count;  // It has no later ones.
  uint32_t outcome;       // A symbol that stands for it where it cannot be decided; or HD_NONE.
} hd_test;

// A load or a store that each of a path's threads has made.
typedef struct hd_made_access {
  const struct hd_made_access *earlier;
  const hd_ptx_instruction *instruction;
  hd_symbolic address;
} hd_made_access;

// What the paths that come from one have in common.
typedef struct hd_fork {
  const struct hd_fork *parent;
  uint32_t depth, path_count, symbol_count;
  hd_condition condition;
  const hd_made_access *loads, *stores;
} hd_fork;

typedef struct hd_path {
  struct hd_path *next;
  const hd_fork *fork;
  hd_condition condition;
  const hd_made_access *loads, *stores;
  uint32_t block, at;             // Its next instruction.
  double weight;                  // About how many threads and rounds it stands for.
  double cycles;                  // Since the start of the kernel, or of the loop's round.
  const hd_symbolic **registers;  // By slot. NULL for one that is undefined.
} hd_path;

typedef HD_VEC(hd_affine) hd_affines;

// One pass through a loop's body, or through the whole kernel.
typedef struct {
  uint32_t header, end;
  hd_path *again, *exits;
  // If not NULL, it gathers the forms that were not negative where a path stayed in the loop.
  hd_affines *tests;
} hd_round;

typedef struct hd_symbolic_machine {
  const hd_footprint_query *query;
  const hd_program_slice *slice;
  hd_symbols symbols;
  hd_affine indices[HD_INDEX_COUNT];
  hd_footprint found;
  hd_round *round;
  hd_path **waiting;    // By block.
  hd_path *path;        // That is running.
  hd_path *forked;      // Those that are still to run the instruction at which they forked.
  hd_affines *decided;  // If not NULL, hd_decide adds what it finds to be not negative.
  uint32_t path_count;  // In the running block.
  uint32_t loop_depth;
  int64_t fuel;      // Instructions left.
  bool is_thorough;  // It may fork where no branch does, and peel loops.
  // hd_run_loop, which runs rounds in its turn.
  hd_path *(*run_loop)(struct hd_symbolic_machine *m, hd_path *path);
  hd_arena *arena;
} hd_symbolic_machine;

static inline bool hd_has_given_up(const hd_symbolic_machine *m) {
  return m->fuel < 0 || m->symbols.is_overwhelmed;
}

static inline hd_range hd_range_here(hd_symbolic_machine *m, const hd_affine *form) {
  return hd_range_of(&m->symbols, &m->path->condition, form);
}

// ---- values.c

hd_range hd_range_of_type(hd_ptx_type type);
// Any number of that size, or for a predicate either value.
hd_affine hd_any_number(hd_symbolic_machine *m, uint32_t bits);
const hd_symbolic *hd_make_value(hd_symbolic_machine *m, hd_affine form, uint64_t pointers);
const hd_symbolic *hd_make_constant(hd_symbolic_machine *m, uint64_t value, uint32_t bits);
const hd_symbolic *hd_make_unknown(hd_symbolic_machine *m, uint32_t bits);
const hd_symbolic *hd_make_test(hd_symbolic_machine *m, hd_test test);
const hd_symbolic *hd_negate(hd_symbolic_machine *m, const hd_symbolic *predicate);
const hd_symbolic *hd_operand(hd_symbolic_machine *m, hd_ptx_value operand);
bool hd_same_value(const hd_symbolic *a, const hd_symbolic *b);

// ---- paths.c

hd_path *hd_copy_path(hd_symbolic_machine *m, const hd_path *path);
// Makes it one of `path_count` that come from what it is now.
hd_fork *hd_open_fork(hd_symbolic_machine *m, hd_path *path, uint32_t path_count);

// Whether the form is at least `least` on the running path. If it is for some threads only, the
// others go on in a new path, which starts the instruction again. So the form must have no symbol
// that this instruction has made.
bool hd_decide(hd_symbolic_machine *m, const hd_affine *form, hd_wide least);
// Whether to fork on a form where no branch demands it.
bool hd_may_fork_on(const hd_symbolic_machine *m, const hd_affine *form);

// ---- joins.c

// Joins what it can of paths that are at the start of one block.
hd_path *hd_join_paths(hd_symbolic_machine *m, hd_path *paths);
// A value that may be any of these, each on its path. It has none of the symbols from
// `symbol_count` on, but for one of its own.
const hd_symbolic *hd_join_values(hd_symbolic_machine *m, const hd_symbolic *const *values,
                                  hd_path *const *paths, uint32_t count, uint32_t symbol_count);

// ---- integers.c

// Turns a register's form into the number that the type reads, if that is a form too.
bool hd_read_exactly(hd_symbolic_machine *m, hd_affine *form, hd_ptx_type type, bool may_fork);
// The same, with a new symbol otherwise.
hd_affine hd_read_as(hd_symbolic_machine *m, hd_affine form, hd_ptx_type type);
// The result of an instruction on integers. False for one that it does not know.
bool hd_compute_integer(hd_symbolic_machine *m, const hd_ptx_instruction *i, const hd_affine *in,
                        hd_affine *out);

// ---- division.c

// Rounds down. The scale is not negative.
hd_affine hd_divide_form(hd_symbolic_machine *m, hd_quotient quotient);
// a - b, where b is a fraction of a, as in an unsigned division by 7. False for any other.
bool hd_subtract_quotient(hd_symbolic_machine *m, const hd_affine *a, const hd_affine *b,
                          hd_affine *out);
// Never negative.
hd_affine hd_remainder(hd_symbolic_machine *m, const hd_affine *form, hd_wide divisor);

// ---- predicates.c

// For `setp`, without its last step.
const hd_symbolic *hd_compare(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                              const hd_symbolic *a, const hd_symbolic *b);
// It may fork.
bool hd_holds(hd_symbolic_machine *m, const hd_symbolic *predicate);
hd_symbol_kind hd_value_kind(const hd_symbolic_machine *m, const hd_symbolic *value);

// ---- instructions.c

// For any but a jump, once its guard holds.
void hd_run_instruction(hd_symbolic_machine *m, const hd_ptx_instruction *i);

// ---- accesses.c

// Notes the sections of a load, a store, an atomic or a copy.
void hd_note_access(hd_symbolic_machine *m, const hd_ptx_instruction *i);
// Notes that each thread of the running path has made the store.
void hd_note_store(hd_symbolic_machine *m, const hd_made_access *store);
// Whether one of the latest accesses before `end` is to the same bytes.
bool hd_has_accessed(const hd_made_access *stores, const hd_made_access *end,
                     const hd_made_access *wanted);

// ---- functions.c

void hd_note_function(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                      const hd_symbolic *address);

// ---- round.c and loops.c

// Takes a copy of the path once through the blocks of the round.
void hd_run_round(hd_symbolic_machine *m, hd_round *round, const hd_path *path);
// For a path at a loop's header. Returns those that leave the loop.
hd_path *hd_run_loop(hd_symbolic_machine *m, hd_path *path);

#endif
