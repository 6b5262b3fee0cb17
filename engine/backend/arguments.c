#include "engine/backend/arguments.h"

#include <string.h>

#include "engine/backend/layout.h"

uint32_t hd_relocation_bytes(const hd_relocation *relocation) {
  const hd_formula *formula = relocation->formula;
  return formula ? hd_type_size(formula->terms[formula->count - 1].type) : sizeof(char *);
}

bool hd_relocate(const hd_relocation *relocation, const hd_environment *environment, void *place) {
  hd_value value = {0};
  if (relocation->formula)
    value = hd_formula_value(relocation->formula, environment->scalars, &environment->registers);
  else if (relocation->is_report)
    value.u64 = (uintptr_t)environment->report;
  else
    value.u64 = (uintptr_t)hd_pointer(relocation->address, environment->bases);
  bool has_changed = memcmp(place, &value, hd_relocation_bytes(relocation)) != 0;
  memcpy(place, &value, hd_relocation_bytes(relocation));
  return has_changed;
}

hd_arguments hd_arguments_make(const hd_command *command, hd_arena *arena) {
  const hd_launch *launch = command->launch;
  hd_arguments made = {
      HD_COPY_ARRAY(arena, char, command->arguments.bytes, command->arguments.size),
      HD_NEW_ARRAY(arena, void *, launch->arg_count)};
  char *place = made.bytes;
  for (uint32_t i = 0; i < launch->arg_count; place += hd_argument_stride(&launch->args[i++]))
    made.pointers[i] = place;
  return made;
}

bool hd_resolve(const hd_argument_block *block, const hd_environment *environment,
                bool only_varying, char *bytes) {
  bool has_changed = false;
  for (const hd_relocation *r = block->relocations.items;
       r < block->relocations.items + block->relocations.count; r++)
    if (r->varies || !only_varying) has_changed |= hd_relocate(r, environment, bytes + r->offset);
  return has_changed;
}
