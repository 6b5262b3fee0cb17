// Four things limit a launch: starting its blocks, moving its data, issuing its instructions, and
// the waves of threads that each wait for their loads. They overlap, though not fully, so its time
// is taken to be their 4-norm. The figures are an H100's.
#include <math.h>
#include <stdlib.h>

#include "engine/passes/common/rates.h"
#include "engine/passes/rewrite/merging.h"

static const double MEMORY_BYTES_PER_NS = 2700, CACHE_BYTES_PER_NS = 4800;
static const double BLOCK_NS = 0.62;  // Of the GPU's one scheduler.
static const double CYCLES_PER_NS = 1.8, INSTRUCTIONS_PER_NS = 20000, LINES_PER_NS = 200;
// A thread's cycles are counted for an SM that it has to itself.
static const double CACHED_SLOWDOWN = 1.5, UNCACHED_SLOWDOWN = 2.5;
static const double TURNOVER_NS = 500;       // From the end of a block to the start of the next.
static const double FIRST_WAVE_NS = 800;     // So much of it is in HD_LATENCY_NS already.
static const double INSTRUCTION_CYCLES = 2;  // For one warp, of code that waits for no load.
static const double IDLE_INSTRUCTIONS = 8;   // Of a thread that a guard turns away.
static const double UNSHARED_PART = 0.5;  // Of a later member's code, as it has the same indices.
// Launches side by side keep memory busier than one kernel whose members load in turn.
static const double SIDE_BY_SIDE_GAIN = 1.2;
static const double LEAST_GAIN = 1.04;

enum { WARP = 32, WARPS_PER_SM = 64, BLOCKS_PER_SM = 32, FILLING_THREADS_PER_SM = 896 };
enum { SHARED_BYTES_PER_THREAD = 96 };  // With more, an SM holds fewer threads.
enum { TINY_THREADS = 64, PACKED_THREADS = 256, MOST_PACKING = 64 };
enum { MOST_COARSENING = 8, MOST_LIVE_WORDS = 64, ENOUGH_LIVE_WORDS = 24, MOST_STATEMENTS = 4096 };

// ---- Estimates

static hd_block_box whole_grid(const hd_launch *launch) {
  return (hd_block_box){{0}, {launch->grid[0], launch->grid[1], launch->grid[2]}};
}

static bool is_predicated(const hd_unit *unit, uint32_t member) {
  return (unit->members.count > 1 || unit->kernel.coarsening > 1) &&
         !unit->kernel.bodies[member].keeps_branches;
}

// Of all the unit's blocks, with a warp counted as full.
static double count_instructions(const hd_unit *unit, uint32_t member, double warp_threads) {
  const hd_kernel_work *work = &unit->members.items[member].footprint->work;
  const hd_launch *launch = hd_unit_launch(unit);
  double size = hd_launch_thread_count(launch), blocks = (double)hd_block_box_volume(&unit->blocks),
         idle = ((double)hd_launch_block_count(launch) - blocks) * size * IDLE_INSTRUCTIONS;
  return WARP / warp_threads *
         (is_predicated(unit, member)
              ? blocks * size * work->code_instructions * (member ? UNSHARED_PART : 1)
              : fmax(work->instructions - idle, blocks * size));
}

// The loads of predicated bodies that follow each other overlap.
static double count_cycles(const hd_unit *unit) {
  double cycles = 0, overlapped = 0;
  for (uint32_t m = 0; m < unit->members.count; m++) {
    const hd_kernel_work *work = &unit->members.items[m].footprint->work;
    if (!is_predicated(unit, m) || unit->members.items[m].follows_barrier) overlapped = 0;
    cycles += fmax(work->cycles - overlapped, 0);
    overlapped = is_predicated(unit, m) ? fmax(overlapped, work->cycles) : 0;
    if (is_predicated(unit, m))
      cycles += work->code_instructions * INSTRUCTION_CYCLES * (unit->kernel.coarsening - !m);
  }
  return cycles;
}

