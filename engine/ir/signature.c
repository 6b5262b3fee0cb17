#include "engine/ir/code_info.h"

const char *hd_describe_param(const hd_param_info *param, hd_arena *arena) {
  static const char *const KINDS[] = {"value", "integer or pointer", "float", "pointer"};
  if (param->is_pointer || param->lane_count) return hd_format(arena, "'%s'", param->type_name);
  const char *kind =
      param->kind == HD_PARAM_INTEGER && param->bytes != 8 ? "integer" : KINDS[param->kind];
  return hd_format(arena, "a%s %u-byte %s", param->bytes == 8 ? "n" : "", param->bytes, kind);
}

static hd_type lane_of(hd_type type) {
  return type == HEDDLE_C64 ? HEDDLE_F32 : type == HEDDLE_C128 ? HEDDLE_F64 : type;
}

bool hd_param_takes(const hd_param_info *param, hd_type type) {
  if (!param->lane_count) return true;
  bool are_bytes = hd_type_size(type) == 1 && hd_type_size(param->type) == 1 &&
                   (type == HEDDLE_BOOL || param->type == HEDDLE_BOOL);
  return param->is_pointer && (are_bytes || lane_of(type) == lane_of(param->type));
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
  if (kernel->infers_args) return HEDDLE_OK;
  if (kernel->arg_count != entry->params.count)
    return HD_INVALID(
        err, kernel->args_pos, "kernel '%s' is declared with %u argument%s, but its code takes %u",
        kernel->name, kernel->arg_count, kernel->arg_count == 1 ? "" : "s", entry->params.count);
  for (uint32_t i = 0; i < kernel->arg_count; i++) {
    const hd_arg_decl *arg = &kernel->args[i];
    const hd_param_info *param = &entry->params.items[i];
    bool fits = agrees(arg, param);
    if (fits && (arg->mode == HD_BY_VALUE || arg->is_void || hd_param_takes(param, arg->type)))
      continue;
    bool shows_size = arg->is_aggregate && arg->mode == HD_BY_VALUE;
    const char *type =
        shows_size ? hd_format(arena, "%s (%u bytes)", arg->type_name, arg->bytes) : arg->type_name;
    return HD_INVALID(
        err, arg->pos, "argument '%s' of kernel '%s' is declared as %s%s, but its code takes %s%s",
        arg->name, kernel->name, arg->mode == HD_BY_VALUE ? "" : "a pointer to ", type,
        hd_describe_param(param, arena), fits ? "; declare it 'void' if that is meant" : "");
  }
  return HEDDLE_OK;
}
