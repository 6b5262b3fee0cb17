// Each of these kernels is one thread. Every round of a loop waits for it, so it issues all its
// loads before it uses any.
#include "engine/codegen/kernel_sources.h"
#include "engine/codegen/terms.h"
#include "engine/ir/abi.h"

const char HD_SETTER_PRELUDE[] =
    "\nextern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);\n";

static const char *const SETTER_PARAMS[HD_SETTER_ARG_COUNT] = {
    [HD_SETTER_HANDLE] = "hd_u64 handle",   [HD_SETTER_COUNT] = "hd_u64 *count",
    [HD_SETTER_IS_NEXT] = "hd_u64 is_next", [HD_SETTER_ROUNDS] = "hd_u64 rounds",
    [HD_SETTER_BLOCK] = "hd_u64 block",     [HD_SETTER_OVERRUN] = "hd_u64 *overrun",
    [HD_SETTER_REPORT] = "hd_u32 *report"};

static void add_blank_param(hd_writer *w, const char *declaration) {
  hd_text_printf(&w->params, "%s%s", w->args.count ? ", " : "", declaration);
  HD_PUSH(w->scratch, w->args, (hd_arg){.kind = HD_ARG_VALUE});
}

static void start_setter(hd_writer *w) {
  for (uint32_t i = 0; i < HD_SETTER_ARG_COUNT; i++) add_blank_param(w, SETTER_PARAMS[i]);
  hd_write(w, "const hd_u64 done = is_next ? *count + 1 : 0, stop = count ? *overrun : 0;");
}

static void finish_setter(hd_writer *w, bool stops_others) {
  hd_write(w,
           "if (count) {\n"
           "*count = done;\n"
           "if (holds && !stop && done == rounds && block) %s*report = block;\n"
           "holds = holds && !stop && done < rounds;\n"
           "}\n"
           "cudaGraphSetConditional(handle, holds);",
           stops_others ? "*overrun = " : "");
}

static void write_condition(hd_writer *w) {
  hd_write(w, "const int b = 0, j = 0;");
  for (uint32_t use = 1; use < w->step->use_count; use++)
    hd_write(w, "const hd_%s v%u[1][1] = {{*p%u}};", hd_spell_type(hd_access_type(w, use)), use,
             use);
  for (uint32_t access = w->step->use_count; access < w->nest.access_count; access++)
    hd_write(w, "const hd_i64 v%u[1][1] = {{start%u}};", access, access);
  hd_write_terms(w);
  hd_write(w, "bool holds = t%u;", w->formula->count - 1);
}

static hd_kernel_source finish(hd_writer *w) {
  hd_kernel_source kernel = hd_writer_finish(w, 1);
  kernel.launch.block[0] = 1;
  return kernel;
}

hd_kernel_source hd_write_condition_kernel(const hd_program *program, const hd_step *step,
                                           bool sets_handle, hd_arena *arena, hd_arena *scratch) {
  hd_writer w = hd_writer_start(program, step, arena, scratch);
  if (sets_handle) {
    start_setter(&w);
    write_condition(&w);
    finish_setter(&w, true);
  } else {
    add_blank_param(&w, "volatile hd_u32 *predicate");
    write_condition(&w);
    hd_write(&w, "*predicate = holds ? %d : %d;", HD_DECIDED_YES, HD_DECIDED_NO);
  }
  return finish(&w);
}

static hd_writer start_blank(hd_arena *arena, hd_arena *scratch) {
  return (hd_writer){.params = hd_text_new(scratch),
                     .body = hd_text_new(scratch),
                     .depth = 1,
                     .arena = arena,
                     .scratch = scratch};
}

hd_kernel_source hd_write_counting_kernel(hd_arena *arena, hd_arena *scratch) {
  hd_writer w = start_blank(arena, scratch);
  start_setter(&w);
  hd_write(&w, "bool holds = true;");
  finish_setter(&w, false);
  return finish(&w);
}

hd_kernel_source hd_write_following_kernel(hd_arena *arena, hd_arena *scratch) {
  hd_writer w = start_blank(arena, scratch);
  add_blank_param(&w, "const hd_u32 *predicate");
  start_setter(&w);
  hd_write(&w, "bool holds = *predicate == %d;", HD_DECIDED_YES);
  finish_setter(&w, false);
  return finish(&w);
}

hd_kernel_source hd_write_exchange_kernel(hd_arena *arena, hd_arena *scratch) {
  hd_writer w = start_blank(arena, scratch);
  add_blank_param(&w, "const __grid_constant__ hd_exchange e");
  hd_write(&w, "hd_run_exchange(e);");
  return finish(&w);
}
