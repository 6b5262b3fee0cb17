// Estimates from bytes and operations, with the figures of an H100 for a device of speed 1.
#include "engine/passes/stages.h"

static const double LATENCY_NS = 900;     // Of a node in a chain.
static const double ISSUE_NS = 200;       // Of a node among many side by side.
static const double HOP_NS = 2300;        // From a graph on one device to a graph on another.
static const double BYTES_PER_NS = 3000;  // Read plus written.
static const double OPERATIONS_PER_NS = 15000;
enum { MAP_BLOCK_THREADS = 256, MATH_OPERATIONS = 16 };

static double operations(const hd_formula *formula) {
  double count = 0;
  for (const hd_term *term = formula->terms; term < formula->terms + formula->count; term++)
    if (term->kind == HD_TERM_OP)
      count += hd_op_describe(term->op)->op_class == HD_CLASS_MATH ? MATH_OPERATIONS : 1;
  return count;
}

// On all of a device of speed 1.
static double work_ns(const hd_program *program, const hd_task *task) {
  double bytes = 0;
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    bytes += (double)hd_view_bytes(program, &a->view) * (a->mode == HD_READ_WRITE ? 2 : 1);
  double compute_ns = 0;
  if (task->map)
    compute_ns = (double)hd_box_volume(&task->accesses[0].view.box) *
                 operations(&task->map->formula) / OPERATIONS_PER_NS;
  return HD_MAX(bytes / BYTES_PER_NS, compute_ns);
}

static double block_count(const hd_task *task) {
  const hd_launch *launch = task->launch;
  if (launch) return (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
  return 1 + (double)hd_box_volume(&task->accesses[0].view.box) / MAP_BLOCK_THREADS;
}

static hd_cost estimate(double work, double blocks, const hd_device *device) {
  double busy_ns = work / device->speed, share = HD_MIN(blocks / device->sm_count, 1);
  return (hd_cost){LATENCY_NS + busy_ns / share, ISSUE_NS + busy_ns};
}

hd_costs hd_estimate_costs(const hd_program *program, const hd_machine *machine, hd_arena *arena) {
  size_t device_count = machine->device_count;
  hd_cost *table = HD_NEW_ARRAY(arena, hd_cost, program->tasks.count * device_count);
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_task *task = &program->tasks.items[t];
    if (!hd_task_has_work(task)) continue;
    double work = work_ns(program, task), blocks = block_count(task);
    for (size_t d = 0; d < device_count; d++)
      table[t * device_count + d] = task->cost_ns ? (hd_cost){task->cost_ns[d], task->cost_ns[d]}
                                                  : estimate(work, blocks, &machine->devices[d]);
  }
  return (hd_costs){table};
}

double hd_crossing_ns(const hd_machine *machine, uint32_t from, uint32_t to, uint64_t bytes) {
  if (from == to || !bytes) return 0;
  const hd_link *link = hd_machine_link(machine, from, to);
  if (link->medium == HD_LINK_NONE) return 15000 + (double)bytes / 10;
  return HOP_NS + link->latency_ns + 1e9 * (double)bytes / link->bytes_per_second;
}
