// A stitched kernel takes as long as its busiest SM or as memory does, plus the waits of its
// phases, which follow each other. The figures are an H100's.
#include <math.h>
#include <stdlib.h>

#include "engine/passes/common/rates.h"
#include "engine/passes/stitch/stitch.h"

static const double PHASE_NS = 120;  // For a barrier and a tree.
static const double LOAD_NS = 1000;  // For the stores of the kernel before, and the first loads.
static const double SM_BYTES_PER_NS = 70, CACHE_BYTES_PER_NS = 5500;
enum {
  SMS = HD_REFERENCE_SM_COUNT,
  RESIDENT_BLOCKS = 4,
  SECTOR_BYTES = 32,
  LINE_BYTES = 128,
  CACHED_BYTES = 64 << 10,   // That a block finds again in its SM.
  TILE_ELEMENTS = 8192,      // Of the largest phase, where there are many tiles.
  AHEAD_BYTES = 150 << 10,   // Of weights, for each SM.
  LEAST_WEIGHT_BYTES = 256,  // For each element of a map around them.
  MAP_TILE_ELEMENTS = 1024,  // The same where none is a reduction.
  PROLOGUE_SHARE = 16,       // A tile has at least this many times the elements of the prologue.
};

static double element_bytes(const hd_stitching *s, const hd_phase *phase, const hd_pattern *p) {
  return hd_type_size(hd_view_type(s->program, &phase->task->accesses[p->access].view));
}

// The different elements that it touches, in bytes.
static double touched_bytes(const hd_stitching *s, const hd_phase *phase, const hd_pattern *p) {
  const hd_view *view = &phase->task->accesses[p->access].view;
  return fmin((double)hd_view_bytes(s->program, view),
              s->facts[phase->id]->volume * element_bytes(s, phase, p));
}

static int64_t last_row_stride(const hd_phase *phase, const hd_pattern *p) {
  return phase->first_axis < phase->end_axis ? llabs(p->affine.strides[phase->end_axis - 1]) : 0;
}

static bool moves_with_rows(const hd_phase *phase, const hd_pattern *p) {
  for (uint32_t axis = phase->first_axis; axis < phase->end_axis; axis++)
    if (p->affine.strides[axis]) return true;
  return false;
}

// ---- Tiles

// The largest operand that has rows.
typedef struct {
  double bytes, row_bytes;  // The second is from one row to the next.
  bool is_input;
} operand;

static operand find_largest(const hd_stitching *s, const hd_cut *cut) {
  operand found = {0, LINE_BYTES, false};
  for (const hd_phase *p = cut->phases.items; p < cut->phases.items + cut->phases.count; p++) {
    const hd_patterns *patterns = &s->facts[p->id]->patterns;
    for (const hd_pattern *own = patterns->items; own < patterns->items + patterns->count; own++) {
      if (!last_row_stride(p, own) || touched_bytes(s, p, own) <= found.bytes) continue;
      const hd_buffer *buffer =
          &s->program->buffers.items[p->task->accesses[own->access].view.buffer];
      found = (operand){touched_bytes(s, p, own),
                        (double)last_row_stride(p, own) * element_bytes(s, p, own),
                        buffer->role == HEDDLE_INPUT && p->task->map->reduction};
    }
  }
  return found;
}

// Weights that fit in registers are loaded while the kernel in front runs. On that kernel's SMs
// they would hold up its own loads, so each kernel takes half.
static bool loads_ahead(const hd_stitching *s, const hd_cut *cut) {
  operand largest = find_largest(s, cut);
  double mapped = 0;
  for (const hd_phase *p = cut->phases.items; p < cut->phases.items + cut->phases.count; p++)
    if (!p->task->map->reduction) mapped = fmax(mapped, s->facts[p->id]->volume);
  return largest.is_input && largest.bytes <= SMS / 2.0 * AHEAD_BYTES &&
         mapped * LEAST_WEIGHT_BYTES <= largest.bytes;
}

// Whole sectors, unless that leaves SMs idle; and whole lines where all have enough.
int64_t hd_tile_unit(const hd_stitching *s, const hd_cut *cut) {
  double bytes = find_largest(s, cut).row_bytes, share = bytes * (double)cut->rows / SMS;
  int64_t unit = 1;
  while (bytes * (double)unit < SECTOR_BYTES &&
         (unit < 8 || bytes * (double)unit < SECTOR_BYTES / 2.0))
    unit *= 2;
  while (bytes * (double)unit < LINE_BYTES && 2 * bytes * (double)unit <= share * 1.1) unit *= 2;
  return share < 3 * SECTOR_BYTES ? HD_MIN(unit, 8) : unit;
}

int64_t hd_choose_tile(const hd_stitching *s, const hd_cut *cut) {
  double heaviest = 1, prologue = 0;
  int elements = MAP_TILE_ELEMENTS;
  for (uint32_t p = 0; p < cut->phases.count; p++)
    if (cut->phases.items[p].task->map->reduction) elements = TILE_ELEMENTS;
  for (const hd_phase *p = cut->phases.items; p < cut->phases.items + cut->phases.count; p++)
    if (p->is_prologue)
      prologue += s->facts[p->id]->volume;
    else
      heaviest = fmax(heaviest, s->facts[p->id]->volume);
  double wanted = fmax(elements, PROLOGUE_SHARE * prologue) * (double)cut->rows / heaviest;
  int64_t tile = 1, unit = hd_tile_unit(s, cut), even = hd_divide_up(cut->rows, SMS);
  while (tile < even && (double)tile * 1.5 < wanted) tile *= 2;
  if (2 * tile >= even || even <= 4 * unit) tile = even;
  if (loads_ahead(s, cut)) tile = hd_divide_up(cut->rows, SMS / 2);
  return HD_MIN((int64_t)hd_round_up((uint64_t)tile, (uint64_t)unit), cut->rows);
}

