// Each function is judged once for each compute capability. O(PTX) for each.
#include "engine/codegen/batches.h"
#include "engine/ptx/analyses.h"

// What both allow. The sites are one's.
static hd_legality narrow(hd_legality a, hd_legality b) {
  return (hd_legality){.to_rewriting = a.to_rewriting ? a.to_rewriting : b.to_rewriting,
                       .to_batching = a.to_batching ? a.to_batching : b.to_batching,
                       .to_chaining = a.to_chaining ? a.to_chaining : b.to_chaining,
                       .is_silent = a.is_silent && b.is_silent,
                       .is_solitary = a.is_solitary && b.is_solitary,
                       .is_straight = a.is_straight && b.is_straight,
                       .sites = b.sites,
                       .shared_bytes = HD_MAX(a.shared_bytes, b.shared_bytes),
                       .local_bytes = HD_MAX(a.local_bytes, b.local_bytes),
                       .statement_count = HD_MAX(a.statement_count, b.statement_count)};
}

static hd_legality judge_function(const hd_executable *exe, const hd_function *function,
                                  hd_arena *arena) {
  hd_legality legality = {0};
  if (function->module >= exe->modules.count) return legality;
  if (!function->symbol) return (hd_legality){.to_rewriting = "its code has not been compiled"};
  const hd_module_info *module = &exe->modules.items[function->module];
  hd_ptx_origin origin = hd_ptx_origin_of(exe->program, function->module, module);
  for (const hd_device *device = exe->machine.devices;
       device < exe->machine.devices + exe->machine.device_count; device++) {
    const hd_device *first = exe->machine.devices;
    while (first->arch != device->arch) first++;
    if (first < device || hd_find_missing(module, device->arch)) continue;
    const hd_ptx *ptx = hd_image_for(module, device->arch)->parsed;
    const hd_ptx_item *entry = ptx ? hd_ptx_find(ptx, function->symbol) : NULL;
    if (!entry || !entry->has_body) return (hd_legality){.to_rewriting = "there is no PTX for it"};
    hd_legality own = hd_ptx_judge(ptx, entry, device->arch, &origin, arena);
    legality = legality.statement_count || legality.to_rewriting ? narrow(legality, own) : own;
  }
  return legality;
}

// NULL for a function that is no external kernel.
static const char *external_reason(const hd_program *program, uint32_t function) {
  if (function >= program->kernels.count) return NULL;
  switch (program->kernels.items[function].form) {
    case HD_FORM_GLOBAL: return "it is an external function, whose PTX is not at hand";
    case HD_FORM_CALLBACK: return "it is an external callback, which makes its own launches";
    case HD_FORM_HOST: return "it is an external host function";
    case HD_FORM_MISSING: return "it is external, so its code is not at hand";
    default: return NULL;
  }
}

hd_legality *hd_find_legality(const hd_executable *exe, hd_arena *arena) {
  hd_legality *legality = HD_NEW_ARRAY(arena, hd_legality, exe->functions.count);
  bool *is_judged = HD_NEW_ARRAY(arena, bool, exe->functions.count);
  for (uint32_t s = 0; s < exe->steps.count; s++)
    for (const hd_command *form = &exe->steps.items[s]; form; form = form->reshaped) {
      if (!form->launch || is_judged[form->launch->kernel]) continue;
      uint32_t id = form->launch->kernel;
      const char *reason = external_reason(exe->program, id);
      legality[id] = reason ? (hd_legality){.to_rewriting = reason}
                            : judge_function(exe, &exe->functions.items[id], arena);
      is_judged[id] = true;
    }
  return legality;
}
