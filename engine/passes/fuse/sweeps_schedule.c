// Tries each tile with each number of sweeps. More sweeps save launches and passes over memory, but
// leave less of a tile exact, so that more of the work is done twice.
#include <math.h>
#include <string.h>

#include "engine/passes/common/rates.h"
#include "engine/passes/fuse/fused_expr.h"
#include "engine/passes/fuse/sweeps.h"

static const uint32_t TILES[][2] = {{32, 32}, {32, 64}, {64, 64}};
enum { MOST_SWEEPS = 15, MOST_REGISTER_BYTES = 256, MOST_UNROLLED_OPERATIONS = 2048 };
enum { MOST_SHARED_BYTES = 40 << 10 };
// For each element of a tile: to exchange it in a sweep; to load and store it.
enum { SWEEP_OPERATIONS = 4, MOVING_OPERATIONS = 8 };
static const double BARRIERS_NS = 60, LOADING_NS = 500;
static const double LEAST_GAIN = 1.25;  // The estimates are rough.

// Of a pair, for each element.
typedef struct {
  const hd_sweep_pair *pair;
  heddle_shape shape;
  uint32_t element_bytes;
  double operations[2];
  double bytes;             // That a kernel moves.
  uint32_t register_bytes;  // That a thread holds from one sweep to the next.
} model;

static bool reads_view(const hd_task *task, const hd_view *view) {
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    if (a->view.buffer == view->buffer && hd_box_equal(&a->view.box, &view->box)) return true;
  return false;
}

static void add_turn(const hd_program *program, uint32_t turn, model *m) {
  const hd_task *task = m->pair->tasks[turn], *other = m->pair->tasks[!turn];
  const hd_formula *formula = &m->pair->formulas[turn];
  m->operations[turn] = hd_formula_operations(formula) + SWEEP_OPERATIONS;
  for (uint32_t i = 0; i < formula->count; i++)
    if (formula->terms[i].kind == HD_TERM_INDEX) m->register_bytes += sizeof(int64_t);
  for (const hd_access *a = task->accesses + 1; a < task->accesses + task->access_count; a++) {
    if (a->view.buffer == other->accesses[0].view.buffer) continue;
    if (turn && reads_view(other, &a->view)) continue;
    m->bytes += (double)hd_view_bytes(program, &a->view) /
                (double)hd_box_volume(&task->accesses[0].view.box);
    m->register_bytes += HD_MAX(hd_type_size(hd_view_type(program, &a->view)), 4);
  }
}

static model make_model(const hd_program *program, const hd_sweep_pair *pair) {
  const hd_view *target = &pair->tasks[0]->accesses[0].view;
  uint32_t size = hd_type_size(hd_view_type(program, target));
  model m = {pair, hd_view_shape(target), size, .bytes = 2.0 * size,
             .register_bytes = 2 * HD_MAX(size, 4)};
  add_turn(program, 0, &m);
  add_turn(program, 1, &m);
  return m;
}

static bool fits(const model *m, const uint32_t tile[2]) {
  uint32_t in_a_thread = tile[0] * tile[1] / HD_MAP_BLOCK_THREADS, bytes = m->element_bytes;
  for (uint32_t axis = 0; axis < 2; axis++)
    bytes *= tile[axis] + 2 * HD_MAX(m->pair->reach[0][axis], m->pair->reach[1][axis]);
  return bytes <= MOST_SHARED_BYTES && in_a_thread * m->register_bytes <= MOST_REGISTER_BYTES &&
         in_a_thread * (m->operations[0] + m->operations[1]) <= MOST_UNROLLED_OPERATIONS;
}

static double kernel_ns(const model *m, const uint32_t tile[2], uint32_t turn, uint32_t count) {
  double volume = (double)m->shape.extents[0] * (double)m->shape.extents[1], blocks = 1;
  double traffic_ns = volume * m->bytes / HD_BYTES_PER_NS;
  if (count == 1)
    return HD_LATENCY_NS + fmax(traffic_ns, volume * m->operations[turn] / HD_OPERATIONS_PER_NS);
  uint32_t others = count / 2, own = count - others;
  for (uint32_t axis = 0; axis < 2; axis++) {
    uint32_t margin = own * m->pair->reach[turn][axis] + others * m->pair->reach[!turn][axis];
    if (2 * margin >= tile[axis]) return INFINITY;
    blocks *= ceil((double)m->shape.extents[axis] / (tile[axis] - 2 * margin));
  }
  double elements =
      ceil(blocks / HD_REFERENCE_SM_COUNT) * HD_REFERENCE_SM_COUNT * tile[0] * tile[1];
  double operations = MOVING_OPERATIONS + own * m->operations[turn] + others * m->operations[!turn];
  return HD_LATENCY_NS + LOADING_NS + count * BARRIERS_NS + traffic_ns +
         elements * operations / HD_OPERATIONS_PER_NS;
}

static double schedule_ns(const model *m, const hd_sweep_schedule *s) {
  double total_ns = 0;
  for (uint32_t k = 0; k < s->kernel_count; k++)
    total_ns += kernel_ns(m, s->tile, k % 2, s->counts[k]) * (k < 2 ? (double)s->rounds : 1);
  return total_ns;
}

static void add_kernels(hd_sweep_schedule *s, uint32_t first, uint32_t second) {
  s->counts[s->kernel_count++] = first;
  s->counts[s->kernel_count++] = second;
}

// Two kernels of `count` sweeps take as many rounds. A kernel leaves only its own target up to
// date, so where both are wanted the last takes a single sweep.
static hd_sweep_schedule make_schedule(uint64_t rounds, uint32_t count, bool keeps_both) {
  hd_sweep_schedule s = {.rounds = 1};
  uint32_t last = keeps_both ? (uint32_t)HD_MIN(rounds, count / 2 + 1) : 0;
  uint32_t rest = (uint32_t)((rounds - last) % count);
  if (rounds - last >= count) {
    s.rounds = (rounds - last) / count;
    add_kernels(&s, count, count);
  }
  if (rest) add_kernels(&s, rest | 1, 2 * rest - (rest | 1));
  if (last) add_kernels(&s, 2 * last - 1, 1);
  return s;
}

bool hd_schedule_sweeps(const hd_program *program, const hd_sweep_pair *pair, uint64_t rounds,
                        bool keeps_both, hd_sweep_schedule *out) {
  model m = make_model(program, pair);
  double plain_ns = schedule_ns(&m, &(hd_sweep_schedule){rounds, {1, 1}, .kernel_count = 2});
  double best_ns = INFINITY;
  for (size_t t = 0; t < HD_COUNT(TILES); t++) {
    for (uint32_t count = 3; count <= MOST_SWEEPS && fits(&m, TILES[t]); count += 2) {
      hd_sweep_schedule s = make_schedule(rounds, count, keeps_both);
      memcpy(s.tile, TILES[t], sizeof s.tile);
      if (schedule_ns(&m, &s) >= best_ns) continue;
      best_ns = schedule_ns(&m, &s);
      *out = s;
    }
  }
  return best_ns * LEAST_GAIN < plain_ns;
}
