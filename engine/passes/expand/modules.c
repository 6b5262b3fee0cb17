// The program's kernels, and the modules that hold their code.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/passes/expand/expander.h"

static hd_status define_text(hd_expander *x, const hd_define *define, const char **out) {
  hd_number number;
  *out = hd_format(x->arena, "%s %s", define->name, define->text);
  if (!define->expr) return HEDDLE_OK;
  HD_TRY(hd_evaluate(&x->env, define->expr, &number, x->err));
  if (!isfinite(number.real))
    return HD_INVALID(x->err, define->expr->pos, "a define must be a finite number");
  // `1e6` is both; the compiler is given the integer unless that would lose something.
  if (number.has_integer && (double)number.integer == number.real)
    *out = hd_format(x->arena, "%s %" PRId64, define->name, number.integer);
  else
    *out = hd_format(x->arena, "%s %#.17g", define->name, number.real);
  return HEDDLE_OK;
}

static int compare_strings(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static hd_status make_module(hd_expander *x, const hd_kernel_decl *decl, hd_module *module) {
  *module = (hd_module){
      .kind = decl->code_kind,
      .path = decl->file ? hd_resolve_path(x, decl->file, decl->pos)
                         : hd_source_at(&x->program->source, decl->pos)->path,
      .code = decl->code_kind == HD_CODE_EXTERNAL ? "" : hd_strdup(x->arena, decl->code),
      .pos = decl->code_pos};
  for (uint32_t i = 0; i < decl->defines.count; i++) {
    const char *define;
    HD_TRY(define_text(x, &decl->defines.items[i], &define));
    HD_PUSH(x->arena, module->defines, define);
  }
  // The order of a mapping's keys never matters.
  hd_sort(module->defines.items, module->defines.count, sizeof(char *), compare_strings);
  for (uint32_t i = 0; i < decl->options.count; i++)
    HD_PUSH(x->arena, module->options, hd_strdup(x->arena, decl->options.items[i]));
  for (uint32_t i = 0; i < decl->include.count; i++)
    HD_PUSH(x->arena, module->include, hd_resolve_path(x, decl->include.items[i], decl->pos));
  return HEDDLE_OK;
}

// Kernels with the same code and options share one module. Returns its id.
static uint32_t share_module(hd_expander *x, hd_table *known, const hd_module *module,
                             const char *file_ids) {
  uint32_t *id = hd_table_name_slot(known, hd_module_key(module, file_ids, x->scratch), x->scratch);
  if (*id == HD_NONE) {
    *id = x->program->modules.count;
    HD_PUSH(x->arena, x->program->modules, *module);
  }
  return *id;
}

static const hd_arg_decl *copy_decls(hd_expander *x, const hd_arg_decl *decls, uint32_t count) {
  hd_arg_decl *copies = HD_COPY_ARRAY(x->arena, hd_arg_decl, decls, count);
  for (uint32_t i = 0; i < count; i++) {
    copies[i].name = hd_strdup(x->arena, decls[i].name);
    copies[i].type_name = hd_strdup(x->arena, decls[i].type_name);
  }
  return copies;
}

static uint32_t find_stand_in(hd_expander *x, hd_table *known, const char *key, const char *name,
                              hd_pos pos) {
  uint32_t *buffer = hd_table_name_slot(known, key, x->scratch);
  if (*buffer == HD_NONE) *buffer = hd_add_temp(x, name, pos, HEDDLE_U8, &(heddle_shape){0}).buffer;
  return *buffer;
}

// A device has one copy of a module's variable, as it has one replica of a temp. So launches that
// use one byte of a temp as scratch are ordered just as they must be for the variable. CUDA
// graphs have memory of their own too, which they may share, so one more stand-in is for them all.
static void add_stand_ins(hd_expander *x, hd_kernel *kernel, hd_table *known) {
  uint32_t *stand_ins = HD_NEW_ARRAY(x->arena, uint32_t, kernel->symbol_count + 1);
  if (kernel->gpu.graph)
    stand_ins[kernel->symbol_count] = find_stand_in(x, known, "graph", "graph.memory", kernel->pos);
  for (uint32_t s = 0; s < kernel->symbol_count; s++) {
    const hd_arg_decl *symbol = &kernel->symbols[s];
    const char *key = hd_format(x->scratch, "%u %s", kernel->module, symbol->name);
    stand_ins[s] =
        find_stand_in(x, known, key, hd_format(x->scratch, "%s.symbol", symbol->name), symbol->pos);
  }
  kernel->stand_ins = stand_ins;
}

static hd_kernel_form form_of(const hd_kernel_decl *decl) {
  if (decl->code_kind != HD_CODE_EXTERNAL) return HD_FORM_COMPILED;
  if (decl->gpu.global.function) return HD_FORM_GLOBAL;
  return decl->gpu.enqueue || decl->gpu.graph ? HD_FORM_CALLBACK
         : decl->host                         ? HD_FORM_HOST
                                              : HD_FORM_MISSING;
}

static hd_status entry_text(hd_expander *x, const hd_kernel_decl *decl, const char **out) {
  hd_text text = hd_text_new(x->arena);
  for (uint32_t i = 0; i < decl->entry.count; i++) {
    const hd_entry_part *part = &decl->entry.items[i];
    int64_t value;
    if (!part->expr) {
      hd_text_printf(&text, "%s", part->text);
      continue;
    }
    HD_TRY(hd_evaluate_integer(&x->env, part->expr, "a template's argument", INT64_MIN, INT64_MAX,
                               &value, x->err));
    hd_text_printf(&text, "%s%" PRId64, *part->text == ' ' ? " " : "", value);
  }
  *out = text.chars;
  return HEDDLE_OK;
}

static hd_status expand_kernel(hd_expander *x, const hd_kernel_decl *decl, const char *file_ids,
                               hd_table *modules) {
  hd_module module;
  const char *entry;
  HD_TRY(entry_text(x, decl, &entry));
  HD_TRY(make_module(x, decl, &module));
  HD_PUSH(x->arena, x->program->kernels,
          (hd_kernel){.name = hd_strdup(x->arena, decl->name),
                      .pos = decl->pos,
                      .args = copy_decls(x, decl->args.items, decl->args.count),
                      .arg_count = decl->args.count,
                      .args_pos = decl->args_pos,
                      .infers_args = decl->infers_args,
                      .symbols = copy_decls(x, decl->symbols.items, decl->symbols.count),
                      .symbol_count = decl->symbols.count,
                      .module = share_module(x, modules, &module, file_ids),
                      .entry = entry,
                      .entry_pos = decl->entry_pos,
                      .host = decl->host,
                      .host_user = decl->host_user,
                      .gpu = decl->gpu,
                      .form = form_of(decl)});
  return HEDDLE_OK;
}

hd_status hd_expand_kernels(hd_expander *x, const hd_overrides *overrides) {
  const hd_graph *graph = x->env.graph;
  hd_table modules = {0}, stand_ins = {0};
  for (uint32_t id = 0; id < graph->kernels.count; id++)
    HD_TRY(expand_kernel(x, &graph->kernels.items[id],
                         overrides->file_ids ? overrides->file_ids[id] : NULL, &modules));
  for (uint32_t id = 0; id < graph->kernels.count; id++)
    add_stand_ins(x, &x->program->kernels.items[id], &stand_ins);
  return HEDDLE_OK;
}

const char *hd_resolve_path(hd_expander *x, const char *path, hd_pos pos) {
  return hd_path_join(hd_path_folder(hd_source_at(&x->program->source, pos)->path, x->scratch),
                      path, x->arena);
}
