// Symbols, and what is known of them on one path through a kernel.
#ifndef HD_FOOTPRINT_CONDITIONS_H
#define HD_FOOTPRINT_CONDITIONS_H

#include "engine/footprint/affine.h"

// Each is less well known than the one before.
typedef enum {
  HD_INDEX,    // It takes every value that the condition allows: a thread's index, or a loop's.
  HD_BOUNDED,  // It has some value in its range.
  HD_DATA,     // So has this, but its range is only that of a type, or follows from one.
} hd_symbol_kind;

// floor(scale * dividend / divisor).
typedef struct {
  hd_affine dividend;
  hd_wide scale, divisor;
} hd_quotient;

typedef struct {
  hd_range range;
  hd_symbol_kind kind;
  const hd_quotient *quotient;  // Its value, or NULL.
} hd_symbol;

typedef struct {
  HD_VEC(hd_symbol) all;
  bool is_overwhelmed;  // Something was too large to hold, so no result may be used.
  hd_arena *arena;
} hd_symbols;

typedef struct {
  const hd_affine *form;  // Reduced.
  hd_range range;
} hd_constraint;

// A change of variables. It applies wherever a form has a multiple of the terms of `from`.
typedef struct {
  hd_affine from, to;
} hd_substitution;

// A path condition. Its arrays never change, so a copy is a condition of its own.
typedef struct {
  const hd_constraint *constraints;  // The longest come first.
  const hd_substitution *substitutions;
  uint32_t constraint_count, substitution_count;
  bool is_exact;  // All that its constraints allow takes the path.
} hd_condition;

// A constant where the range has one value.
hd_affine hd_new_symbol(hd_symbols *symbols, hd_range range, hd_symbol_kind kind);
// That of its least known symbol.
hd_symbol_kind hd_kind_of(const hd_symbols *symbols, const hd_affine *form);
hd_symbol_kind hd_condition_kind(const hd_symbols *symbols, const hd_condition *condition);

// In the condition's variables.
hd_affine hd_substitute(hd_symbols *symbols, const hd_condition *condition, const hd_affine *form);
// Whether it has a symbol that a change of variables has left without its constraints.
bool hd_has_replaced_symbol(const hd_condition *condition, const hd_affine *form);
// Changes the variables of the constraints, and of all later forms.
void hd_add_substitution(hd_symbols *symbols, hd_condition *condition, hd_substitution added);

// Holds all the values that it takes. Where that is empty, nothing takes the path.
hd_range hd_range_of(hd_symbols *symbols, const hd_condition *condition, const hd_affine *form);
// The same for a form in the condition's variables, by the constraints from `first` on.
hd_range hd_range_by(const hd_symbols *symbols, const hd_condition *condition,
                     const hd_affine *form, uint32_t first);

// Adds that the form is in the range. False if it cannot be.
bool hd_constrain(hd_symbols *symbols, hd_condition *condition, const hd_affine *form,
                  hd_range range);

// ---- lattices.c

// The numbers that are `first` plus a multiple of each step, from 0 to its `last`.
typedef struct {
  hd_wide first;
  uint32_t count;
  struct {
    hd_wide size, last;
  } steps[2 * HD_MOST_TERMS + 1];  // Their sizes rise.
  bool is_exact, is_empty;
} hd_lattice;

// Adds each multiple of `factor` in the range to each of its numbers.
void hd_lattice_add(hd_lattice *lattice, hd_wide factor, hd_range range);
// One that holds the values of a form in the condition's variables.
hd_lattice hd_lattice_of(const hd_symbols *symbols, const hd_condition *condition,
                         const hd_affine *form);

#endif
