#include "engine/ir/compiler_options.h"

#include <string.h>

// What follows the option's name; NULL for another option.
static const char *after_name(const char *option, const char *name) {
  option += hd_starts_with(option, "--");
  return hd_starts_with(option, name) ? option + strlen(name) : NULL;
}

const char *hd_option_value(const hd_module *module, const char *name) {
  const hd_strings *options = &module->options;
  for (uint32_t i = options->count; i-- > 0;) {
    const char *rest = after_name(options->items[i], name);
    if (rest && *rest) return rest + strspn(rest, "= ");
    if (rest && i + 1 < options->count) return options->items[i + 1];
  }
  return NULL;
}

bool hd_has_assembler_options(const hd_module *module) {
  static const char *const NAMES[] = {"-Xptxas",        "-ptxas-options",          "-Ofc",
                                      "-Ofast-compile", "-device-stack-protector", "-G",
                                      "-device-debug"};
  for (uint32_t i = 0; i < module->options.count; i++)
    for (size_t n = 0; n < HD_COUNT(NAMES); n++)
      if (after_name(module->options.items[i], NAMES[n])) return true;
  return false;
}