// ---- Times

static bool is_seen_before(const hd_cut *cut, uint32_t phase, uint32_t access) {
  const hd_view *view = &cut->phases.items[phase].task->accesses[access].view;
  for (uint32_t p = 0; p <= phase; p++) {
    const hd_task *task = cut->phases.items[p].task;
    for (uint32_t a = 0; a < (p < phase ? task->access_count : access); a++)
      if (task->accesses[a].view.buffer == view->buffer &&
          (task->accesses[a].mode == HD_READ || p < phase) &&
          hd_box_contains(&task->accesses[a].view.box, &view->box))
        return true;
  }
  return false;
}

static bool is_handed_on(const hd_cut *cut, uint32_t phase, const hd_view *view) {
  while (++phase < cut->phases.count) {
    const hd_task *task = cut->phases.items[phase].task;
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
      if (hd_views_overlap(&a->view, view)) return true;
  }
  return false;
}

typedef struct {
  double block_bytes;   // That one block takes from outside its SM, or sends there.
  double memory_bytes;  // Of all the blocks, each counted once.
} traffic;

static traffic find_traffic(const hd_stitching *s, const hd_cut *cut, uint32_t p, int64_t tile) {
  const hd_phase *phase = &cut->phases.items[p];
  const hd_patterns *patterns = &s->facts[phase->id]->patterns;
  traffic sum = {0};
  uint64_t counted = 0;  // A bit for each access, which may have several gathers.
  for (const hd_pattern *own = patterns->items; own < patterns->items + patterns->count; own++) {
    if (counted >> own->access % 64 & 1) continue;
    counted |= UINT64_C(1) << own->access % 64;
    double all = touched_bytes(s, phase, own), bytes = all;
    double piece = (double)(tile * last_row_stride(phase, own)) * element_bytes(s, phase, own);
    if (moves_with_rows(phase, own))
      bytes *= (double)tile / (double)cut->rows * (piece ? fmax(SECTOR_BYTES / piece, 1) : 1);
    bool stays = own->writes ? is_handed_on(cut, p, &phase->task->accesses[own->access].view)
                             : is_seen_before(cut, p, own->access);
    if (stays && bytes <= (own->writes ? HD_MOST_LOCAL_BYTES : CACHED_BYTES)) continue;
    sum.block_bytes += bytes;
    sum.memory_bytes += stays ? all * HD_BYTES_PER_NS / CACHE_BYTES_PER_NS : all;
  }
  return sum;
}

double hd_stitched_ns(const hd_stitching *s, const hd_cut *cut, int64_t tile) {
  double blocks = (double)hd_divide_up(cut->rows, tile), block_ns = 0, memory_bytes = 0;
  for (uint32_t p = 0; p < cut->phases.count; p++) {
    const hd_phase_facts *facts = s->facts[cut->phases.items[p].id];
    double share = cut->phases.items[p].is_prologue ? 1 : (double)tile / (double)cut->rows;
    traffic moved = find_traffic(s, cut, p, tile);
    block_ns += fmax(facts->volume * share * facts->operations / HD_OPERATIONS_PER_NS * SMS,
                     moved.block_bytes / SM_BYTES_PER_NS);
    memory_bytes += moved.memory_bytes;
  }
  if (loads_ahead(s, cut)) block_ns /= 2;
  double wait_ns = LOAD_NS + PHASE_NS * (cut->phases.count - 1);
  double busy_ns = fmax(ceil(blocks / SMS) * block_ns, memory_bytes / HD_BYTES_PER_NS);
  return HD_LATENCY_NS + wait_ns + fmax(busy_ns, wait_ns * blocks / SMS / RESIDENT_BLOCKS);
}

// An operand that is broadcast is read again from the second-level cache, unless it is small.
double hd_unstitched_ns(const hd_stitching *s, uint32_t task) {
  const hd_phase_facts *facts = s->facts[task];
  hd_phase phase = {.id = task, .task = &s->program->tasks.items[task]};
  hd_cut cut = {1, {&phase, 1, 1}};
  double cached_bytes = 0;
  for (uint32_t i = 0; i < facts->patterns.count; i++) {
    const hd_pattern *own = &facts->patterns.items[i];
    if (!own->writes && own->term == HD_NONE && touched_bytes(s, &phase, own) > CACHED_BYTES)
      cached_bytes = fmax(cached_bytes, facts->volume * element_bytes(s, &phase, own));
  }
  double busy_ns = fmax(find_traffic(s, &cut, 0, 1).memory_bytes / HD_BYTES_PER_NS,
                        fmax(cached_bytes / CACHE_BYTES_PER_NS,
                             facts->volume * facts->operations / HD_OPERATIONS_PER_NS));
  return HD_LATENCY_NS + LOAD_NS + busy_ns;
}
