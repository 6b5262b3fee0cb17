// Fills the argument of the kernel in kernels/exchange.cuh.
#include "engine/backend/cuda/commands.h"
#include "engine/backend/cuda/flags.h"
#include "engine/backend/cuda/predicates.h"

enum { WIDEST_UNIT = 16, FEWEST_THREADS = 64, MOST_BYTES = 128 << 10 };

hd_exchange hd_cuda_empty_exchange(const hd_cuda_executor *p, uint32_t device) {
  return (hd_exchange){
      .unit_bytes = WIDEST_UNIT,
      .hands_over = p->flags->hands_over,
      .patience_ns = p->exe->patience_ns,
      .overrun = (unsigned long long *)&p->conditionals->counts[device][p->exe->block_count],
      .report = p->conditionals->predicates,
      .grace_ms = &p->conditionals->predicates[p->exe->block_count]};
}

static bool has_room(const hd_exchange_flag *flags, uint32_t count, const unsigned long long *own) {
  for (uint32_t i = 0; i < count; i++)
    if (flags[i].count == own) return false;
  return count < HD_EXCHANGE_FLAGS;
}

bool hd_cuda_add_wait(const hd_cuda_executor *p, uint32_t id, const hd_flag *flag,
                      hd_exchange *to) {
  hd_cuda_cell *cell = &p->flags->cells[flag->to][id];
  if (!has_room(to->waits, to->wait_count, &cell->count)) return false;
  to->waits[to->wait_count++] = (hd_exchange_flag){&cell->flag, &cell->count, flag->stride,
                                                   flag->is_carried ? flag->stride : 0};
  if (!to->copy_count && !to->raise_count) to->first_wait_count = to->wait_count;
  return true;
}

bool hd_cuda_add_raise(const hd_cuda_executor *p, uint32_t id, const hd_flag *flag,
                       hd_exchange *to) {
  unsigned long long *count = &p->flags->cells[flag->from][id].count;
  if (to->wait_count > to->first_wait_count || !has_room(to->raises, to->raise_count, count))
    return false;
  to->raises[to->raise_count++] =
      (hd_exchange_flag){&p->flags->cells[flag->to][id].flag, count, 1, 0};
  return true;
}

typedef struct {
  const char *first, *end;
} span;

static bool overlaps(span a, span b) { return a.first < b.end && b.first < a.end; }

static span span_of(const char *first, uint64_t rows, uint64_t pitch, uint64_t row_bytes) {
  return (span){first, first + (rows - 1) * pitch + row_bytes};
}

// All the copies of an exchange run at once.
static bool is_independent(const hd_exchange *e, span target, span source) {
  for (const hd_exchange_copy *c = e->copies; c < e->copies + e->copy_count; c++) {
    uint32_t end = c + 1 < e->copies + e->copy_count ? c[1].first_unit : e->unit_count;
    uint64_t rows = (end - c->first_unit) / c->row_units,
             row_bytes = (uint64_t)c->row_units * e->unit_bytes;
    span written = span_of(c->to, rows, c->to_pitch, row_bytes);
    if (overlaps(written, target) || overlaps(written, source) ||
        overlaps(span_of(c->from, rows, c->from_pitch, row_bytes), target))
      return false;
  }
  return true;
}

bool hd_cuda_add_copy(char *target, const char *source, const hd_copy_rows *rows, hd_exchange *to) {
  if (to->wait_count > to->first_wait_count || to->raise_count ||
      to->copy_count == HD_EXCHANGE_COPIES ||
      (uint64_t)to->unit_count * to->unit_bytes + rows->rows * rows->row_bytes > MOST_BYTES ||
      !is_independent(to, span_of(target, rows->rows, rows->pitches[0], rows->row_bytes),
                      span_of(source, rows->rows, rows->pitches[1], rows->row_bytes)))
    return false;
  uint64_t bits =
      (uintptr_t)target | (uintptr_t)source | rows->pitches[0] | rows->pitches[1] | rows->row_bytes;
  for (; bits % to->unit_bytes; to->unit_bytes /= 4) {
    for (uint32_t c = 0; c < to->copy_count; c++)
      to->copies[c].row_units *= 4, to->copies[c].first_unit *= 4;
    to->unit_count *= 4;
  }
  uint32_t row_units = (uint32_t)(rows->row_bytes / to->unit_bytes);
  to->copies[to->copy_count++] = (hd_exchange_copy){target,           source,    rows->pitches[0],
                                                    rows->pitches[1], row_units, to->unit_count};
  to->unit_count += (uint32_t)rows->rows * row_units;
  return true;
}

hd_status hd_cuda_prepare_exchange(hd_cuda_executor *p, uint32_t device,
                                   const hd_exchange *exchange, hd_arena *arena,
                                   hd_cuda_command **out, hd_error *err) {
  hd_command *command = HD_COPY_ARRAY(arena, hd_command, &p->exe->exchanger, 1);
  hd_launch *launch = HD_COPY_ARRAY(arena, hd_launch, command->launch, 1);
  launch->block[0] = HD_MAX(
      HD_MIN((uint32_t)hd_round_up(exchange->unit_count, 32), HD_EXCHANGE_THREADS), FEWEST_THREADS);
  command->launch = launch;
  command->device = device;
  *out = HD_NEW(arena, hd_cuda_command);
  **out = (hd_cuda_command){command, .id = HD_NONE};
  HD_TRY(hd_cuda_prepare(p, *out, arena, err));
  (*out)->arguments.pointers[0] = HD_COPY_ARRAY(arena, hd_exchange, exchange, 1);
  return HEDDLE_OK;
}
