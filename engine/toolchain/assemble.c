// nvJitLink is loaded only when the cache does not have the result.
#include "engine/toolchain/assemble.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "engine/base/toolkit.h"
#include "engine/toolchain/cache.h"
#include "engine/toolchain/libraries.h"

static const char LIBRARY[] = "libnvJitLink.so.13";

static hd_nvjitlink_table jit;
static bool is_loaded;

static void load(void) {
  void *library = hd_toolkit_open(LIBRARY);
#define FIND(name) &&(*(void **)&jit.name = dlsym(library, "__nvJitLink" #name "_13_0"))
  is_loaded = library HD_NVJITLINK_CALLS(FIND);
#undef FIND
}

static hd_status missing(hd_error *err) {
  return HD_FAIL(err, HEDDLE_UNAVAILABLE, HD_NOWHERE, "%s of the CUDA Toolkit was not found",
                 LIBRARY);
}

static void destroy(void *object) {
  hd_nvjitlink doomed = object;
  jit.Destroy(&doomed);
}

static hd_status refuse(hd_nvjitlink state, hd_arena *arena, hd_error *err) {
  size_t size = 0;
  jit.GetErrorLogSize(state, &size);
  char *log = HD_NEW_ARRAY(arena, char, size + 1);
  if (size) jit.GetErrorLog(state, log);
  return HD_INVALID(err, HD_NOWHERE, "the rewritten code does not assemble: %.*s",
                    (int)strcspn(log, "\n"), log);
}

static hd_status run(const hd_compile_job *job, hd_arena *scratch, hd_arena *arena, hd_bytes *cubin,
                     hd_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!is_loaded) return missing(err);
  hd_nvjitlink state = NULL;
  int result = jit.Create(&state, job->options.count, job->options.items);
  if (!state) hd_arena_exhausted(arena);
  hd_arena_defer(scratch, destroy, state);
  if (result == HD_NVJITLINK_SUCCESS)
    result =
        jit.AddData(state, HD_NVJITLINK_INPUT_PTX, job->source, strlen(job->source) + 1, job->path);
  if (result == HD_NVJITLINK_SUCCESS) result = jit.Complete(state);
  if (result == HD_NVJITLINK_SUCCESS) result = jit.GetLinkedCubinSize(state, &cubin->size);
  if (result != HD_NVJITLINK_SUCCESS) return refuse(state, scratch, err);
  char *data = HD_NEW_ARRAY(arena, char, cubin->size);
  cubin->data = data;
  return jit.GetLinkedCubin(state, data) == HD_NVJITLINK_SUCCESS ? HEDDLE_OK
                                                                 : refuse(state, scratch, err);
}

static hd_status assemble(const char *ptx, uint32_t arch, hd_arena *scratch, hd_arena *arena,
                          hd_compiled *out, hd_error *err) {
  const char *identity = hd_toolkit_identity(LIBRARY, scratch);
  if (!identity) return missing(err);
  hd_compile_job job = {.path = "heddle_batch.ptx", .source = ptx};
  HD_PUSH(scratch, job.options, hd_format(scratch, "-arch=sm_%u", arch));
  // The driver's cache of compiled code would otherwise start the driver.
  HD_PUSH(scratch, job.options, "-no-cache");
  hd_cache_key key = hd_cache_key_of(&job, identity, scratch);
  if (hd_cache_load(key, scratch, arena, out)) return HEDDLE_OK;
  *out = (hd_compiled){.ptx = {"", 0}};
  HD_TRY(run(&job, scratch, arena, &out->cubin, err));
  hd_cache_store(key, out, (hd_strings){0}, (struct timespec){0}, scratch);
  return HEDDLE_OK;
}

hd_status hd_assemble(const char *ptx, uint32_t arch, hd_arena *arena, hd_module_facts *out,
                      hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  hd_compiled compiled = {0};
  hd_status status = assemble(ptx, arch, scratch, arena, &compiled, err);
  hd_arena_clear(scratch);
  *out = (hd_module_facts){0};
  HD_PUSH(arena, out->images, (hd_image){arch, compiled.cubin, {ptx, strlen(ptx)}});
  return status;
}
