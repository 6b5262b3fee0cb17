// Each term has a register of BLOCK elements, small enough that a formula's stay in the cache.
// A block runs on across the ends of rows, so short rows cost no more passes over the formula.
#include "kernels/map.h"

#include <string.h>

#include "engine/ir/abi.h"
#include "kernels/elementwise.h"

enum { BLOCK = HD_BLOCK_ELEMENTS };

typedef struct {
  const hd_loop_nest *nest;
  char *const *operands;
  const hd_value *scalars;
  uint32_t index_access;  // For the next HD_TERM_INDEX.
  uint64_t first;
  size_t count;
  uint32_t *report;
} block;

hd_registers hd_registers_create(uint32_t most_terms, hd_arena *arena) {
  return (hd_registers){HD_NEW_ARRAY(arena, hd_value, (size_t)most_terms * BLOCK),
                        HD_NEW_ARRAY(arena, const void *, most_terms)};
}

// Strides are in elements. The constant sizes let the compiler turn memcpy into a move.
static void move(char *to, int64_t to_stride, const char *from, int64_t from_stride, size_t count,
                 size_t size) {
#define MOVE(SIZE)                             \
  for (int64_t i = 0; i < (int64_t)count; i++) \
  memcpy(to + i * to_stride * (SIZE), from + i * from_stride * (SIZE), (SIZE))
  if (to_stride == 1 && from_stride == 1)
    memmove(to, from, count * size);
  else if (size == 1)
    MOVE(1);
  else if (size == 2)
    MOVE(2);
  else if (size == 4)
    MOVE(4);
  else if (size == 8)
    MOVE(8);
  else
    MOVE(16);
#undef MOVE
}

static int64_t inner_stride(const hd_loop_nest *nest, uint32_t access) {
  // NOLINTNEXTLINE(clang-analyzer-core.*): the loop nest has each term's access.
  return nest->accesses[access].strides[nest->rank - 1];
}

// How many of the block's elements, from its element `done` on, are in one row.
static size_t row_length(const block *b, size_t done) {
  uint64_t extent = (uint64_t)b->nest->extents[b->nest->rank - 1];
  return HD_MIN(b->count - done, extent - (b->first + done) % extent);
}

static char *element(const block *b, uint32_t access, size_t done, size_t size) {
  return b->operands[access] + hd_nest_offset(b->nest, access, b->first + done) * (int64_t)size;
}

static const void *load(const block *b, uint32_t access, size_t size, char *into) {
  int64_t stride = inner_stride(b->nest, access);
  if (stride == 1 && row_length(b, 0) == b->count) return element(b, access, 0, size);
  for (size_t done = 0, length; done < b->count; done += length) {
    length = row_length(b, done);
    move(into + done * size, 1, element(b, access, done, size), stride, length, size);
  }
  return into;
}

static void store(const block *b, uint32_t access, size_t size, const char *from) {
  for (size_t done = 0, length; done < b->count; done += length) {
    length = row_length(b, done);
    move(element(b, access, done, size), inner_stride(b->nest, access), from + done * size, 1,
         length, size);
  }
}

static void count_up(const block *b, uint32_t access, long long *into) {
  int64_t stride = inner_stride(b->nest, access);
  for (size_t done = 0, length; done < b->count; done += length) {
    length = row_length(b, done);
    int64_t start = hd_nest_offset(b->nest, access, b->first + done);
    for (size_t i = 0; i < length; i++) into[done + i] = start + (int64_t)i * stride;
  }
}

static void gather(const block *b, const char *from, const void *const args[3], size_t size,
                   char *into) {
  const int64_t *offsets = args[0];
  const uint8_t *guards = args[1];
  memset(into, 0, b->count * size);
  for (size_t i = 0; i < b->count; i++)
    if (guards[i]) move(into + i * size, 0, from + offsets[i] * (int64_t)size, 0, 1, size);
}

// A formula of scalars has no operands and no report, and no term that would use them.
// NOLINTBEGIN(clang-analyzer-core.NullDereference)
static void scatter(const block *b, const void *const args[3], size_t size) {
  const int64_t *offsets = args[0];
  const uint8_t *guards = args[1];
  for (size_t i = 0; i < b->count; i++)
    if (guards[i])
      move(b->operands[0] + offsets[i] * (int64_t)size, 0, (const char *)args[2] + i * size, 0, 1,
           size);
}

static const void *run_term(const hd_formula *formula, uint32_t id, block *b,
                            const hd_registers *registers) {
  const hd_term *term = &formula->terms[id];
  void *into = registers->values + (size_t)id * BLOCK;
  const void *args[3] = {registers->results[term->args[0]], registers->results[term->args[1]],
                         registers->results[term->args[2]]};
  size_t size = hd_type_size(term->type);
  switch (term->kind) {
    case HD_TERM_LOAD: return load(b, term->id, size, into);
    case HD_TERM_INDEX: count_up(b, b->index_access++, into); break;
    case HD_TERM_GATHER: gather(b, b->operands[term->id], args, size, into); break;
    case HD_TERM_SCATTER: scatter(b, args, size); break;
    case HD_TERM_CHECK:
      if (memchr(args[0], 0, b->count)) *b->report = HD_REPORT_CHECK + *(const uint32_t *)args[1];
      return args[0];
    case HD_TERM_CONVERT:
      hd_elementwise_convert(formula->terms[term->args[0]].type, args[0], term->type, into,
                             b->count);
      break;
    case HD_TERM_OP:
      hd_elementwise_apply(term->op, hd_term_operand_type(formula, term), args, into, b->count);
      break;
    default: {
      // The first block is the longest, and nothing else writes this register.
      const hd_value *value = term->kind == HD_TERM_SCALAR ? &b->scalars[term->id] : &term->value;
      if (b->first == 0) move(into, 1, (const char *)value, 0, b->count, size);
    }
  }
  return into;
}
// NOLINTEND(clang-analyzer-core.NullDereference)

