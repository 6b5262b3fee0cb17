#include "engine/backend/arguments.h"

#include <string.h>

#include "engine/backend/layout.h"

static hd_value first_value(const hd_arg *arg, const hd_use *uses, char *const *bases) {
  hd_value value = arg->value;
  if (arg->kind == HD_ARG_ADDRESS) value.u64 = (uintptr_t)hd_use_pointer(&uses[arg->access], bases);
  return value;
}

hd_arguments hd_arguments_make(const hd_launch *launch, const hd_use *uses, char *const *bases,
                               hd_arena *arena) {
  hd_arguments made = {launch, HD_NEW_ARRAY(arena, hd_value, launch->arg_count),
                       HD_NEW_ARRAY(arena, void *, launch->arg_count), false};
  for (uint32_t i = 0; i < launch->arg_count; i++) {
    const hd_arg *arg = &launch->args[i];
    made.values[i] = first_value(arg, uses, bases);
    made.pointers[i] = arg->kind == HD_ARG_AGGREGATE ? hd_arena_alloc(arena, arg->bytes, 1)
                                                     : (void *)&made.values[i];
    made.uses_scalars |= arg->kind == HD_ARG_FORMULA;
    for (uint32_t f = 0; f < arg->field_count; f++) {
      const hd_arg *field = &arg->fields[f];
      hd_value value = first_value(field, uses, bases);
      memcpy((char *)made.pointers[i] + field->offset, &value, field->bytes);
      made.uses_scalars |= field->kind == HD_ARG_FORMULA;
    }
  }
  return made;
}

bool hd_formula_update(const hd_formula *formula, const hd_value *scalars,
                       const hd_registers *registers, void *place) {
  hd_value value = hd_formula_value(formula, scalars, registers);
  size_t bytes = hd_type_size(formula->terms[formula->count - 1].type);
  bool has_changed = memcmp(place, &value, bytes) != 0;
  memcpy(place, &value, bytes);
  return has_changed;
}

static bool update(const hd_arg *arg, char *place, const hd_value *scalars,
                   const hd_registers *registers) {
  bool has_changed = false;
  for (uint32_t f = 0; f < arg->field_count; f++)
    has_changed |= update(&arg->fields[f], place + arg->fields[f].offset, scalars, registers);
  if (arg->kind != HD_ARG_FORMULA) return has_changed;
  return hd_formula_update(&arg->formula, scalars, registers, place);
}

bool hd_arguments_update(const hd_arguments *arguments, const hd_value *scalars,
                         const hd_registers *registers) {
  bool has_changed = false;
  for (uint32_t i = 0; i < arguments->launch->arg_count; i++)
    has_changed |= update(&arguments->launch->args[i], arguments->pointers[i], scalars, registers);
  return has_changed;
}

static bool move(const hd_arg *arg, char *place, const hd_use *uses, char *const *bases) {
  bool has_changed = false;
  for (uint32_t f = 0; f < arg->field_count; f++)
    has_changed |= move(&arg->fields[f], place + arg->fields[f].offset, uses, bases);
  if (arg->kind != HD_ARG_ADDRESS) return has_changed;
  char *address = hd_use_pointer(&uses[arg->access], bases);
  has_changed = memcmp(place, &address, sizeof address) != 0;
  memcpy(place, &address, sizeof address);
  return has_changed;
}

bool hd_arguments_move(const hd_arguments *arguments, const hd_use *uses, char *const *bases) {
  bool has_changed = false;
  for (uint32_t i = 0; i < arguments->launch->arg_count; i++)
    has_changed |= move(&arguments->launch->args[i], arguments->pointers[i], uses, bases);
  return has_changed;
}

static uint32_t most_terms_of(const hd_arg *args, uint32_t count) {
  uint32_t most = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t in_fields = most_terms_of(args[i].fields, args[i].field_count);
    most = HD_MAX(most, HD_MAX(in_fields, args[i].formula.count));
  }
  return most;
}

uint32_t hd_most_terms(const hd_plan *plan) {
  uint32_t most = 1;
  const hd_steps *lists[] = {&plan->steps, &plan->setup};
  for (size_t l = 0; l < HD_COUNT(lists); l++) {
    for (uint32_t s = 0; s < lists[l]->count; s++) {
      const hd_step *step = &lists[l]->items[s];
      if (step->map) most = HD_MAX(most, step->map->formula.count);
      uint32_t in_args =
          step->launch ? most_terms_of(step->launch->args, step->launch->arg_count) : 0;
      most = HD_MAX(most, in_args);
    }
  }
  return most;
}