double hd_estimate_unit(const hd_unit *unit, const hd_block_box *blocks, double miss_rate,
                        const hd_device *device) {
  uint32_t grid[3], threads = hd_launch_thread_count(hd_unit_launch(unit)) * unit->kernel.packing;
  hd_merged_grid(&(hd_merged_launch){.kernel = &unit->kernel, .blocks = *blocks}, grid);
  double count = (double)grid[0] * grid[1] * grid[2], warps = ceil((double)threads / WARP),
         part = count * unit->kernel.coarsening * unit->kernel.packing /
                (double)hd_block_box_volume(&unit->blocks),
         instructions = 0, lines = 0;
  for (uint32_t m = 0; m < unit->members.count; m++) {
    instructions += count_instructions(unit, m, threads / warps);
    if (!m || !is_predicated(unit, m)) lines += unit->members.items[m].footprint->work.lines;
  }
  double sm_share = fmin(count / device->sm_count, 1) * device->speed,
         waves =
             fmax(count / device->sm_count / fmin(floor(WARPS_PER_SM / warps), BLOCKS_PER_SM), 1),
         wave_ns = TURNOVER_NS +
                   count_cycles(unit) / CYCLES_PER_NS *
                       (CACHED_SLOWDOWN + miss_rate * (UNCACHED_SLOWDOWN - CACHED_SLOWDOWN)),
         memory_ns =
             unit->moved_bytes * fmax(miss_rate / MEMORY_BYTES_PER_NS, 1 / CACHE_BYTES_PER_NS),
         issue_ns = fmax(instructions / INSTRUCTIONS_PER_NS, lines / LINES_PER_NS);
  const double limits_ns[] = {count * BLOCK_NS, fmax(waves * wave_ns - FIRST_WAVE_NS, 0),
                              part * memory_ns / sm_share, part * issue_ns / sm_share};
  double sum = 0;
  for (size_t i = 0; i < HD_COUNT(limits_ns); i++)
    sum += limits_ns[i] * limits_ns[i] * limits_ns[i] * limits_ns[i];
  return HD_LATENCY_NS + sqrt(sqrt(sum));
}

static double estimate(const hd_unit *unit, const hd_device *device) {
  return hd_estimate_unit(unit, &unit->blocks, unit->moved_bytes > (double)hd_cache_bytes(device),
                          device);
}

// Views at one address count once for reading and once for writing.
static double count_moved_bytes(const hd_merger *merger, const hd_unit *unit, bool drops_stores,
                                hd_arena *arena) {
  HD_VEC(hd_use) seen = {0};
  double bytes = 0;
  for (uint32_t m = 0; m < unit->members.count; m++) {
    const hd_command *step = unit->members.items[m].step;
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
      uint32_t s = 0;
      while (s < seen.count && (seen.items[s].address.allocation != use->address.allocation ||
                                !hd_box_overlaps(&seen.items[s].view.box, &use->view.box)))
        s++;
      double own = (double)hd_view_bytes(merger->lowered->program, &use->view);
      if (s == seen.count) {
        HD_PUSH(arena, seen, (hd_use){.view = use->view, .mode = HD_READ, .address = use->address});
        bytes += use->mode & HD_READ ? own : 0;
      }
      if (!(use->mode & ~seen.items[s].mode & HD_WRITE)) continue;
      seen.items[s].mode = HD_READ_WRITE;
      bytes += drops_stores && hd_dies_in_unit(merger, unit, m, use->view.buffer) ? 0 : own;
    }
  }
  return bytes;
}

// ---- The members as they are

// By this file's estimates, and by the vertices' own.
typedef struct {
  double estimated_ns, given_ns;
  double unexplained_ns;  // Where a `cost` or a profile says that they take far longer.
} baseline;

static double estimate_alone(const hd_merger *merger, const hd_unit_member *member,
                             const hd_device *device, hd_arena *arena) {
  hd_unit alone = {.members = {(hd_unit_member[]){*member}, 1, 1},
                   .kernel = {.coarsening = 1, .packing = 1},
                   .blocks = whole_grid(member->step->launch)};
  alone.moved_bytes =
      fmin(count_moved_bytes(merger, &alone, false, arena), 8 * member->footprint->work.bytes);
  return fmin(estimate(&alone, device),
              hd_is_reshaped(member) ? member->vertex->duration_ns : INFINITY);
}