static block block_at(const hd_evaluation *e, uint64_t first, size_t most) {
  return (block){e->nest,          e->operands, e->scalars,
                 e->operand_count, first,       HD_MIN(e->nest->volume - first, most),
                 e->report};
}

// Returns the values of the last.
static const void *run_terms(const hd_evaluation *e, uint32_t first_term, uint32_t end_term,
                             block *b) {
  for (uint32_t id = 0; id < first_term; id++)
    b->index_access += e->formula->terms[id].kind == HD_TERM_INDEX;
  for (uint32_t id = first_term; id < end_term; id++)
    e->registers->results[id] = run_term(e->formula, id, b, e->registers);
  return e->registers->results[end_term - 1];
}

const void *hd_evaluate_block(const hd_evaluation *evaluation, uint64_t first, size_t count) {
  block b = block_at(evaluation, first, count);
  return run_terms(evaluation, 0, evaluation->formula->count, &b);
}

hd_value hd_formula_value(const hd_formula *formula, const hd_value *scalars,
                          const hd_registers *registers) {
  hd_loop_nest one = {.rank = 1, .extents = {1}, .volume = 1};
  hd_evaluation e = {.formula = formula, .nest = &one, .scalars = scalars, .registers = registers};
  hd_value value = {0};
  memcpy(&value, hd_evaluate_block(&e, 0, 1),
         hd_type_size(formula->terms[formula->count - 1].type));
  return value;
}

// A load's values may be used where they lie, which another target may be about to overwrite.
static void copy_to_register(const hd_evaluation *e, uint32_t term, size_t count) {
  void *own = e->registers->values + (size_t)term * BLOCK;
  if (e->registers->results[term] == own) return;
  memcpy(own, e->registers->results[term], count * hd_type_size(e->formula->terms[term].type));
  e->registers->results[term] = own;
}

static void run_targets(const hd_map *map, const hd_evaluation *e) {
  const hd_formula *formula = &map->formula;
  for (uint64_t first = 0; first < e->nest->volume; first += BLOCK) {
    block b = block_at(e, first, BLOCK);
    run_terms(e, 0, formula->count, &b);
    if (formula->terms[formula->count - 1].kind == HD_TERM_SCATTER) continue;
    for (uint32_t i = 0; i < map->stored_count; i++) copy_to_register(e, map->stored[i], b.count);
    for (uint32_t target = map->reduction != NULL; target <= map->stored_count; target++) {
      uint32_t term = target ? map->stored[target - 1] : formula->count - 1;
      store(&b, target, hd_type_size(formula->terms[term].type), e->registers->results[term]);
    }
  }
}

static void run_sweep(const hd_evaluation *e, uint32_t target, uint32_t first_term,
                      uint32_t end_term) {
  size_t size = hd_type_size(e->formula->terms[end_term - 1].type);
  for (uint64_t first = 0; first < e->nest->volume; first += BLOCK) {
    block b = block_at(e, first, BLOCK);
    store(&b, target, size, run_terms(e, first_term, end_term, &b));
  }
}

// A GPU never writes target 1. It is overwritten here at the end, so that a plan that relies on its
// values fails on cpu devices too.
static void run_sweeps(const hd_sweeps *sweeps, const hd_evaluation *e) {
  for (uint32_t done = 0; done < sweeps->count; done++) {
    if (done % 2)
      run_sweep(e, 1, 0, sweeps->other_terms);
    else
      run_sweep(e, 0, sweeps->other_terms, e->formula->count);
  }
  int64_t size = hd_type_size(e->formula->terms[e->formula->count - 1].type);
  uint64_t row = (uint64_t)e->nest->extents[e->nest->rank - 1];
  for (uint64_t first = 0; first < e->nest->volume; first += row)
    memset(e->operands[1] + hd_nest_offset(e->nest, 1, first) * size, 1, row * (uint64_t)size);
}

void hd_map_run(const hd_map *map, const hd_evaluation *evaluation) {
  if (map->sweeps)
    run_sweeps(map->sweeps, evaluation);
  else
    run_targets(map, evaluation);
}

void hd_copy_run(const hd_loop_nest *nest, char *to, const char *from, size_t element_bytes) {
  uint64_t row = (uint64_t)nest->extents[nest->rank - 1];
  for (uint64_t first = 0; first < nest->volume; first += row)
    move(to + hd_nest_offset(nest, 0, first) * (int64_t)element_bytes, inner_stride(nest, 0),
         from + hd_nest_offset(nest, 1, first) * (int64_t)element_bytes, inner_stride(nest, 1), row,
         element_bytes);
}
