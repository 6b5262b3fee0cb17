// NVRTC takes no PTX, but hands the text of an `asm` statement to its assembler unread. So the
// module goes in as one such statement, which ends the kernel that holds it and opens a function
// for that kernel's closing brace. This gives the machine code that compiling the source would.
// nvJitLink, which does take PTX, makes relocatable code, with more registers and slower calls.
#include "engine/toolchain/toolchain.h"

#include <string.h>

#include "engine/toolchain/compile.h"

static const char TARGET[] = "\n.target ", HEADER_END[] = "\n.address_size 64";
static const char SOURCE_FILE[] = "\n\t.file\t";  // What -lineinfo adds.

static const char *as_source(const char *items, hd_arena *arena) {
  hd_text source = hd_text_new(arena);
  hd_text_printf(&source, "extern \"C\" __global__ void heddle_asm() { asm volatile(\"ret; }");
  for (const char *at = items; *at;) {
    size_t plain = strcspn(at, "\\\"?\r\n");
    hd_text_append(&source, at, plain);
    at += plain;
    if (*at) hd_text_printf(&source, "\\%03o", *at++);
  }
  hd_text_printf(&source, "\\n.func heddle_asm_end() {\"); }\n");
  return source.chars;
}

static hd_status assemble(const char *ptx, const char *most_registers, hd_arena *scratch,
                          hd_compiled *out, hd_error *err) {
  const char *target = strstr(ptx, TARGET), *items = strstr(ptx, HEADER_END);
  if (!target || !items) return HD_INVALID(err, HD_NOWHERE, "the PTX has no header");
  target += strlen(TARGET);
  target = hd_strndup(scratch, target, strcspn(target, "\n"));
  hd_compile_job job = {.path = "heddle.ptx",
                        .source = as_source(items + strlen(HEADER_END), scratch)};
  HD_PUSH(scratch, job.options, hd_format(scratch, "-arch=%s", target));
  if (most_registers)
    HD_PUSH(scratch, job.options, hd_format(scratch, "-maxrregcount=%s", most_registers));
  if (strstr(items, SOURCE_FILE)) HD_PUSH(scratch, job.options, "-Xptxas=-lineinfo");
  hd_status status = hd_compile_cached(&job, scratch, out, err);
  if (status != HEDDLE_INVALID) return status;
  const char *log = hd_error_message(err);
  return HD_INVALID(err, HD_NOWHERE, "the rewritten code does not assemble for %s: %.*s", target,
                    (int)strcspn(log, "\n"), log);
}

hd_status hd_assemble(const char *ptx, const char *most_registers, hd_arena *arena, hd_bytes *cubin,
                      hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  hd_compiled compiled;
  hd_status status = assemble(ptx, most_registers, scratch, &compiled, err);
  if (status == HEDDLE_OK)
    *cubin = (hd_bytes){HD_COPY_ARRAY(arena, char, compiled.cubin.data, compiled.cubin.size),
                        compiled.cubin.size};
  hd_arena_clear(scratch);
  return status;
}
