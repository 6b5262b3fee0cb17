#include "engine/api/boundary.h"
#include "engine/backend/cuda/cuda.h"
#include "engine/load/load.h"

typedef struct {
  const char *devices, *topology;
  heddle_machine *made;
} open_call;

static hd_status open_machine(void *context, hd_arena *arena, hd_error *err) {
  open_call *call = context;
  heddle_machine *made = call->made = HD_NEW(arena, heddle_machine);
  hd_devices_spec spec;
  if (call->topology) return HD_NOT_YET(err, HD_NOWHERE, "a topology file");
  HD_TRY(hd_load_devices_spec(call->devices, &spec, err));
  if (spec.kind != HD_DEVICES_CPU) {
    hd_status status = hd_cuda_probe(&spec, arena, &made->machine, err);
    if (status != HEDDLE_UNAVAILABLE) return status;
    if (spec.kind != HD_DEVICES_AUTO)
      return HD_FAIL(err, status, HD_NOWHERE, "the devices '%s' need a GPU, but %s", call->devices,
                     hd_error_message(err));
    made->notice = hd_format(arena, "%s, so the device is cpu:1", hd_error_message(err));
  }
  made->machine = hd_machine_uniform(HD_MAX(spec.count, 1), arena);
  return HEDDLE_OK;
}

heddle_status heddle_machine_open(const char *devices, const char *topology, heddle_machine **out,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(out, err);
  *out = NULL;
  open_call call = {devices, topology, NULL};
  hd_arena *arena = NULL;
  HD_TRY(hd_call(open_machine, &call, &arena, NULL, err));
  call.made->arena = arena;
  *out = call.made;
  return HEDDLE_OK;
}

uint32_t heddle_machine_device_count(const heddle_machine *machine) {
  return machine->machine.device_count;
}
const char *heddle_machine_backend(const heddle_machine *machine) {
  return hd_backend_name(machine->machine.backend);
}
const char *heddle_machine_notice(const heddle_machine *machine) { return machine->notice; }

void heddle_machine_destroy(heddle_machine *machine) {
  if (machine) hd_arena_destroy(machine->arena);
}
