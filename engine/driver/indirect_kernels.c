// Gives the indirect kernels of a program their code, in their modules. See hd_indirection.
#include "engine/driver/stages.h"
#include "engine/ptx/entry_copies.h"
#include "engine/toolchain/toolchain.h"

static uint32_t count_pointers(const hd_indirection *how) {
  return (uint32_t)__builtin_popcountll(how->args);
}
static uint32_t count_added(const hd_indirection *how) {
  return count_pointers(how) + 3 * how->has_grid;
}

void hd_declare_indirect_kernels(hd_program *program, hd_arena *arena) {
  static const hd_arg_decl POINTER = {"value",    .mode = HD_READ, .type_name = "void",
                                      .bytes = 1, .alignment = 1,  .is_void = true},
                           SIZE = {"grid", .type = HEDDLE_U32, .type_name = "u32",
                                   .bytes = sizeof(uint32_t)};
  for (hd_kernel *k = program->kernels.items; k < program->kernels.items + program->kernels.count;
       k++) {
    if (!k->indirection || k->infers_args) continue;
    uint32_t own = k->arg_count;
    hd_arg_decl *args =
        HD_NEW_ARRAY(arena, hd_arg_decl, k->arg_count += count_added(k->indirection));
    for (uint32_t i = 0; i < k->arg_count; i++)
      args[i] = i < own ? k->args[i] : i < own + count_pointers(k->indirection) ? POINTER : SIZE;
    k->args = args;
  }
}

const hd_kernel_info **hd_list_module_entries(const hd_program *program,
                                              const hd_kernel_info **compiled, hd_arena *arena) {
  const hd_kernel_info **entries =
      HD_NEW_ARRAY(arena, const hd_kernel_info *, program->kernels.count);
  for (uint32_t k = 0; k < program->kernels.count; k++) {
    const hd_indirection *how = program->kernels.items[k].indirection;
    entries[k] = compiled[how ? how->origin : k];
    if (!how || !entries[k]) continue;
    hd_kernel_info *entry = HD_COPY_ARRAY(arena, hd_kernel_info, entries[k], 1);
    entry->params.capacity = entry->params.count;  // So that adding to them moves them.
    entry->symbol =
        hd_format(arena, "heddle_indirect_%u_%s", k, entry->symbol + (*entry->symbol == '%'));
    for (uint32_t i = 0; i < count_added(how); i++)
      HD_PUSH(arena, entry->params,
              (hd_param_info){.bytes = i < count_pointers(how) ? sizeof(void *) : sizeof(uint32_t),
                              .kind = HD_PARAM_INTEGER});
    entries[k] = entry;
  }
  return entries;
}

static hd_status add_entries(const hd_driver *d, uint32_t module, hd_image *image) {
  const hd_compilation *c = d->c;
  hd_text text = hd_text_new(d->arena);
  for (uint32_t k = 0; k < c->program->kernels.count; k++) {
    const hd_kernel *kernel = &c->program->kernels.items[k];
    const hd_indirection *how = kernel->indirection;
    if (!how || kernel->module != module || !c->info.kernels[k]) continue;
    const hd_ptx_item *entry =
        image->parsed ? hd_ptx_find(image->parsed, c->info.kernels[how->origin]->symbol) : NULL;
    const char *why = !entry ? "it has no PTX"
                      : how->has_grid && c->info.kernels[k]->cluster[0]
                          ? "it runs in clusters"
                          : hd_ptx_obstacle_to_indirection(image->parsed, entry, how, d->scratch);
    if (why)
      return HD_INVALID(d->err, how->pos, "kernel '%s' cannot take %s, since %s", kernel->name,
                        how->args ? "a number from a buffer" : "its grid from a scalar", why);
    if (!text.length) hd_text_printf(&text, "%s", image->ptx.data);
    hd_ptx_write_indirect(entry, c->info.kernels[k]->symbol, how,
                          !c->machine.backend.runs_machine_code, &text);
  }
  if (!text.length) return HEDDLE_OK;
  hd_set_image_ptx(text.chars, d->arena, image);
  return c->machine.backend.runs_machine_code
             ? hd_assemble_image(&c->program->modules.items[module], d->arena, image, d->err)
             : HEDDLE_OK;
}

hd_status hd_compile_indirect_kernels(const hd_driver *d) {
  const hd_compilation *c = d->c;
  for (uint32_t m = 0; m < c->program->modules.count; m++)
    for (uint32_t i = 0; i < c->info.modules[m].images.count; i++)
      HD_TRY(add_entries(d, m, &c->info.modules[m].images.items[i]));
  return HEDDLE_OK;
}
