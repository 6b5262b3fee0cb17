// Launching what load_kernels.c has made ready, and telling the user of a fault.
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "engine/backend/cpu/kernel_state.h"
#include "engine/ir/merged.h"
#include "engine/ptx/analyses.h"

enum { ROW_REGISTER = 3, INDEX_BYTES = 48 };

hd_cpu_launch *hd_cpu_step_launch(const hd_cpu_kernels *kernels, uint32_t step) {
  return kernels ? kernels->steps[step] : NULL;
}
hd_cpu_launch *hd_cpu_batch_launch(const hd_cpu_kernels *kernels, uint32_t command) {
  return kernels ? kernels->batches[command] : NULL;
}

void hd_cpu_cancel_kernels(hd_cpu_kernels *kernels) {
  if (kernels) __atomic_store_n(&kernels->is_cancelled, true, __ATOMIC_RELAXED);
}

void hd_cpu_start_kernels(hd_cpu_kernels *kernels, uint32_t device,
                          const hd_environment *environment) {
  const hd_executable *exe = kernels->exe;
  hd_cpu_kernel_device *own = &kernels->devices[device];
  if (!own->runner) return;
  memcpy(own->bases.items, environment->bases, exe->allocations.count * sizeof(char *));
  own->environment.scalars = environment->scalars;
  if (exe->tables[device].varies)
    hd_resolve(&exe->tables[device], &own->environment, true,
               own->bases.items[hd_table_mapping(exe, device)]);
}

// `way` is HD_READ for the copies before the kernel, and HD_WRITE for those after it.
static void copy_variables(const hd_cpu_kernels *kernels, const hd_cpu_launch *ready, hd_mode way) {
  const hd_command *command = ready->command;
  char *const *bases = kernels->devices[command->device].bases.items;
  for (uint32_t s = 0; s < command->launch->symbol_count; s++) {
    if (command->launch->symbols[s] == HD_NONE) continue;
    const hd_use *use = &command->uses[command->launch->symbols[s]];
    char *view = hd_use_pointer(use, bases), *variable = bases[ready->variables[s]];
    if (view && use->mode & way && use->mode != HD_SCRATCH)
      memcpy(way == HD_READ ? variable : view, way == HD_READ ? view : variable,
             hd_view_bytes(kernels->exe->program, &use->view));
  }
}

// The rows that start lanes come first, and then the later links. The thread's block becomes that
// of its own node.
static uint32_t blame_member(const hd_cpu_launch *ready, hd_kernel_fault *fault) {
  const hd_members *members = &ready->command->members;
  if (members->count > 1 && !fault->is_known[ROW_REGISTER]) return members->items[0].step;
  for (uint32_t axis = 0; axis < 3; axis++)
    if (fault->is_known[axis]) fault->block[axis] = (uint32_t)fault->watched[axis];
  if (ready->command->kind == HD_COMMAND_MERGED) {
    if (ready->command->merged->kernel->packing > 1) fault->thread[2] = 0;
    return members
        ->items[members->count > 1 && fault->watched[ROW_REGISTER] < members->count
                    ? fault->watched[ROW_REGISTER]
                    : 0]
        .step;
  }
  uint64_t row = members->count > 1
                     ? (fault->watched[ROW_REGISTER] - ((const hd_value *)ready->arguments)->u64) /
                           ready->command->row_bytes
                     : 0;
  for (int is_link = 0; is_link < 2; is_link++)
    for (uint32_t m = 0; m < members->count; m++)
      if (members->items[m].continues_lane == is_link && !row--) return members->items[m].step;
  return members->items[0].step;
}

uint32_t hd_cpu_run_launch(hd_cpu_kernels *kernels, hd_cpu_launch *launch) {
  const hd_command *command = launch->command;
  hd_cpu_kernel_device *device = &kernels->devices[command->device];
  hd_kernel_launch whole = launch->launch;
  whole.mappings = kernels->mappings.items;
  whole.mapping_count = kernels->mappings.count;
  whole.bases = device->bases.items;
  if (command->arguments.varies)
    hd_resolve(&command->arguments, &device->environment, true, launch->arguments);
  copy_variables(kernels, launch, HD_READ);
  hd_kernel_outcome outcome = hd_interpret(device->runner, &whole, &device->fault);
  if (outcome == HD_KERNEL_FINISHED) {
    copy_variables(kernels, launch, HD_WRITE);
    return HD_NONE;
  }
  if (outcome == HD_KERNEL_CANCELLED) device->fault = (hd_kernel_fault){.text = "it was stopped"};
  device->faulty_ptx = launch->ptx;
  return blame_member(launch, &device->fault);
}

// ---- Faults

void hd_cpu_say_line(const hd_executable *exe, const hd_command *step, const hd_ptx *ptx,
                     const hd_ptx_token *token, char *text, size_t capacity) {
  static const hd_module MAPS = {.kind = HD_CODE_CUDA, .path = HD_GENERATED_PATH};
  const hd_kernel *kernel = hd_command_kernel(exe, step);
  hd_ptx_say_line(kernel ? &exe->program->modules.items[kernel->module] : &MAPS, ptx, token, text,
                  capacity);
}

static void say_index(const uint32_t *index, const uint32_t *size, char *text) {
  (void)snprintf(text, INDEX_BYTES,
                 size[1] > 1 || size[2] > 1 || index[1] || index[2] ? "(%u, %u, %u)" : "%u",
                 index[0], index[1], index[2]);
}

hd_status hd_cpu_report_fault(const hd_cpu_kernels *kernels, uint32_t step, hd_error *err) {
  const hd_command *command = &kernels->exe->steps.items[step];
  const hd_cpu_kernel_device *device = &kernels->devices[command->device];
  const hd_kernel_fault *fault = &device->fault;
  char line[PATH_MAX], other_line[PATH_MAX] = "", block[INDEX_BYTES], thread[INDEX_BYTES];
  if (!fault->where)
    return HD_FAIL(err, HEDDLE_FAULT, command->pos, "node '%s' failed: %s", command->name,
                   fault->text);
  hd_cpu_say_line(kernels->exe, command, device->faulty_ptx, fault->where, line, sizeof line);
  if (fault->other_where)
    hd_cpu_say_line(kernels->exe, command, device->faulty_ptx, fault->other_where, other_line,
                    sizeof other_line);
  uint32_t index[3];
  for (uint32_t k = 0; k < 3; k++) index[k] = command->launch->first_block[k] + fault->block[k];
  say_index(index, command->launch->grid, block);
  say_index(fault->thread, command->launch->block, thread);
  return HD_FAIL(err, HEDDLE_FAULT, command->pos,
                 "node '%s' failed at %s: thread %s of block %s %s%s%s", command->name, line,
                 thread, block, fault->text, *other_line ? " at " : "", other_line);
}
