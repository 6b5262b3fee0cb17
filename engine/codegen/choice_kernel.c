// Each of these kernels is one thread. Every round of a loop waits for it, so it issues all its
// loads before it uses any.
#include "engine/codegen/choice_kernel.h"

#include "engine/codegen/terms.h"
#include "engine/ir/abi.h"

const char HD_STEERING_PRELUDE[] =
    "\nextern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);\n";

static const char *const STEERING_PARAMS[HD_STEER_ARG_COUNT] = {
    [HD_STEER_HANDLE] = "hd_u64 handle",   [HD_STEER_COUNT] = "hd_u64 *count",
    [HD_STEER_IS_NEXT] = "hd_u64 is_next", [HD_STEER_ROUNDS] = "hd_u64 rounds",
    [HD_STEER_BLOCK] = "hd_u64 block",     [HD_STEER_OVERRUN] = "hd_u64 *overrun",
    [HD_STEER_REPORT] = "hd_u32 *report"};

static void add_blank_param(hd_writer *w, const char *declaration) {
  hd_text_printf(&w->params, "%s%s", w->args.count ? ", " : "", declaration);
  HD_PUSH(w->scratch, w->args, (hd_arg){.kind = HD_ARG_VALUE});
}

static void start_steering(hd_writer *w) {
  for (uint32_t i = 0; i < HD_STEER_ARG_COUNT; i++) add_blank_param(w, STEERING_PARAMS[i]);
  hd_write(w, "const hd_u64 done = is_next ? *count + 1 : 0, stop = count ? *overrun : 0;");
}

static void finish_steering(hd_writer *w) {
  hd_write(w,
           "if (count) {\n"
           "*count = done;\n"
           "if (holds && !stop && done == rounds && block) *overrun = *report = block;\n"
           "holds = holds && !stop && done < rounds;\n"
           "}\n"
           "cudaGraphSetConditional(handle, holds);");
}

static void write_condition(hd_writer *w) {
  hd_write(w, "const int b = 0, j = 0;");
  for (uint32_t use = 1; use < w->step->use_count; use++)
    hd_write(w, "const hd_%s v%u[1][1] = {{*p%u}};", hd_spell_type(hd_track_type(w, use)), use,
             use);
  for (uint32_t track = w->step->use_count; track < w->walk.track_count; track++)
    hd_write(w, "const hd_i64 v%u[1][1] = {{start%u}};", track, track);
  hd_write_terms(w);
  hd_write(w, "bool holds = t%u;", w->formula->count - 1);
}

static hd_kernel_source finish(hd_writer *w) {
  hd_kernel_source kernel = hd_writer_finish(w, 1);
  kernel.launch.block[0] = 1;
  return kernel;
}

hd_kernel_source hd_write_test_kernel(const hd_program *program, const hd_step *step, bool steers,
                                      hd_arena *arena, hd_arena *scratch) {
  hd_writer w = hd_writer_start(program, step, arena, scratch);
  if (steers) {
    start_steering(&w);
    write_condition(&w);
    finish_steering(&w);
  } else {
    add_blank_param(&w, "volatile hd_u32 *verdict");
    write_condition(&w);
    hd_write(&w, "*verdict = holds ? %d : %d;", HD_DECIDED_YES, HD_DECIDED_NO);
  }
  return finish(&w);
}

hd_kernel_source hd_write_counting_kernel(hd_arena *arena, hd_arena *scratch) {
  hd_writer w = {.params = hd_text_new(scratch),
                 .body = hd_text_new(scratch),
                 .depth = 1,
                 .arena = arena,
                 .scratch = scratch};
  start_steering(&w);
  hd_write(&w, "bool holds = true;");
  finish_steering(&w);
  return finish(&w);
}
