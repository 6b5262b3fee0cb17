#include "engine/verify/verify.h"

#include "engine/verify/proofs.h"

hd_status hd_verify(const hd_plan *plan, hd_arena *arena, hd_error *err) {
  hd_status (*const proofs[])(const hd_plan *, hd_arena *, hd_error *) = {
      hd_prove_structure, hd_prove_values, hd_prove_order};
  hd_arena *scratch = hd_arena_child(arena);
  for (size_t i = 0; i < HD_COUNT(proofs); i++) {
    HD_TRY(proofs[i](plan, scratch, err));
    hd_arena_clear(scratch);
  }
  return HEDDLE_OK;
}
