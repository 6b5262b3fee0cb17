// A merged kernel's parameters are its members' arguments, and then two that say which of their
// blocks it runs. As in wrapper.c, no part of a body's geometry is a constant.
#include "engine/codegen/merged_kernel.h"

#include <string.h>

typedef struct {
  uint32_t first[3], end;  // The second along the axis.
  uint32_t grid[3], zero;
} geometry;

enum { GEOMETRY_PARAMS = sizeof(geometry) / sizeof(hd_value) };

// ---- Code

static void write_head(const hd_merged_writer *w, const hd_body *bodies, const char *symbol) {
  const hd_merged_kernel *kernel = w->kernel;
  hd_text *text = &w->module->text;
  hd_text_printf(text, "\n.visible .entry %s(\n", symbol);
  for (uint32_t m = 0, next = 0; m < kernel->body_count; m++) {
    hd_ptx_variables own = hd_ptx_params(bodies[m].entry, w->scratch);
    for (uint32_t i = 0; i < own.count; i++)
      if (kernel->bodies[m].params[i] == next)
        hd_text_printf(text, " .param .align %u .b8 $hd_arg%u[%u],\n", own.items[i].alignment,
                       next++, (uint32_t)own.items[i].bytes);
  }
  hd_text_printf(text,
                 " .param .align 4 .b8 $hd_blocks[16],\n .param .align 4 .b8 $hd_grid[16])\n");
  hd_write_bounds(
      kernel->body_count * kernel->coarsening * kernel->packing == 1 ? bodies->entry : NULL,
      kernel->block[0] * kernel->block[1] * kernel->block[2] * kernel->packing, text);
  hd_text_printf(text,
                 "{\n .reg .pred $hd_p;\n .reg .b64 $hd_row, $hd_zero64;\n"
                 " .reg .b32 $hd_a, $hd_end, $hd_zero32;\n");
}

static void write_geometry(const hd_merged_kernel *kernel, hd_text *text) {
  hd_text_printf(
      text,
      " ld.param.u32 $hd_end, [$hd_blocks+12];\n ld.param.u32 $hd_zero32, [$hd_grid+12];\n"
      " mov.b64 $hd_zero64, {$hd_zero32, $hd_zero32};\n");
  for (uint32_t k = 0; k < 3; k++) {
    char axis = "xyz"[k];
    hd_text_printf(text,
                   " .reg .b32 $hd_ctaid_%c, $hd_nctaid_%c;\n"
                   " ld.param.u32 $hd_nctaid_%c, [$hd_grid+%u];\n"
                   " ld.param.u32 $hd_ctaid_%c, [$hd_blocks+%u];\n mov.u32 $hd_a, %%ctaid.%c;\n"
                   " mad.lo.u32 $hd_ctaid_%c, $hd_a, %u, $hd_ctaid_%c;\n",
                   axis, axis, axis, 4 * k, axis, 4 * k, axis, axis,
                   k == kernel->axis ? kernel->coarsening * kernel->packing : 1, axis);
  }
  for (const char *axis = "xyz"; *axis; axis++)
    hd_text_printf(text,
                   " .reg .b32 $hd_tid_%c, $hd_ntid_%c;\n mov.u32 $hd_tid_%c, %%tid.%c;\n mov.u32 "
                   "$hd_ntid_%c, %%ntid.%c;\n",
                   *axis, *axis, *axis, *axis, *axis, *axis);
  char along = "xyz"[kernel->axis];
  if (kernel->packing > 1)
    hd_text_printf(text,
                   " add.u32 $hd_ctaid_%c, $hd_ctaid_%c, $hd_tid_z;\n"
                   " mov.u32 $hd_tid_z, $hd_zero32;\n add.u32 $hd_ntid_z, $hd_zero32, 1;\n",
                   along, along);
  for (uint32_t c = 0; c < kernel->coarsening; c++) {
    for (uint32_t k = 0; k < 3; k++)
      hd_text_printf(text,
                     " .reg .b32 $hd%u_ctaid_%c;\n add.u32 $hd%u_ctaid_%c, $hd_ctaid_%c, %u;\n", c,
                     "xyz"[k], c, "xyz"[k], "xyz"[k], k == kernel->axis ? c * kernel->packing : 0);
    hd_text_printf(text, " .reg .pred $hd%u_p, $hd%u_valid;\n", c, c);
    if (c || kernel->packing > 1)
      hd_text_printf(text, " setp.lt.u32 $hd%u_valid, $hd%u_ctaid_%c, $hd_end;\n", c, c, along);
    else
      hd_text_printf(text, " mov.pred $hd0_valid, 1;\n");
  }
}

