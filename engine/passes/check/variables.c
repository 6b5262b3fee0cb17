// A kernel may use a variable without declaring it only if the variable needs nothing from the
// graph: no other kernel declares it, and if it is __constant__ it has an initial value. The host
// code that would have filled a constant is never run.
#include "engine/passes/passes.h"

static bool declares(const hd_kernel *kernel, const char *name) {
  for (uint32_t s = 0; s < kernel->symbol_count; s++)
    if (hd_equal(kernel->symbols[s].name, name)) return true;
  return false;
}

static const hd_kernel *find_declarer(const hd_program *program, uint32_t module,
                                      const char *name) {
  for (uint32_t k = 0; k < program->kernels.count; k++) {
    const hd_kernel *kernel = &program->kernels.items[k];
    if (kernel->module == module && declares(kernel, name)) return kernel;
  }
  return NULL;
}

static bool is_unset(const hd_variable_info *variable) {
  return variable->is_constant && !variable->has_initial_value;
}

static hd_status check_use(const hd_program *program, const hd_kernel *kernel,
                           const hd_variable_info *variable, hd_error *err) {
  if (declares(kernel, variable->name)) return HEDDLE_OK;
  const hd_kernel *other = find_declarer(program, kernel->module, variable->name);
  if (other)
    return HD_INVALID(err, kernel->pos,
                      "kernel '%s' uses '%s' too, but only kernel '%s' has it in 'symbols'; "
                      "declare it in both",
                      kernel->name, variable->name, other->name);
  if (!is_unset(variable)) return HEDDLE_OK;
  return HD_INVALID(err, kernel->pos,
                    "kernel '%s' reads __constant__ '%s', which nothing sets; give it a view with "
                    "\"symbols: [in TYPE %s]\", or an initial value in the code",
                    kernel->name, variable->name, variable->name);
}

static hd_status check_unknown_uses(const hd_program *program, const hd_kernel *kernel,
                                    const hd_module_info *module, hd_error *err) {
  for (uint32_t v = 0; v < module->variables.count; v++) {
    const hd_variable_info *variable = &module->variables.items[v];
    if (is_unset(variable) && !find_declarer(program, kernel->module, variable->name))
      return HD_INVALID(err, kernel->pos,
                        "nothing sets __constant__ '%s', and without PTX it cannot be told whether "
                        "kernel '%s' reads it; declare it with \"symbols: [in TYPE %s]\", and give "
                        "it a view, or null if it is not read",
                        variable->name, kernel->name, variable->name);
  }
  return HEDDLE_OK;
}

hd_status hd_check_variables(const hd_program *program, const hd_code_info *info, hd_arena *arena,
                             hd_error *err) {
  bool *is_checked = HD_NEW_ARRAY(arena, bool, program->kernels.count);
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_launch *launch = program->tasks.items[t].launch;
    if (!launch || !info->kernels[launch->kernel] || is_checked[launch->kernel]) continue;
    is_checked[launch->kernel] = true;
    const hd_kernel *kernel = &program->kernels.items[launch->kernel];
    const hd_kernel_info *entry = info->kernels[launch->kernel];
    const hd_module_info *module = &info->modules[kernel->module];
    if (!entry->shows_uses) HD_TRY(check_unknown_uses(program, kernel, module, err));
    for (uint32_t i = 0; i < entry->variables.count; i++)
      HD_TRY(check_use(program, kernel, &module->variables.items[entry->variables.items[i]], err));
  }
  return HEDDLE_OK;
}
