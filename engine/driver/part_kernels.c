// Adds the kernels that the parts of split launches run to their modules. See ir/split.h.
#include "engine/driver/stages.h"
#include "engine/ptx/entry_copies.h"
#include "engine/toolchain/toolchain.h"

static void add_part_kernel(hd_part_kernel part, hd_arena *arena, hd_program *program,
                            hd_code_info *info) {
  hd_kernel kernel = program->kernels.items[part.kernel];
  hd_kernel_info entry = *info->kernels[part.kernel];
  HD_VEC(hd_arg_decl) args = {0};
  for (uint32_t i = 0; i < kernel.arg_count; i++) HD_PUSH(arena, args, kernel.args[i]);
  entry.params.capacity = entry.params.count;  // So that adding to them moves them.
  for (int i = 0; i < HD_PART_ARG_COUNT; i++) {
    HD_PUSH(arena, entry.params,
            (hd_param_info){.bytes = sizeof(uint32_t), .kind = HD_PARAM_INTEGER});
    if (!kernel.infers_args)
      HD_PUSH(
          arena, args,
          (hd_arg_decl){
              .name = "part", .type = HEDDLE_U32, .type_name = "u32", .bytes = sizeof(uint32_t)});
  }
  kernel.args = args.items;
  kernel.arg_count = args.count;
  entry.symbol = hd_format(arena, "heddle_part_%u_%s", program->kernels.count,
                           entry.symbol + (*entry.symbol == '%'));
  info->kernels[program->kernels.count] = HD_COPY_ARRAY(arena, hd_kernel_info, &entry, 1);
  HD_PUSH(arena, program->kernels, kernel);
}

// The image keeps its old code until it is assembled.
static void add_entries(const hd_compilation *c, const hd_splitting *splitting, uint32_t module,
                        hd_arena *arena, hd_image *image) {
  uint32_t first = c->program->kernels.count - splitting->kernels.count;
  hd_text text = hd_text_new(arena);
  for (uint32_t i = 0; i < splitting->kernels.count; i++) {
    hd_part_kernel part = splitting->kernels.items[i];
    if (c->program->kernels.items[part.kernel].module != module) continue;
    if (!text.length) hd_text_printf(&text, "%s", image->ptx.data);
    hd_ptx_write_part(hd_ptx_find(image->parsed, c->info.kernels[part.kernel]->symbol),
                      c->info.kernels[first + i]->symbol, part.axis,
                      !c->machine.backend.runs_machine_code, &text);
  }
  if (text.length) hd_set_image_ptx(text.chars, arena, image);
}

void hd_add_part_kernels(const hd_splitting *splitting, hd_arena *arena, hd_program *program,
                         hd_compilation *c) {
  const hd_kernel_info **entries = HD_NEW_ARRAY(arena, const hd_kernel_info *,
                                                program->kernels.count + splitting->kernels.count);
  for (uint32_t k = 0; k < program->kernels.count; k++) entries[k] = c->info.kernels[k];
  c->info = (hd_code_info){
      .modules = HD_COPY_ARRAY(arena, hd_module_info, c->info.modules, program->modules.count),
      .kernels = entries};
  for (uint32_t i = 0; i < splitting->kernels.count; i++)
    add_part_kernel(splitting->kernels.items[i], arena, program, &c->info);
  for (uint32_t m = 0; m < program->modules.count; m++) {
    hd_module_info *module = &c->info.modules[m];
    module->images.items =
        HD_COPY_ARRAY(arena, hd_image, module->images.items, module->images.count);
    for (uint32_t i = 0; i < module->images.count; i++)
      add_entries(c, splitting, m, arena, &module->images.items[i]);
  }
}

hd_status hd_assemble_part_kernels(const hd_driver *d) {
  const hd_compilation *c = d->c;
  for (uint32_t m = 0; c->machine.backend.runs_machine_code && m < c->program->modules.count; m++)
    for (uint32_t i = 0; i < c->info.modules[m].images.count; i++) {
      hd_image *image = &c->info.modules[m].images.items[i];
      if (image->parsed != d->unsplit.info.modules[m].images.items[i].parsed)
        HD_TRY(hd_assemble_image(&c->program->modules.items[m], d->arena, image, d->err));
    }
  return HEDDLE_OK;
}