// Independent members would run side by side.
static baseline estimate_members(const hd_merger *merger, const hd_step_graph *graph,
                                 const hd_unit *unit, hd_arena *arena) {
  baseline *ends = HD_NEW_ARRAY(arena, baseline, unit->end - unit->first), path = {0},
           work = {HD_LATENCY_NS, HD_LATENCY_NS, 0};
  const hd_unit_member *member = unit->members.items;
  double share =
      fmin((double)hd_launch_block_count(hd_unit_launch(unit)) / graph->device->sm_count, 1);
  for (uint32_t v = unit->first; v < unit->end; v++) {
    baseline *own = &ends[v - unit->first];
    HD_FOR_IN(edge, &graph->dag, v) {
      if (edge->from < unit->first) continue;
      own->estimated_ns = fmax(own->estimated_ns, ends[edge->from - unit->first].estimated_ns);
      own->given_ns = fmax(own->given_ns, ends[edge->from - unit->first].given_ns);
    }
    if (graph->vertices[v].is_join) continue;
    double alone_ns = estimate_alone(merger, member++, graph->device, arena),
           excess_ns = fmax(graph->vertices[v].duration_ns - 2 * alone_ns, 0);
    path.unexplained_ns += excess_ns;
    path.estimated_ns = fmax(path.estimated_ns, own->estimated_ns += alone_ns + excess_ns);
    path.given_ns = fmax(path.given_ns, own->given_ns += graph->vertices[v].duration_ns);
    work.estimated_ns += (alone_ns + excess_ns - HD_LATENCY_NS) * share / SIDE_BY_SIDE_GAIN;
    work.given_ns += graph->vertices[v].work_ns;
  }
  return (baseline){fmax(path.estimated_ns, work.estimated_ns), fmax(path.given_ns, work.given_ns),
                    path.unexplained_ns};
}

// ---- Choices

hd_block_box hd_choose_blocks(const hd_unit *unit, hd_rewrites rewrites) {
  hd_block_box box = {{UINT32_MAX, UINT32_MAX, UINT32_MAX}, {0}};
  for (uint32_t m = 0; m < unit->members.count; m++) {
    const hd_unit_member *member = &unit->members.items[m];
    const hd_legality *legality = member->legality;
    if (!(rewrites & HD_REWRITE_DROP) || !member->accesses.items || !legality->is_silent ||
        legality->to_batching)
      return whole_grid(hd_unit_launch(unit));
    hd_block_box own = hd_writing_blocks(&member->accesses);
    for (uint32_t k = 0; k < 3; k++) {
      box.first[k] = HD_MIN(box.first[k], own.first[k]);
      box.end[k] = HD_MAX(box.end[k], own.end[k]);
    }
  }
  return box;
}

static uint32_t extent_of(const hd_unit *unit, uint32_t axis) {
  return unit->blocks.end[axis] - unit->blocks.first[axis];
}

// That along which neighbouring blocks write nearest to each other, unless it has too few.
static uint32_t choose_axis(const hd_unit *unit) {
  const hd_located_accesses *all = &unit->members.items[0].accesses;
  uint32_t best = 0;
  double least = INFINITY;
  for (uint32_t k = 0; k < 3; k++) {
    double step = 1;
    for (const hd_located_access *a = all->items; a < all->items + all->count; a++)
      if (a->function->mode & HD_WRITE)
        step = fmax(step, (double)labs(a->function->axes[k].block_bytes));
    if (extent_of(unit, k) < MOST_COARSENING) step = 0x1p60 / extent_of(unit, k);
    if (step < least) best = k, least = step;
  }
  return best;
}

// Whether the last of its blocks along the axis would not be too empty.
static bool divides_well(const hd_unit *unit, uint32_t factor) {
  uint64_t extent = extent_of(unit, unit->kernel.axis);
  return hd_round_up(extent, factor) * 4 <= extent * 5;
}

static uint32_t choose_packing(const hd_unit *unit, const hd_device *device) {
  uint32_t threads = hd_launch_thread_count(hd_unit_launch(unit)), packing = 1;
  for (uint32_t m = 0; m < unit->members.count; m++)
    if (!unit->members.items[m].legality->is_solitary) return 1;
  while (threads <= TINY_THREADS && unit->kernel.block[2] == 1 && packing < MOST_PACKING &&
         2 * packing * threads <= PACKED_THREADS && divides_well(unit, 2 * packing) &&
         hd_block_box_volume(&unit->blocks) >= UINT64_C(2) * packing * device->sm_count)
    packing *= 2;
  return packing;
}

static bool may_coarsen(const hd_unit *unit, uint32_t factor) {
  uint64_t size = hd_launch_thread_count(hd_unit_launch(unit)),
           shared_bytes = hd_unit_launch(unit)->shared_bytes, statements = 0;
  for (uint32_t m = 0; m < unit->members.count; m++) {
    if (unit->kernel.bodies[m].keeps_branches) return false;
    shared_bytes += unit->members.items[m].legality->shared_bytes;
    statements += unit->members.items[m].legality->statement_count;
  }
  return statements * factor <= MOST_STATEMENTS &&
         shared_bytes * factor <= HD_MIN(size * SHARED_BYTES_PER_THREAD, HD_PLAIN_SHARED_BYTES) &&
         divides_well(unit, factor * unit->kernel.packing);
}

