// The types of a kernel's parameters, from its demangled name, as in "f(float const*, int)".
#include <string.h>

#include "engine/ptx/analyses.h"
#include "engine/toolchain/inspect.h"

// clang-format off
static const struct {
  const char *name, *vector;  // The second goes before a count of lanes.
  hd_type type;
} NUMBERS[] = {
  {"bool", NULL, HEDDLE_BOOL},
  {"char", "char", HEDDLE_I8}, {"signed char", NULL, HEDDLE_I8}, {"unsigned char", "uchar", HEDDLE_U8},
  {"short", "short", HEDDLE_I16}, {"unsigned short", "ushort", HEDDLE_U16},
  {"int", "int", HEDDLE_I32}, {"unsigned int", "uint", HEDDLE_U32},
  {"long", "long", HEDDLE_I64}, {"unsigned long", "ulong", HEDDLE_U64},
  {"long long", "longlong", HEDDLE_I64}, {"unsigned long long", "ulonglong", HEDDLE_U64},
  {"__half", "__half", HEDDLE_F16}, {"__nv_bfloat16", "__nv_bfloat16", HEDDLE_BF16},
  {"float", "float", HEDDLE_F32}, {"double", "double", HEDDLE_F64},
};
// clang-format on

static bool cut_suffix(char *text, const char *suffix) {
  if (!hd_ends_with(text, suffix)) return false;
  text[strlen(text) - strlen(suffix)] = '\0';
  return true;
}

static void find_number(const char *name, hd_param_info *to) {
  for (size_t i = 0; i < HD_COUNT(NUMBERS); i++) {
    const char *vector = NUMBERS[i].vector,
               *rest = vector && hd_starts_with(name, vector) ? name + strlen(vector) : "";
    bool is_vector = *rest >= '1' && *rest <= '4' && (!rest[1] || rest[1] == '_');
    if (!is_vector && !hd_equal(name, NUMBERS[i].name)) continue;
    to->type = NUMBERS[i].type;
    to->lane_count = is_vector ? (uint32_t)(*rest - '0') : 1;
  }
  if (hd_ends_with(name, "::complex<float>") || hd_ends_with(name, "::complex<double>")) {
    to->type = hd_ends_with(name, "<float>") ? HEDDLE_C64 : HEDDLE_C128;
    to->lane_count = 1;
  }
}

static void read_type(char *text, hd_arena *arena, hd_param_info *to) {
  to->type_name = hd_strdup(arena, text);
  char *array = hd_ends_with(text, "]") ? strstr(text, " (*) [") : NULL;
  if (array) *array = '\0';
  to->is_pointer = array || cut_suffix(text, "*") || cut_suffix(text, "&");
  cut_suffix(text, " volatile");
  to->is_const = cut_suffix(text, " const");
  find_number(text, to);
  if (to->is_pointer && hd_equal(text, "char")) to->type = HEDDLE_BOOL;
}

void hd_find_param_types(hd_kernel_info *entry, hd_arena *arena) {
  char *list = hd_cxx_params(entry->symbol, arena);
  HD_VEC(char *) types = {0};
  for (int depth = 0; list && *list; list += 2) {
    HD_PUSH(arena, types, list);
    for (; *list && (depth || *list != ','); list++)
      depth += (*list == '<' || *list == '(') - (*list == '>' || *list == ')');
    if (!*list || !list[1]) break;
    *list = '\0';
  }
  for (uint32_t i = 0; types.count == entry->params.count && i < types.count; i++)
    read_type(types.items[i], arena, &entry->params.items[i]);
}
