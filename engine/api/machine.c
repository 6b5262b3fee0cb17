// Machines: finding the devices, and questions about them.
#include <stdio.h>
#include <string.h>

#include "engine/api/boundary.h"
#include "engine/api/open_file.h"
#include "engine/load/load.h"
#include "engine/render/render.h"

typedef struct {
  const char *devices;
  const hd_topology *topology;  // Or NULL.
  heddle_machine *made;
} open_call;

static hd_status open_machine(void *context, hd_arena *arena, hd_error *err) {
  open_call *call = context;
  call->made = HD_NEW(arena, heddle_machine);
  hd_devices_spec spec;
  HD_TRY(hd_load_devices_spec(call->devices, call->topology, &spec, err));
  uint32_t count = call->topology ? call->topology->machine.device_count : HD_MAX(spec.count, 1);
  HD_TRY(hd_find_devices(call->devices, &spec, count, arena, &call->made->machine,
                         &call->made->notice, err));
  if (!call->topology) return HEDDLE_OK;
  uint32_t found = call->made->machine.device_count, said = call->topology->machine.device_count;
  if (found != said)
    return HD_INVALID(err, HD_NOWHERE,
                      "%u %s visible, but the topology has %u; the devices 'cpu' or 'split' can "
                      "stand in for them",
                      found, found == 1 ? "GPU is" : "GPUs are", said);
  hd_topology_apply(call->topology, arena, &call->made->machine);
  return HEDDLE_OK;
}

heddle_status heddle_machine_open(const char *devices, const char *topology, heddle_machine **out,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(out, err);
  *out = NULL;
  open_call call = {.devices = devices};
  hd_arena *described = NULL, *arena = NULL;
  HD_TRY(hd_open_topology(topology, &call.topology, &described, err));
  heddle_status status = hd_call(open_machine, &call, &arena, NULL, err);
  hd_arena_destroy(described);
  HD_TRY(status);
  call.made->arena = arena;
  *out = call.made;
  return HEDDLE_OK;
}

typedef struct {
  const hd_machine *whole;
  uint32_t first, count;
  heddle_machine *made;
} slice_call;

static hd_status slice(void *context, hd_arena *arena, hd_error *err) {
  (void)err;
  slice_call *call = context;
  call->made = HD_NEW(arena, heddle_machine);
  call->made->machine = hd_machine_slice(call->whole, call->first, call->count, arena);
  return HEDDLE_OK;
}

heddle_status heddle_machine_select(const heddle_machine *machine, uint32_t device,
                                    heddle_machine **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(machine && out, err);
  HD_REQUIRE(device < machine->machine.device_count, err, "there is no such device");
  return heddle_machine_slice(machine, device, 1, out, err);
}

heddle_status heddle_machine_slice(const heddle_machine *machine, uint32_t first, uint32_t count,
                                   heddle_machine **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(machine && out, err);
  HD_REQUIRE(count && (uint64_t)first + count <= machine->machine.device_count, err,
             "there are no such devices");
  slice_call call = {&machine->machine, first, count, NULL};
  hd_arena *arena = NULL;
  HD_TRY(hd_call(slice, &call, &arena, NULL, err));
  call.made->arena = arena;
  *out = call.made;
  return HEDDLE_OK;
}

heddle_status heddle_machine_device(const heddle_machine *machine, uint32_t id,
                                    heddle_device_info *info, heddle_error **err) {
  HD_REQUIRE_POINTERS(machine && info, err);
  HD_REQUIRE(id < machine->machine.device_count, err, "there is no such device");
  const hd_device *device = &machine->machine.devices[id];
  heddle_device_info ours = {
      .name = device->name,
      .ordinal = machine->machine.backend.is_simulated ? -1 : device->ordinal,
      .numa = device->numa,
      .sm_count = device->sm_count,
      .memory_bytes = device->memory_bytes,
      .speed = device->speed};
  return HD_GIVE_SIZED(info, ours, err);
}

static hd_status measure(void *context, hd_arena *arena, hd_error *err) {
  heddle_machine *handle = context;
  hd_machine *machine = &handle->machine, measured = hd_machine_copy(machine, arena);
  hd_text notice = hd_text_new(arena);
  if (!hd_backend_for(machine)->measure)
    return HD_FAIL(err, HEDDLE_UNAVAILABLE, HD_NOWHERE,
                   "%s devices have no links to measure: that needs a GPU", machine->backend.name);
  HD_TRY(hd_backend_for(machine)->measure(&measured, &notice, err));
  snprintf(handle->lost_links, sizeof handle->lost_links, "%s", notice.chars);
  if (notice.length) handle->notice = handle->lost_links;
  size_t count = machine->device_count;
  memcpy(machine->links, measured.links, count * count * sizeof(hd_link));
  for (size_t d = 0; d < count; d++)
    machine->devices[d].host_bytes_per_second = measured.devices[d].host_bytes_per_second;
  return HEDDLE_OK;
}

heddle_status heddle_machine_measure(heddle_machine *machine, heddle_error **err) {
  HD_REQUIRE_POINTERS(machine, err);
  return hd_call(measure, machine, NULL, NULL, err);
}

typedef struct {
  const hd_machine *machine;
  const char *format;
  char *made;
} render_call;

static hd_status render(void *context, hd_arena *arena, hd_error *err) {
  render_call *call = context;
  const char *format = call->format,
             *text = hd_equal(format, "text")   ? hd_render_machine_text(call->machine, arena)
                     : hd_equal(format, "yaml") ? hd_render_machine_yaml(call->machine, arena)
                     : hd_equal(format, "json") ? hd_render_machine_json(call->machine, arena)
                                                : NULL;
  if (!text)
    return HD_INVALID(err, HD_NOWHERE, "unknown format '%s'; there are text, yaml and json",
                      format);
  call->made = hd_give_text(text, arena);
  return HEDDLE_OK;
}

heddle_status heddle_machine_render(const heddle_machine *machine, const char *format, char **out,
                                    heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(machine && format && out, err);
  render_call call = {&machine->machine, format, NULL};
  heddle_status status = hd_call(render, &call, NULL, NULL, err);
  *out = call.made;
  return status;
}

uint32_t heddle_machine_device_count(const heddle_machine *machine) {
  return machine ? machine->machine.device_count : 0;
}
const char *heddle_machine_backend(const heddle_machine *machine) {
  return machine ? machine->machine.backend.name : NULL;
}
const char *heddle_machine_notice(const heddle_machine *machine) {
  return machine ? machine->notice : NULL;
}

static void *wake(void *machine) {
  hd_backend_for(machine)->wake(((const hd_machine *)machine)->devices[0].ordinal);
  return NULL;
}

void heddle_machine_wake(heddle_machine *machine) {
  if (!machine || machine->is_waking || !hd_backend_for(&machine->machine)->wake) return;
  machine->wakers_fork_count = hd_fork_count();
  machine->is_waking = pthread_create(&machine->waker, NULL, wake, &machine->machine) == 0;
}

void heddle_machine_destroy(heddle_machine *machine) {
  if (machine && machine->is_waking && machine->wakers_fork_count == hd_fork_count())
    pthread_join(machine->waker, NULL);
  if (machine) hd_arena_destroy(machine->arena);
}