// Until a thread has enough loads under way, while the blocks still fill the device.
static uint32_t choose_coarsening(const hd_unit *unit, const hd_device *device) {
  uint64_t size = hd_launch_thread_count(hd_unit_launch(unit)),
           threads = hd_block_box_volume(&unit->blocks) * size;
  uint32_t factor = 1, most_words = size > 512 ? MOST_LIVE_WORDS / 2 : MOST_LIVE_WORDS;
  while (factor < MOST_COARSENING &&
         (factor < 4 || factor * unit->live_words < ENOUGH_LIVE_WORDS) &&
         2 * factor * unit->live_words <= most_words &&
         threads >= UINT64_C(2) * factor * device->sm_count * FILLING_THREADS_PER_SM &&
         may_coarsen(unit, 2 * factor))
    factor *= 2;
  return factor;
}

static void adjust_coarsening(hd_rewrites rewrites, hd_unit *unit) {
  uint32_t *factor = &unit->kernel.coarsening;
  if (rewrites & HD_REWRITE_FINER) *factor = HD_MAX(*factor / 2, 1);
  if (rewrites & HD_REWRITE_COARSER && may_coarsen(unit, 2 * *factor)) *factor *= 2;
}

// Keeps the factor if it gains so much with the data in the cache. Where memory sets the pace it
// does no harm, and bands or a faster memory may change that.
static void try_factor(const hd_merger *merger, const hd_device *device, uint32_t factor,
                       double least_gain, hd_unit *unit, uint32_t *field) {
  if (factor == 1) return;
  double before_ns = hd_estimate_unit(unit, &unit->blocks, 0, device);
  *field = factor;
  if (hd_estimate_unit(unit, &unit->blocks, 0, device) * least_gain > before_ns &&
      !(merger->rewrites & HD_REWRITE_LARGE))
    *field = 1;
}

void hd_shape_unit(const hd_merger *merger, const hd_step_graph *graph, hd_arena *arena,
                   hd_unit *unit) {
  const hd_device *device = graph->device;
  hd_merged_kernel *kernel = &unit->kernel;
  double touched_bytes = 0;
  for (uint32_t m = 0; m < unit->members.count; m++)
    touched_bytes += 8 * unit->members.items[m].footprint->work.bytes;
  unit->blocks = hd_choose_blocks(unit, merger->rewrites);
  unit->moved_bytes =
      fmin(count_moved_bytes(merger, unit, kernel->dead_cells != 0, arena), touched_bytes);
  kernel->axis = choose_axis(unit);
  if (merger->rewrites & HD_REWRITE_PACK)
    try_factor(merger, device, choose_packing(unit, device), LEAST_GAIN, unit, &kernel->packing);
  if (merger->rewrites & HD_REWRITE_COARSEN) {
    try_factor(merger, device, choose_coarsening(unit, device), 1, unit, &kernel->coarsening);
    adjust_coarsening(merger->rewrites, unit);
  }
  if (kernel->coarsening * kernel->packing == 1) kernel->axis = 0;
  baseline before = estimate_members(merger, graph, unit, arena);
  double gain = before.estimated_ns / (estimate(unit, device) + before.unexplained_ns);
  uint64_t count = hd_block_box_volume(&unit->blocks);
  bool differs = unit->members.count * kernel->coarsening * kernel->packing > 1 ||
                 count < hd_launch_block_count(hd_unit_launch(unit));
  // Alone, a map has a better kernel of its own.
  differs &= unit->members.count > 1 || !hd_is_reshaped(unit->members.items);
  // Coarsening gains more than is estimated, and so does one block that stays with its SM's cache.
  bool is_underrated =
      kernel->coarsening > 1 || (count == 1 && unit->members.count > 1 && !before.unexplained_ns);
  unit->gains = differs && (gain >= (is_underrated ? 1 : LEAST_GAIN) ||
                            merger->rewrites & (HD_REWRITE_LARGE | HD_REWRITE_COARSER));
  unit->duration_ns = fmax(before.given_ns / gain, HD_LATENCY_NS);
  unit->thread_cycles = count_cycles(unit);
  unit->work_ns = (unit->duration_ns - HD_LATENCY_NS) * fmin((double)count / device->sm_count, 1);
}
