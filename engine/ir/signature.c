#include "engine/ir/code_info.h"

static const char *describe_param(const hd_param_info *param, hd_arena *arena) {
  static const char *const KINDS[] = {"value", "integer or pointer", "float", "pointer"};
  const char *kind =
      param->kind == HD_PARAM_INTEGER && param->bytes != 8 ? "integer" : KINDS[param->kind];
  return hd_format(arena, "a%s %u-byte %s", param->bytes == 8 ? "n" : "", param->bytes, kind);
}

static bool agrees(const hd_arg_decl *arg, const hd_param_info *param) {
  bool is_pointer = arg->mode != HD_BY_VALUE, is_float = !is_pointer && hd_type_is_float(arg->type);
  if (param->bytes != (is_pointer ? sizeof(void *) : arg->bytes)) return false;
  if (param->kind == HD_PARAM_POINTER) return is_pointer;
  if (param->kind == HD_PARAM_UNKNOWN) return true;
  // Vectors and complex numbers are structs, and so of no known kind.
  return (is_pointer || !(arg->is_aggregate || hd_type_is_complex(arg->type))) &&
         is_float == (param->kind == HD_PARAM_FLOAT);
}

hd_status hd_check_signature(const hd_kernel *kernel, const hd_kernel_info *entry, hd_arena *arena,
                             hd_error *err) {
  if (kernel->arg_count != entry->params.count)
    return HD_INVALID(
        err, kernel->args_pos, "kernel '%s' is declared with %u argument%s, but its code takes %u",
        kernel->name, kernel->arg_count, kernel->arg_count == 1 ? "" : "s", entry->params.count);
  for (uint32_t i = 0; i < kernel->arg_count; i++) {
    const hd_arg_decl *arg = &kernel->args[i];
    if (agrees(arg, &entry->params.items[i])) continue;
    bool shows_size = arg->is_aggregate && arg->mode == HD_BY_VALUE;
    const char *type =
        shows_size ? hd_format(arena, "%s (%u bytes)", arg->type_name, arg->bytes) : arg->type_name;
    return HD_INVALID(err, arg->pos,
                      "argument '%s' of kernel '%s' is declared as %s%s, but its code takes %s",
                      arg->name, kernel->name, arg->mode == HD_BY_VALUE ? "" : "a pointer to ",
                      type, describe_param(&entry->params.items[i], arena));
  }
  return HEDDLE_OK;
}
