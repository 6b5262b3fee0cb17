// NVRTC is faster and needs no host compiler, so it has the first try. nvcc takes more: host code,
// and all of the system's headers. Nothing short of compiling tells which a source needs.
// A source that NVRTC takes goes to nvcc all the same if it might mean something else there.
#include "engine/toolchain/compile.h"

#include <string.h>
#include <time.h>

#include "engine/toolchain/cache.h"
#include "engine/toolchain/headers.h"
#include "engine/toolchain/includes.h"
#include "engine/toolchain/nvcc.h"
#include "engine/toolchain/nvrtc.h"

typedef struct {
  const hd_compile_job *job;
  const char *nvcc;      // Or NULL.
  hd_includes includes;  // The user's.
  const char *nvrtc_identity;
  const char *nvrtc_entry, *nvcc_entry;  // In the cache.
  struct timespec start;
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
  hd_status status = hd_nvcc_compile(r->nvcc, r->job, r->arena, r->out, r->err);
  if (status == HEDDLE_OK) {
    hd_cache_store(r->nvcc_entry, r->out, r->start, r->scratch);
    return HEDDLE_OK;
  }
  // Where nvcc did not get as far as the source, NVRTC's complaint may be the one that matters.
  bool is_about_source = strstr(hd_error_message(r->err), "): error");
  if (is_about_source || shows_host_code(nvrtc_log) || shows_missing_header(nvrtc_log))
    return status;
  return HD_INVALID(r->err, HD_NOWHERE, "%s", nvrtc_log);
}

// NVRTC does not list the headers that it read. So a result is cached only if the entry's name
// covers all the user's headers, and is the same after compiling as before. The toolkit's headers
// are too many to search for on every run, so the entry lists them instead.
static void keep_nvrtcs(const request *r, const char *entry) {
  hd_strings listed =
      hd_find_includes(r->job, hd_nvrtc_header_folders(r->scratch), r->scratch).paths;
  for (uint32_t i = 0; i < listed.count; i++)
    HD_PUSH(r->arena, r->out->headers, hd_strdup(r->arena, listed.items[i]));
  r->out->lacks_headers = r->includes.may_miss;
  if (!entry || r->includes.may_miss) return;
  hd_includes now = hd_find_includes(r->job, (hd_strings){0}, r->scratch);
  if (hd_equal(hd_cache_path(r->job, &now, r->nvrtc_identity, r->scratch), r->nvrtc_entry))
    hd_cache_store(entry, r->out, r->start, r->scratch);
}

// For a source that NVRTC has taken. One whose text or options nvcc refuses was written for NVRTC.
// Any other failure, as for want of a host compiler, may pass, and so nothing is cached.
static void prefer_nvcc(const request *r) {
  hd_compiled compiled;
  if (hd_nvcc_compile(r->nvcc, r->job, r->arena, &compiled, r->err) == HEDDLE_OK) {
    *r->out = compiled;
    hd_cache_store(r->nvcc_entry, r->out, r->start, r->scratch);
    return;
  }
  const char *log = hd_error_message(r->err);
  bool is_refused =
      strstr(log, "): error") || strstr(log, "#error") || strstr(log, "Unknown option");
  keep_nvrtcs(r, is_refused ? r->nvcc_entry : NULL);
}

static void find_nvcc(request *r) {
  r->nvcc = hd_nvcc_find(r->scratch);
  if (!r->nvcc) return;
  // nvcc may be a script that runs the one in NVRTC's toolkit.
  const char *both =
      hd_format(r->scratch, "%s\n%s", hd_nvcc_identity(r->nvcc, r->scratch), r->nvrtc_identity);
  r->nvcc_entry = hd_cache_path(r->job, &r->includes, both, r->scratch);
}

static hd_status compile(request *r) {
  const hd_compile_job *job = r->job;
  clock_gettime(CLOCK_REALTIME, &r->start);
  HD_TRY(hd_nvrtc_identity(r->scratch, &r->nvrtc_identity, r->err));
  r->includes = hd_find_includes(job, (hd_strings){0}, r->scratch);
  r->nvrtc_entry = hd_cache_path(job, &r->includes, r->nvrtc_identity, r->scratch);
  if (job->is_users) find_nvcc(r);
  bool prefers_nvcc =
      r->nvcc && (r->includes.may_miss || hd_calls_unlike_function(r->includes.texts) ||
                  hd_tests_unknown_macro(r->includes.texts, job->options, r->scratch));
  if ((!prefers_nvcc && hd_cache_load(r->nvrtc_entry, r->scratch, r->arena, r->out)) ||
      hd_cache_load(r->nvcc_entry, r->scratch, r->arena, r->out))
    return HEDDLE_OK;
  hd_status status = hd_nvrtc_compile(job, &r->includes.written, r->arena, r->out, r->err);
  if (status == HEDDLE_OK && prefers_nvcc) prefer_nvcc(r);
  if (status == HEDDLE_OK && !prefers_nvcc) keep_nvrtcs(r, r->nvrtc_entry);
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
