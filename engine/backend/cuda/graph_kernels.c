// The caller's graph has its addresses built in. A view that is elsewhere is copied to them before
// the graph, and back after it.
#include "engine/backend/cuda/external.h"

static const hd_use *use_of(const hd_command *command, uint32_t arg) {
  return &command->uses[command->launch->args[arg].access];
}

typedef struct {
  uintptr_t first, end;
} span;

// Where the graph has the argument.
static span span_of(const hd_executable *exe, const hd_command *step, uint32_t arg) {
  uintptr_t first = (uintptr_t)hd_command_kernel(exe, step)->gpu.graph_memory[arg];
  return (span){first, first + hd_view_bytes(exe->program, &use_of(step, arg)->view)};
}

static bool overlap(span a, span b) { return HD_MAX(a.first, b.first) < HD_MIN(a.end, b.end); }

static bool share_memory(const hd_executable *exe, const hd_command *a, const hd_command *b) {
  for (uint32_t i = 0; i < a->launch->arg_count; i++)
    for (uint32_t j = 0; j < b->launch->arg_count; j++)
      if (overlap(span_of(exe, a, i), span_of(exe, b, j))) return true;
  return false;
}

// Only the graphs of one device take turns.
static hd_status check_devices(const hd_executable *exe, const hd_command *step, hd_error *err) {
  const hd_kernel *kernel = hd_command_kernel(exe, step);
  for (const hd_command *other = exe->steps.items; other < step; other++) {
    const hd_kernel *others = hd_command_kernel(exe, other);
    if (other->device == step->device || !others || !others->gpu.graph) continue;
    if (others == kernel)
      return HD_INVALID(err, step->pos,
                        "kernel '%s' is a CUDA graph, so '%s' and '%s' must be on one device",
                        kernel->name, other->name, step->name);
    if (share_memory(exe, other, step))
      return HD_INVALID(err, step->pos,
                        "the CUDA graphs of '%s' and '%s' share memory, so they must be on one "
                        "device",
                        other->name, step->name);
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_check_graph_kernel(const hd_executable *exe, const hd_command *step,
                                     hd_error *err) {
  const hd_kernel *kernel = hd_command_kernel(exe, step);
  const hd_launch *launch = step->launch;
  if (launch->arg_count != kernel->gpu.graph_memory_count || launch->symbol_count)
    return HD_INVALID(err, kernel->pos,
                      "kernel '%s' is a CUDA graph with %zu addresses, so it needs as many "
                      "arguments, and no symbols",
                      kernel->name, kernel->gpu.graph_memory_count);
  for (uint32_t i = 0; i < launch->arg_count; i++)
    if (launch->args[i].kind != HD_ARG_ADDRESS || launch->args[i].shift_bytes ||
        !hd_view_is_contiguous(exe->program, &use_of(step, i)->view))
      return HD_INVALID(
          err, step->pos,
          "kernel '%s' is a CUDA graph, so argument %u of '%s' must be a contiguous view",
          kernel->name, i + 1, step->name);
  return check_devices(exe, step, err);
}

hd_status hd_cuda_prepare_graph_kernel(hd_cuda_executor *p, const hd_cuda_command *ready,
                                       hd_error *err) {
  hd_cuda_external *node = hd_cuda_external_of(p, ready->command);
  cudaGraph_t graph = node->kernel->gpu.graph, parent;
  if (!graph) return HEDDLE_OK;
  if (ready->graph == HD_NONE) {
    HD_CUDA(p->cuda, err, cudaGraphInstantiate, &node->instance, graph, 0);
    return HEDDLE_OK;
  }
  cudaGraphNode_t child;
  HD_CUDA(p->cuda, err, cudaGraphCreate, &parent, 0);
  cudaError_t result = p->cuda->cudaGraphAddChildGraphNode(&child, parent, NULL, 0, graph);
  p->cuda->cudaGraphDestroy(parent);
  if (!result) return HEDDLE_OK;
  hd_status status = hd_cuda_fail(p->cuda, result, "cudaGraphAddChildGraphNode", err);
  if (status != HEDDLE_DEVICE) return status;
  return HD_INVALID(err, HD_NOWHERE,
                    "its graph cannot be a child graph (%s), as one that has conditional nodes or "
                    "allocates memory cannot",
                    p->cuda->cudaGetErrorString(result));
}

static bool is_in_place_at(const hd_cuda_executor *p, const hd_use *use, const hd_binding *bindings,
                           uintptr_t address) {
  for (uint32_t i = 0; bindings && i < p->callers_ports.count; i++) {
    uint32_t port = p->callers_ports.items[i];
    if (p->layout->ports.items[port].allocation == use->address.allocation)
      return (uintptr_t)bindings[port].memory + use->address.offset == address;
  }
  return false;
}

// The plan does not know that a copy for the graph touches a buffer, of this slot or another.
static hd_status check_apart(const hd_cuda_executor *p, const hd_command *step, uint32_t arg,
                             const hd_submission *submission, hd_error *err) {
  span graphs = span_of(p->exe, step, arg);
  if (is_in_place_at(p, use_of(step, arg), submission->bindings, graphs.first)) return HEDDLE_OK;
  size_t count = p->layout->ports.count;
  for (size_t i = 0; i < count * p->layout->slot_count; i++) {
    const hd_buffer *buffer = p->layout->ports.items[i % count].buffer;
    uintptr_t base = (uintptr_t)submission->all_bindings[i].memory;
    if (base && overlap(graphs, (span){base, base + buffer->bytes}))
      return HD_INVALID(err, step->pos,
                        "the CUDA graph of '%s' has argument %u in the memory of '%s'%s, but the "
                        "node's view is not there in place",
                        step->name, arg + 1, buffer->name,
                        p->layout->slot_count > 1 ? " in a slot" : "");
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_check_graph_memory(const hd_cuda_executor *p, const hd_submission *submission,
                                     hd_error *err) {
  if (!p->externals) return HEDDLE_OK;
  for (uint32_t i = 0; i < p->externals->graph_steps.count; i++) {
    const hd_command *step = p->externals->graph_steps.items[i];
    for (uint32_t arg = 0; arg < step->launch->arg_count; arg++)
      HD_TRY(check_apart(p, step, arg, submission, err));
  }
  return HEDDLE_OK;
}

// `way` is HD_READ for the copies before the graph, and HD_WRITE for those after it.
static hd_status copy_views(hd_cuda_executor *p, const hd_command *command, hd_mode way,
                            hd_error *err) {
  void *const *memory = hd_command_kernel(p->exe, command)->gpu.graph_memory;
  for (uint32_t i = 0; i < command->launch->arg_count; i++) {
    const hd_use *use = use_of(command, i);
    void *view = hd_use_pointer(use, p->slot->environment.bases);
    size_t bytes = hd_view_bytes(p->exe->program, &use->view);
    if (view == memory[i] || !bytes) continue;
    if (use->mode & way && use->mode != HD_SCRATCH)
      HD_CUDA(p->cuda, err, cudaMemcpyAsync, way == HD_READ ? memory[i] : view,
              way == HD_READ ? view : memory[i], bytes, cudaMemcpyDefault,
              p->devices[command->device].stream);
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_enqueue_graph_kernel(hd_cuda_executor *p, const hd_cuda_command *ready,
                                       hd_error *err) {
  const hd_cuda_external *node = hd_cuda_external_of(p, ready->command);
  cudaStream_t stream = p->devices[ready->command->device].stream;
  HD_TRY(copy_views(p, ready->command, HD_READ, err));
  if (ready->graph == HD_NONE)
    HD_CUDA(p->cuda, err, cudaGraphLaunch, node->instance, stream);
  else
    HD_TRY(hd_cuda_add_to_capture(p, stream, node->kernel->gpu.graph, err));
  return copy_views(p, ready->command, HD_WRITE, err);
}