// The last member's threads may simply return.
static void write_with_branches(hd_merged_writer *w, uint32_t member, hd_copier *copier) {
  hd_text *text = &w->module->text;
  const char *label = hd_format(w->scratch, "$hd_done%u", member), *prologue = w->prologue;
  if (member + 1 < w->kernel->body_count) copier->exit_label = label;
  if (w->kernel->packing > 1)
    prologue = hd_format(w->scratch, "%s @!$hd0_valid bra %s;\n", prologue, label);
  if (w->module->has_lines) hd_text_printf(text, " mov.u64 $hd_row, %u;\n", member);
  hd_copy_body(copier, prologue);
  hd_text_printf(text, "%s:\n", label);
  w->prologue = "";
}

static void write_member(hd_merged_writer *w, uint32_t member, const hd_body *body,
                         bool is_coherent) {
  const hd_merged_body *own = &w->kernel->bodies[member];
  hd_copier copier = hd_copier_for(body, w->module, w->scratch);
  const char **params = HD_NEW_ARRAY(w->scratch, const char *, own->arg_count);
  for (uint32_t i = 0; i < own->arg_count; i++)
    params[i] = hd_format(w->scratch, "$hd_arg%u", own->params[i]);
  copier.params = params;
  copier.remaps_grid = true;
  copier.remaps_depth = w->kernel->packing > 1;
  copier.is_coherent = is_coherent;
  if (own->follows_barrier || own->keeps_branches) hd_flush_cells(w, UINT64_MAX);
  // Threads may reach it apart.
  if (own->follows_barrier) hd_text_printf(&w->module->text, " barrier.sync 0;\n");
  if (own->keeps_branches)
    write_with_branches(w, member, &copier);
  else
    hd_write_predicated(w, member, &copier);
}

void hd_add_merged_kernel(hd_wrapper_module *module, const hd_merged_kernel *kernel,
                          const hd_body *bodies, hd_overlap overlap, const char *symbol,
                          hd_arena *scratch) {
  hd_merged_writer *w = HD_NEW(scratch, hd_merged_writer);
  w->kernel = kernel, w->prologue = hd_overlap_wait(overlap), w->module = module,
  w->scratch = scratch;
  w->values = hd_value_numbers_make(scratch);
  for (uint32_t m = 0; m < kernel->body_count; m++) hd_copy_needs(&bodies[m], module, scratch);
  write_head(w, bodies, symbol);
  hd_text_printf(&module->text, "%s", hd_overlap_start(overlap));
  write_geometry(kernel, &module->text);
  for (uint32_t m = 0; m < kernel->body_count; m++)
    write_member(w, m, &bodies[m], overlap || kernel->body_count > 1);
  hd_flush_cells(w, ~kernel->dead_cells);
  hd_text_printf(&module->text, "%s ret;\n}\n", w->prologue);
}

// ---- Launches

typedef HD_VEC(hd_use) use_list;

// The same argument, with its addresses in `uses`.
static hd_arg rebase(hd_arg arg, const hd_use *own, hd_arena *arena, use_list *uses) {
  hd_arg *fields = arg.field_count ? HD_NEW_ARRAY(arena, hd_arg, arg.field_count) : NULL;
  for (uint32_t f = 0; f < arg.field_count; f++)
    fields[f] = rebase(arg.fields[f], own, arena, uses);
  arg.fields = fields;
  if (arg.kind != HD_ARG_ADDRESS) return arg;
  HD_PUSH(arena, *uses, own[arg.access]);
  arg.access = uses->count - 1;
  return arg;
}

void hd_set_merged_launch(hd_executable *exe, uint32_t function, hd_arena *arena,
                          hd_command *command) {
  const hd_merged_kernel *kernel = command->merged->kernel;
  const hd_block_box *blocks = &command->merged->blocks;
  hd_arg *args = HD_NEW_ARRAY(arena, hd_arg, kernel->param_count + GEOMETRY_PARAMS);
  hd_launch *launch = HD_NEW(arena, hd_launch);
  geometry where = {.end = blocks->end[kernel->axis]};
  use_list uses = {0};
  *launch = (hd_launch){.kernel = function, .args = args};
  for (uint32_t m = 0; m < kernel->body_count; m++) {
    const hd_command *step = hd_member_step(exe, command->members.items[m]);
    for (uint32_t i = 0; i < step->launch->arg_count; i++)
      if (kernel->bodies[m].params[i] == launch->arg_count)
        args[launch->arg_count++] = rebase(step->launch->args[i], step->uses, arena, &uses);
    launch->shared_bytes = HD_MAX(launch->shared_bytes, step->launch->shared_bytes);
    memcpy(where.grid, step->launch->grid, sizeof where.grid);
  }
  memcpy(where.first, blocks->first, sizeof where.first);
  for (size_t i = 0; i < GEOMETRY_PARAMS; i++, launch->arg_count++) {
    args[launch->arg_count].kind = HD_ARG_VALUE;
    memcpy(&args[launch->arg_count].value, (const char *)&where + i * sizeof(hd_value),
           sizeof(hd_value));
  }
  hd_merged_grid(command->merged, launch->grid);
  memcpy(launch->block, kernel->block, sizeof launch->block);
  launch->block[2] *= kernel->packing;
  command->uses = uses.items;
  hd_set_launch(exe, launch, arena, command);
}
