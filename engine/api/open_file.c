#include "engine/api/open_file.h"

#include "engine/base/text_file.h"
#include "engine/load/load.h"

heddle_status hd_open_source(hd_call *call, hd_source source) {
  HD_CALL_TRY(call, source.text.data ? hd_text_file_decode(source.path, source.text, call->scratch,
                                                           &source.text, &call->cause)
                                     : hd_text_file_read(source.path, HD_NOWHERE, call->scratch,
                                                         &source.text, &call->cause));
  call->source = source;
  return HEDDLE_OK;
}

heddle_status hd_open_topology(hd_call *call, const char *path, const hd_topology **out) {
  hd_topology *made = path ? HD_NEW(call->scratch, hd_topology) : NULL;
  if (!(*out = made)) return HEDDLE_OK;
  HD_TRY(hd_open_source(call, (hd_source){.path = path}));
  return hd_call_report(call, hd_load_topology(call->source, call->scratch, made, &call->cause));
}

heddle_status hd_open_profile(hd_call *call, const char *path, const hd_profile **out) {
  hd_profile *made = path ? HD_NEW(call->scratch, hd_profile) : NULL;
  if (!(*out = made)) return HEDDLE_OK;
  HD_TRY(hd_open_source(call, (hd_source){.path = path}));
  return hd_call_report(call, hd_load_profile(call->source, call->scratch, made, &call->cause));
}
