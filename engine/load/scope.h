// The one scope that params, scalars, buffers, loop variables and `let` values share.
// All zeros is an empty one.
#ifndef HD_LOAD_SCOPE_H
#define HD_LOAD_SCOPE_H

#include "engine/base/table.h"
#include "engine/ir/expr.h"

typedef enum {
  HD_NAME_PARAM,
  HD_NAME_LOCAL,
  HD_NAME_SCALAR,
  HD_NAME_BUFFER,
  HD_NAME_ALIAS
} hd_name_kind;

typedef struct {
  const char *name;
  hd_pos pos;
  hd_name_kind kind;
  uint32_t id;  // Among the graph's variables, scalars or buffers.
  bool is_list;
  const struct hd_expr *expr;  // That an alias stands for.
} hd_name;

typedef struct hd_scope {
  hd_table ids;
  HD_VEC(hd_name) names;  // Those in force, in the order of their declarations.
  // A sub-graph also sees the first so many names of this one, unless its own hide them.
  const struct hd_scope *outer;
  uint32_t outer_count;
} hd_scope;

// Refuses a name that is taken, built in or malformed.
hd_status hd_scope_declare(hd_scope *scope, hd_name name, hd_arena *arena, hd_error *err);
// Makes a name that has been declared an alias.
void hd_scope_define(hd_scope *scope, const char *name, const struct hd_expr *expr);
// Forgets all but the first `count` names.
void hd_scope_leave(hd_scope *scope, uint32_t count);

// Valid until the next declaration. NULL if there is no such name.
const hd_name *hd_scope_find(const hd_scope *scope, const char *name);
// Advice to end a message with, where `word` is another language's name for INFINITY or NAN; else
// "".
const char *hd_scope_float_hint(const char *word);
// The error for a name that hd_scope_find does not know.
hd_status hd_scope_unknown(const hd_scope *scope, const char *name, hd_pos pos, hd_error *err);

#endif
