// Each module is parsed, and each function judged, once for each compute capability. O(PTX) for
// each function.
#include "engine/codegen/reading.h"

#include "engine/codegen/ptx_rules.h"
#include "engine/ir/compiler_options.h"

typedef struct {
  const hd_executable *exe;
  const hd_ptx **modules;
  bool *is_read;  // By module.
  hd_arena *arena;
} reader;

// The first device of the same compute capability.
static uint32_t first_like(const hd_machine *machine, uint32_t device) {
  uint32_t first = 0;
  while (machine->devices[first].arch != machine->devices[device].arch) first++;
  return first;
}

static const hd_ptx *parse(const hd_module_facts *module, uint32_t arch, hd_arena *arena) {
  const hd_bytes *text = &hd_image_for(module, arch)->ptx;
  hd_ptx *ptx = HD_NEW(arena, hd_ptx);
  return text->size && hd_ptx_parse(text->data, arena, ptx) ? ptx : NULL;
}

static const hd_ptx **read_module(reader *r, uint32_t m) {
  const hd_machine *machine = &r->exe->machine;
  const hd_ptx **by_device = &r->modules[(size_t)m * machine->device_count];
  for (uint32_t d = 0; !r->is_read[m] && d < machine->device_count; d++)
    by_device[d] = first_like(machine, d) < d
                       ? by_device[first_like(machine, d)]
                       : parse(&r->exe->modules.items[m], machine->devices[d].arch, r->arena);
  r->is_read[m] = true;
  return by_device;
}

static bool has_state(const reader *r, uint32_t module) {
  const hd_program *program = r->exe->program;
  for (uint32_t k = 0; k < program->kernels.count; k++)
    if (program->kernels.items[k].module == module && program->kernels.items[k].symbol_count)
      return true;
  return r->exe->modules.items[module].mutable_global != NULL;
}

static hd_ptx_origin origin_of(const reader *r, uint32_t m) {
  const hd_program *program = r->exe->program;
  bool is_generated = m >= program->modules.count;
  return (hd_ptx_origin){.has_state = has_state(r, m),
                         .has_assembler_options =
                             !is_generated && hd_has_assembler_options(&program->modules.items[m])};
}

// What both allow.
static hd_leeway narrow(hd_leeway a, hd_leeway b) {
  return (hd_leeway){
      a.to_rewriting ? a.to_rewriting : b.to_rewriting,
      a.to_batching ? a.to_batching : b.to_batching, a.to_chaining ? a.to_chaining : b.to_chaining,
      HD_MAX(a.shared_bytes, b.shared_bytes), HD_MAX(a.statement_count, b.statement_count)};
}

static hd_leeway judge_function(reader *r, const hd_function *function) {
  const hd_machine *machine = &r->exe->machine;
  hd_leeway leeway = {0};
  if (function->module >= r->exe->modules.count) return leeway;
  if (!function->symbol) return (hd_leeway){.to_rewriting = "its code has not been compiled"};
  const hd_ptx **by_device = read_module(r, function->module);
  hd_ptx_origin origin = origin_of(r, function->module);
  for (uint32_t d = 0; d < machine->device_count; d++) {
    if (first_like(machine, d) < d ||
        hd_find_missing(&r->exe->modules.items[function->module], machine->devices[d].arch))
      continue;
    const hd_ptx_item *entry = by_device[d] ? hd_ptx_find(by_device[d], function->symbol) : NULL;
    if (!entry || !entry->has_body) return (hd_leeway){.to_rewriting = "there is no PTX for it"};
    leeway = narrow(leeway,
                    hd_ptx_judge(by_device[d], entry, machine->devices[d].arch, &origin, r->arena));
  }
  return leeway;
}

// NULL for a function that is no external kernel.
static const char *external_obstacle(const hd_program *program, uint32_t function) {
  if (function >= program->kernels.count) return NULL;
  switch (program->kernels.items[function].form) {
    case HD_FORM_GLOBAL: return "it is an external function, whose PTX is not at hand";
    case HD_FORM_CALLBACK: return "it is an external callback, which makes its own launches";
    case HD_FORM_HOST: return "it is an external host function";
    case HD_FORM_MISSING: return "it is external, so its code is not at hand";
    default: return NULL;
  }
}

hd_reading hd_read_code(const hd_executable *exe, hd_arena *arena) {
  reader r = {
      exe,
      HD_NEW_ARRAY(arena, const hd_ptx *, (size_t)exe->modules.count * exe->machine.device_count),
      HD_NEW_ARRAY(arena, bool, exe->modules.count), arena};
  hd_leeway *leeway = HD_NEW_ARRAY(arena, hd_leeway, exe->functions.count);
  bool *is_judged = HD_NEW_ARRAY(arena, bool, exe->functions.count);
  for (uint32_t s = 0; s < exe->steps.count; s++) {
    const hd_launch *launch = exe->steps.items[s].launch;
    if (!launch || is_judged[launch->kernel]) continue;
    uint32_t function = launch->kernel;
    const char *obstacle = external_obstacle(exe->program, function);
    leeway[function] = obstacle ? (hd_leeway){.to_rewriting = obstacle}
                                : judge_function(&r, &exe->functions.items[function]);
    is_judged[function] = true;
  }
  return (hd_reading){leeway, r.modules};
}
