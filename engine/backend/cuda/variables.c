// A launch with `symbols`: copies into its module's variables, the kernel, and copies back. Each
// device loads the module for itself, and the plan orders the launches that share a variable there.
#include <inttypes.h>

#include "engine/backend/cuda/kernels.h"

static hd_status find_variable(hd_cuda_executor *p, const hd_cuda_command *ready, uint32_t id,
                               hd_error *err) {
  const hd_program *program = p->exe->program;
  const hd_launch *launch = ready->command->launch;
  const hd_kernel *kernel = &program->kernels.items[launch->kernel];
  const hd_arg_decl *decl = &kernel->symbols[id];
  const hd_variable_info *known =
      hd_find_variable(&p->exe->modules.items[kernel->module], decl->name);
  size_t bytes = 0;
  HD_CUDA(p->cuda, err, cudaLibraryGetGlobal, &ready->variables->addresses[id], &bytes,
          p->devices[ready->command->device].libraries[kernel->module],
          known ? known->symbol : decl->name);
  // Its size may depend on the architecture, and the module info is that of one.
  uint64_t view_bytes = hd_view_bytes(program, &ready->command->uses[launch->symbols[id]].view);
  if (view_bytes <= bytes) return HEDDLE_OK;
  return HD_INVALID(err, ready->command->pos,
                    "symbol '%s' has %zu bytes on device %u, but is given %" PRIu64, decl->name,
                    bytes, ready->command->device, view_bytes);
}

hd_status hd_cuda_find_variables(hd_cuda_executor *p, hd_cuda_command *ready, hd_arena *arena,
                                 hd_error *err) {
  const hd_launch *launch = ready->command->launch;
  if (!launch->symbol_count) return HEDDLE_OK;
  ready->variables = HD_NEW(arena, hd_cuda_variables);
  ready->variables->addresses = HD_NEW_ARRAY(arena, void *, launch->symbol_count);
  for (uint32_t id = 0; id < launch->symbol_count; id++)
    if (launch->symbols[id] != HD_NONE) HD_TRY(find_variable(p, ready, id, err));
  return HEDDLE_OK;
}

// `way` is HD_READ for the copies before the kernel, and HD_WRITE for those after it.
static hd_status copy_variables(hd_cuda_executor *p, const hd_cuda_command *ready, hd_mode way,
                                size_t *node_count, hd_error *err) {
  const hd_launch *launch = ready->command->launch;
  for (uint32_t id = 0; id < launch->symbol_count; id++) {
    if (launch->symbols[id] == HD_NONE) continue;
    const hd_use *use = &ready->command->uses[launch->symbols[id]];
    size_t bytes = hd_view_bytes(p->exe->program, &use->view);
    if (!bytes || !(use->mode & way) || use->mode == HD_SCRATCH) continue;
    void *view = hd_use_pointer(use, p->slot->environment.bases),
         *variable = ready->variables->addresses[id];
    HD_CUDA(p->cuda, err, cudaMemcpyAsync, way == HD_READ ? variable : view,
            way == HD_READ ? view : variable, bytes, cudaMemcpyDefault,
            p->devices[ready->command->device].stream);
    ++*node_count;
  }
  return HEDDLE_OK;
}

static hd_status note_kernel_node(hd_cuda_executor *p, const hd_cuda_command *ready,
                                  hd_error *err) {
  enum cudaStreamCaptureStatus status;
  const cudaGraphNode_t *nodes = NULL;
  size_t count = 0;
  HD_CUDA(p->cuda, err, cudaStreamGetCaptureInfo, p->devices[ready->command->device].stream,
          &status, NULL, NULL, &nodes, NULL, &count);
  if (status == cudaStreamCaptureStatusActive && count == 1)
    ready->variables->kernel_node = nodes[0];
  return HEDDLE_OK;
}

hd_status hd_cuda_enqueue_with_variables(hd_cuda_executor *p, const hd_cuda_command *ready,
                                         size_t *node_count, hd_error *err) {
  HD_TRY(copy_variables(p, ready, HD_READ, node_count, err));
  HD_TRY(hd_cuda_enqueue_kernel(p, ready, err));
  if (ready->graph != HD_NONE) HD_TRY(note_kernel_node(p, ready, err));
  return copy_variables(p, ready, HD_WRITE, node_count, err);
}
