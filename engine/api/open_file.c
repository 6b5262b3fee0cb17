#include "engine/api/open_file.h"

#include "engine/api/boundary.h"
#include "engine/base/text_file.h"
#include "engine/load/load.h"

static hd_status fetch(void *context, hd_arena *arena, hd_error *err) {
  hd_source *source = context;
  if (!source->text.data)
    return hd_text_file_read(source->path, HD_NOWHERE, arena, &source->text, err);
  return hd_text_file_decode(source->path, source->text, arena, &source->text, err);
}

// The text has an arena of its own, since an error quotes it after a failed load has lost its.
heddle_status hd_call_load(hd_arena_work load, hd_load_call *call, hd_arena **arena,
                           heddle_error **err) {
  hd_arena *fetched = NULL;
  *arena = NULL;
  if (!call->source.path) return HEDDLE_OK;
  HD_TRY(hd_call(fetch, &call->source, &fetched, NULL, err));
  heddle_status status = hd_call(load, call, arena, &call->source, err);
  hd_arena_destroy(fetched);
  return status;
}

static hd_status load_topology(void *context, hd_arena *arena, hd_error *err) {
  hd_load_call *call = context;
  call->made = HD_NEW(arena, hd_topology);
  return hd_load_topology(call->source, arena, call->made, err);
}

heddle_status hd_open_topology(const char *path, const hd_topology **out, hd_arena **arena,
                               heddle_error **err) {
  hd_load_call call = {.source.path = path};
  HD_TRY(hd_call_load(load_topology, &call, arena, err));
  *out = call.made;
  return HEDDLE_OK;
}

static hd_status load_profile(void *context, hd_arena *arena, hd_error *err) {
  hd_load_call *call = context;
  call->made = HD_NEW(arena, hd_profile);
  return hd_load_profile(call->source, arena, call->made, err);
}

heddle_status hd_open_profile(const char *path, const hd_profile **out, hd_arena **arena,
                              heddle_error **err) {
  hd_load_call call = {.source.path = path};
  HD_TRY(hd_call_load(load_profile, &call, arena, err));
  *out = call.made;
  return HEDDLE_OK;
}
