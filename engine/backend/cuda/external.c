// Finds what runs each external kernel.
//
// The address of a __global__ function means something only to the runtime that it was registered
// with, and a process may have several. That runtime turns it into a cudaKernel_t, which is the
// driver's, and good in every runtime and context.
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/kernels.h"
#include "engine/backend/host_call.h"
#include "engine/base/images.h"
#include "engine/base/modes.h"
#include "engine/ir/code_info.h"

hd_status hd_cuda_check_externals(const hd_executable *exe, hd_error *err) {
  for (const hd_command *step = exe->steps.items; step < exe->steps.items + exe->steps.count;
       step++) {
    const hd_kernel *kernel = hd_command_kernel(exe, step);
    if (kernel && kernel->form == HD_FORM_MISSING) return hd_fail_unregistered(kernel, err);
    if (kernel && kernel->gpu.graph) HD_TRY(hd_cuda_check_graph_kernel(exe, step, err));
    if (kernel && kernel->form == HD_FORM_GLOBAL && !hd_launch_has_size(step->launch))
      return HD_INVALID(err, step->pos,
                        "kernel '%s' is a __global__ function, so node '%s' needs 'threads', or "
                        "'grid' and 'block'",
                        kernel->name, step->name);
  }
  return HEDDLE_OK;
}

// ---- __global__ functions

// A runtime may take an address that it does not know for a handle, and give it back.
static hd_status ask_runtime(const hd_cuda_executor *p, const hd_kernel *kernel, cudaKernel_t *out,
                             hd_error *err) {
  const heddle_global *global = &kernel->gpu.global;
  __typeof__(cudaGetKernel) *get_kernel = (__typeof__(get_kernel))global->get_kernel;
  *out = (cudaKernel_t)global->function;
  if (!get_kernel) return HEDDLE_OK;
  cudaError_t result = get_kernel(out, global->function);
  if (result == cudaSuccess && !hd_is_in_image(*out)) return HEDDLE_OK;
  (void)p->cuda->cudaGetLastError();
  return HD_INVALID(
      err, kernel->pos,
      "CUDA does not find the function of kernel '%s' (%s)\nIt must be __global__ and "
      "built for this GPU, and HEDDLE_GLOBAL must be in the program or the library "
      "that holds it.",
      kernel->name, p->cuda->cudaGetErrorString(result ? result : cudaErrorInvalidDeviceFunction));
}

// The driver knows the sizes of the parameters, but not their types.
static hd_status check_signature(const hd_cuda_executor *p, const hd_kernel *kernel,
                                 cudaKernel_t function, hd_arena *arena, hd_error *err) {
  hd_kernel_info entry = {0};
  for (;;) {
    size_t offset = 0, bytes = 0;
    int result = p->cuda->cuKernelGetParamInfo(function, entry.params.count, &offset, &bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) return hd_check_signature(kernel, &entry, arena, err);
    if (result) return hd_cuda_fail(p->cuda, result, "cuKernelGetParamInfo", err);
    HD_PUSH(arena, entry.params, (hd_param_info){.bytes = (uint32_t)bytes});
  }
}

// Loading it first tells a bad handle, or a lack of code for the GPU, from a wrong declaration.
static hd_status find_global(hd_cuda_executor *p, const hd_command *command, hd_arena *arena,
                             hd_error *err) {
  const hd_kernel *kernel = &p->exe->program->kernels.items[command->launch->kernel];
  cudaKernel_t *function = &p->devices[command->device].functions[command->launch->kernel];
  if (*function) return HEDDLE_OK;
  HD_TRY(hd_cuda_use(p, command->device, err));
  HD_TRY(ask_runtime(p, kernel, function, err));
  HD_TRY(hd_cuda_reread_context(p, err));
  HD_TRY(hd_cuda_load_kernel(p, command, arena, err));
  return check_signature(p, kernel, *function, arena, err);
}

// ---- The other forms

static void add_node(hd_cuda_executor *p, const hd_command *command, hd_arena *arena) {
  const hd_program *program = p->exe->program;
  if (!p->externals) {
    hd_cuda_externals none = {.by_task =
                                  HD_NEW_ARRAY(arena, hd_cuda_external *, program->tasks.count)};
    p->externals = HD_COPY_ARRAY(arena, hd_cuda_externals, &none, 1);
  }
  if (hd_cuda_external_of(p, command)) return;
  hd_cuda_external *node = HD_NEW(arena, hd_cuda_external);
  *node = (hd_cuda_external){.command = command,
                             .kernel = &program->kernels.items[command->launch->kernel],
                             .call = hd_host_call_make(program, command, arena)};
  node->call.gpu = p->exe->machine.devices[command->device].ordinal;
  HD_PUSH(arena, p->externals->all, node);
  p->externals->by_task[command->task] = node;
}

hd_status hd_cuda_open_externals(hd_cuda_executor *p, hd_arena *arena, hd_error *err) {
  const hd_commands *commands = &p->exe->steps;
  for (const hd_command *command = commands->items; command < commands->items + commands->count;
       command++) {
    const hd_kernel *kernel = hd_command_kernel(p->exe, command);
    hd_kernel_form form = kernel ? kernel->form : HD_FORM_COMPILED;
    if (form == HD_FORM_GLOBAL) HD_TRY(find_global(p, command, arena, err));
    if (form == HD_FORM_CALLBACK || form == HD_FORM_HOST) add_node(p, command, arena);
    if (kernel && kernel->gpu.graph) HD_PUSH(arena, p->externals->graph_steps, command);
  }
  return p->externals ? hd_cuda_open_frames(p, arena, err) : HEDDLE_OK;
}

void hd_cuda_release_externals(hd_cuda_executor *p) {
  if (!p->externals) return;
  for (uint32_t i = p->externals->all.count; i-- > 0;) {
    const hd_cuda_external *node = p->externals->all.items[i];
    if (node->instance) p->cuda->cudaGraphExecDestroy(node->instance);
    if (!node->is_set_up || !node->kernel->gpu.teardown) continue;
    (void)hd_cuda_use(p, node->command->device, NULL);
    HD_IN_CALLERS_MODES(node->kernel->gpu.teardown(node->call.state, node->call.user));
    (void)hd_cuda_reread_context(p, NULL);
  }
  if (p->externals->pinned) p->cuda->cudaFreeHost(p->externals->pinned);
}
