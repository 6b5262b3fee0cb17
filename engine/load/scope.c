#include "engine/load/scope.h"

#include "engine/base/text.h"

// Only values are reserved. A function or a type is known by its place, so a user may take its
// name.
static const char *const BUILT_IN[] = {"devices", "null", "INFINITY", "NAN", NULL};

static hd_name *find_among(const hd_scope *scope, uint32_t count, const char *name) {
  uint32_t id = hd_table_get_name(&scope->ids, name);
  // The table also remembers names that have left, whose places others may have taken.
  return id < count && hd_equal(scope->names.items[id].name, name) ? &scope->names.items[id] : NULL;
}

hd_status hd_scope_declare(hd_scope *scope, hd_name name, hd_arena *arena, hd_error *err) {
  static const char *const KINDS[] = {"param", "loop variable or 'let' value", "scalar", "buffer",
                                      "argument or 'let' value"};
  if (!hd_is_name(name.name))
    return HD_INVALID(err, name.pos,
                      "'%s' is not a name: use letters, digits and '_', and no digit first",
                      name.name);
  if (hd_equal(name.name, "true") || hd_equal(name.name, "false"))
    return HD_INVALID(err, name.pos,
                      "'%s' is a built-in name; YAML libraries write it for an unquoted on, off, "
                      "yes or no",
                      name.name);
  if (hd_find_word(BUILT_IN, name.name) != HD_NONE)
    return HD_INVALID(err, name.pos, "'%s' is a built-in name; choose another", name.name);
  const hd_name *taken = find_among(scope, scope->names.count, name.name);
  if (taken)
    return HD_INVALID(err, name.pos, "'%s' is already the name of the %s on line %u", name.name,
                      KINDS[taken->kind], taken->pos.line);
  *hd_table_name_slot(&scope->ids, name.name, arena) = scope->names.count;
  HD_PUSH(arena, scope->names, name);
  return HEDDLE_OK;
}

void hd_scope_leave(hd_scope *scope, uint32_t count) { scope->names.count = count; }

void hd_scope_define(hd_scope *scope, const char *name, const hd_expr *expr) {
  hd_name *own = find_among(scope, scope->names.count, name);
  own->kind = HD_NAME_ALIAS;
  own->expr = expr;
}

const hd_name *hd_scope_find(const hd_scope *scope, const char *name) {
  const hd_name *own = find_among(scope, scope->names.count, name);
  return own || !scope->outer ? own : find_among(scope->outer, scope->outer_count, name);
}

const char *hd_scope_float_hint(const char *word) {
  static const char *const INFINITIES[] = {"inf", "Inf", "INF", "infinity", "Infinity", NULL};
  if (hd_find_word(INFINITIES, word) != HD_NONE) return "; write INFINITY";
  return hd_equal(word, "nan") || hd_equal(word, "NaN") ? "; write NAN" : "";
}

hd_status hd_scope_unknown(const hd_scope *scope, const char *name, hd_pos pos, hd_error *err) {
  hd_nearest nearest = {.typo = name};
  for (uint32_t i = 0; i < scope->names.count; i++)
    hd_nearest_offer(&nearest, scope->names.items[i].name);
  for (uint32_t i = 0; i < scope->outer_count; i++)
    hd_nearest_offer(&nearest, scope->outer->names.items[i].name);
  hd_nearest_offer(&nearest, "devices");
  hd_nearest_offer(&nearest, "true");
  hd_nearest_offer(&nearest, "false");
  const char *hint = hd_scope_float_hint(name);
  return HD_INVALID(err, pos, "unknown name '%s'%s", name,
                    *hint ? hint : hd_nearest_hint(&nearest));
}
