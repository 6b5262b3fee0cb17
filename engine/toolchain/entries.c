// Each symbol is demangled once, and each search is O(entries).
#include "engine/toolchain/entries.h"

#include <string.h>

#include "engine/toolchain/inspect.h"

hd_entries hd_list_entries(const char *origin, const hd_module_info *info, hd_arena *arena) {
  const char **names = HD_NEW_ARRAY(arena, const char *, info->entries.count);
  for (uint32_t i = 0; i < info->entries.count; i++)
    names[i] = hd_plain_name(info->entries.items[i].symbol, arena);
  return (hd_entries){origin, info, names};
}

static bool is_instance(const char *name, const char *template_name) {
  return hd_starts_with(name, template_name) && name[strlen(template_name)] == '<';
}

hd_status hd_find_entry(const hd_entries *entries, const hd_kernel *kernel, const char *wanted,
                        hd_arena *arena, const hd_kernel_info **out, hd_error *err) {
  uint32_t matches = 0;
  for (uint32_t i = 0; i < entries->info->entries.count; i++) {
    const hd_kernel_info *entry = &entries->info->entries.items[i];
    const char *name = entries->names[i];
    bool is_exact = hd_equal(entry->symbol, wanted);
    if (!is_exact && !hd_same_name(name, wanted) && !is_instance(name, wanted)) continue;
    *out = entry;
    if (is_exact) return HEDDLE_OK;
    matches++;
  }
  return matches == 1 ? HEDDLE_OK : hd_fail_entry(entries, kernel, arena, err);
}

hd_status hd_fail_entry(const hd_entries *entries, const hd_kernel *kernel, hd_arena *arena,
                        hd_error *err) {
  enum { MOST_LISTED = 8 };
  hd_nearest nearest = {.typo = kernel->entry};
  hd_text known = hd_text_new(arena), alike = hd_text_new(arena);
  for (uint32_t i = 0; i < entries->info->entries.count; i++) {
    const char *name = entries->names[i];
    hd_nearest_offer(&nearest, name);
    if (i < MOST_LISTED)
      hd_text_printf(&known, "%s%s", i ? ", " : "; set 'entry' to one of: ", name);
    // Overloads have one name, so only their symbols tell them apart.
    bool is_overload = hd_same_name(name, kernel->entry);
    if (is_overload || is_instance(name, kernel->entry))
      hd_text_printf(&alike, "%s%s", alike.length ? ", " : "",
                     is_overload ? entries->info->entries.items[i].symbol : name);
  }
  if (alike.length)
    return HD_INVALID(err, kernel->entry_pos,
                      "%s has more than one __global__ function '%s'; set 'entry' to one of: %s",
                      entries->origin, kernel->entry, alike.chars);
  return HD_INVALID(err, kernel->entry_pos, "%s has no __global__ function '%s'%s", entries->origin,
                    kernel->entry, nearest.best ? hd_nearest_hint(&nearest) : known.chars);
}
