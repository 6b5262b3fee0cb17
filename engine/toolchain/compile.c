// NVRTC is faster and needs no host compiler, so it has the first try. nvcc takes more: host code,
// and all of the system's headers. Nothing short of compiling tells which a source needs.
#include "engine/toolchain/compile.h"

#include <string.h>
#include <time.h>

#include "engine/toolchain/cache.h"
#include "engine/toolchain/includes.h"
#include "engine/toolchain/nvcc.h"
#include "engine/toolchain/nvrtc.h"

typedef struct {
  const hd_compile_job *job;
  const char *nvcc;  // Or NULL.
  hd_cache_key nvrtc_key, nvcc_key;
  hd_compiled *out;
  hd_arena *arena, *scratch;
  hd_error *err;
} request;

static bool shows_host_code(const char *log) { return strstr(log, "not allowed in JIT mode"); }
static bool shows_missing_header(const char *log) { return strstr(log, "open source file"); }

// Whether nvcc is not to be tried after this log of NVRTC's. It cannot help with a missing entry.
// Nor may it get an option that NVRTC does not know, since some of its own run other programs.
static bool is_final(const char *log) {
  return hd_starts_with(log, "nvrtc: error") || hd_starts_with(log, "__nv_name_map");
}

static hd_status fail_without_nvcc(const request *r, const char *log) {
  static const char ADVICE[] = "no nvcc was found; put it on the PATH, or set CUDACXX to it";
  if (shows_host_code(log))
    return HD_INVALID(r->err, HD_NOWHERE, "it holds host code, which needs nvcc, but %s\n%.*s",
                      ADVICE, (int)strcspn(log, "\n"), log);
  if (!shows_missing_header(log)) return HEDDLE_INVALID;
  return HD_INVALID(r->err, HD_NOWHERE, "%s\nThe host's headers need nvcc, but %s", log, ADVICE);
}

static hd_status try_nvcc(const request *r, const char *nvrtc_log) {
  struct timespec start;
  hd_strings headers;
  clock_gettime(CLOCK_REALTIME, &start);
  hd_status status = hd_nvcc_compile(r->nvcc, r->job, r->arena, r->out, &headers, r->err);
  if (status == HEDDLE_OK) {
    hd_cache_store(r->nvcc_key, r->out, headers, start, r->scratch);
    return HEDDLE_OK;
  }
  // Where nvcc did not get as far as the source, NVRTC's complaint may be the one that matters.
  bool is_about_source = strstr(hd_error_message(r->err), "): error");
  if (is_about_source || shows_host_code(nvrtc_log) || shows_missing_header(nvrtc_log))
    return status;
  return HD_INVALID(r->err, HD_NOWHERE, "%s", nvrtc_log);
}

// NVRTC does not list the headers that it read. So a result is cached only if the key covers all
// the user's headers, and is the same after compiling as before. The toolkit's headers are too many
// to search for on every run, so the entry lists them instead.
static hd_status try_nvrtc(const request *r, const char *identity) {
  struct timespec start;
  clock_gettime(CLOCK_REALTIME, &start);
  HD_TRY(hd_nvrtc_compile(r->job, r->arena, r->out, r->err));
  hd_cache_key now = hd_cache_key_of(r->job, identity, r->scratch);
  if (!now.covers_headers || !now.path || !hd_equal(now.path, r->nvrtc_key.path)) return HEDDLE_OK;
  hd_strings headers = hd_list_includes(r->job, hd_nvrtc_header_folders(r->scratch), r->scratch);
  hd_cache_store(now, r->out, headers, start, r->scratch);
  return HEDDLE_OK;
}

static hd_status compile(request *r) {
  const char *nvrtc;
  HD_TRY(hd_nvrtc_identity(r->scratch, &nvrtc, r->err));
  r->nvrtc_key = hd_cache_key_of(r->job, nvrtc, r->scratch);
  if (hd_cache_load(r->nvrtc_key, r->scratch, r->arena, r->out)) return HEDDLE_OK;
  r->nvcc = hd_nvcc_find(r->scratch);
  if (r->nvcc) {
    // nvcc may be a script that runs the one in NVRTC's toolkit.
    const char *both =
        hd_format(r->scratch, "%s\n%s", hd_nvcc_identity(r->nvcc, r->scratch), nvrtc);
    r->nvcc_key = hd_cache_key_of(r->job, both, r->scratch);
    if (hd_cache_load(r->nvcc_key, r->scratch, r->arena, r->out)) return HEDDLE_OK;
  }
  hd_status status = try_nvrtc(r, nvrtc);
  if (status != HEDDLE_INVALID) return status;
  const char *log = hd_strdup(r->scratch, hd_error_message(r->err));
  if (is_final(log)) return status;
  return r->nvcc ? try_nvcc(r, log) : fail_without_nvcc(r, log);
}

hd_status hd_compile_cached(const hd_compile_job *job, hd_arena *arena, hd_compiled *out,
                            hd_error *err) {
  request r = {
      .job = job, .out = out, .arena = arena, .scratch = hd_arena_child(arena), .err = err};
  hd_status status = compile(&r);
  hd_arena_clear(r.scratch);
  return status;
}
