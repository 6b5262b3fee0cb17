// Each thread takes one batch of runs, with no loop. Threads past the end load the last run again,
// so that no load sits behind a branch, and store nothing.
//
// Runs are as long as the operands' alignment allows, and follow each other through the loop nest.
// Where they are single elements of long rows, as for a stencil, a block takes a tile instead,
// whose neighbouring rows meet in the first-level cache.
#include <string.h>

#include "engine/codegen/kernel_sources.h"
#include "engine/codegen/runs.h"
#include "engine/codegen/terms.h"

enum {
  // A thread takes more than one element only if that leaves this many threads, and more than one
  // pack's worth only if it leaves enough to fill a device.
  SPREAD_THREADS = 32 * HD_BLOCK_THREADS,

  BATCH_BYTES = 64,  // Of the registers that a thread loads before it computes.
  MOST_BATCH_ELEMENTS = 32,
  MOST_BATCH = 8,  // Runs.

  TILE_COLUMNS = 128,
  TILE_BATCH_BYTES = 192,  // Most of a stencil's loads are of the same few rows.
  MOST_TILE_BATCH = 16,
};

// A term that is stored, and the use that it goes to.
typedef struct {
  uint32_t term, use;
} result;

typedef struct {
  hd_writer w;
  HD_VEC(result) results;
} map_writer;

// How a thread finds run b.
typedef struct {
  hd_runs runs;
  uint32_t batch;
  const char *locate;  // Declares `first`, and `is_inside` for a run that is to be stored.
  const char *across;  // The element of runs.across[0], if there is one.
} layout;

static void open_batch(hd_writer *w, const layout *l) {
  hd_write_unrolled(w, "b", l->batch);
  hd_write(w, "%s", l->locate);
  if (l->across) hd_write_position(w, l->runs.across[0], l->across);
}

// Gathers are among the terms, so those of the whole batch come before any store. A run is one
// element.
static void write_irregular_batch(hd_writer *w, const layout *l) {
  uint32_t last = w->formula->count - 1;
  const hd_term *top = &w->formula->terms[last];
  bool scatters = top->kind == HD_TERM_SCATTER;
  hd_declare_loads(w, &l->runs, l->batch);
  hd_write(w, "hd_%s results[%u][1];", hd_spell_type(top->type), l->batch);
  if (scatters) hd_write(w, "hd_i64 offsets[%u];\nbool guards[%u];", l->batch, l->batch);
  open_batch(w, l);
  hd_write_loads(w, &l->runs);
  hd_write(w, "const int j = 0;");
  hd_write_terms(w);
  hd_write(w, "results[b][0] = t%u;", scatters ? top->args[2] : last);
  if (scatters) hd_write(w, "offsets[b] = t%u;\nguards[b] = t%u;", top->args[0], top->args[1]);
  hd_write(w, "}");
  open_batch(w, l);
  hd_write(w, "if (is_inside) {");
  if (scatters)
    hd_write(w, "if (guards[b]) p0[offsets[b]] = results[b][0];");
  else
    hd_write_store(w, &l->runs, 0, "p0", "results[b]");
  hd_write(w, "}\n}");
}

static bool computes_offsets(const hd_writer *w) {
  return hd_formula_has(w->formula, HD_TERM_GATHER) || hd_formula_has(w->formula, HD_TERM_SCATTER);
}

static void write_batch(map_writer *m, const layout *l) {
  hd_writer *w = &m->w;
  if (computes_offsets(w)) return write_irregular_batch(w, l);
  const result *first = m->results.items, *end = first + m->results.count;
  hd_declare_loads(w, &l->runs, l->batch);
  open_batch(w, l);
  hd_write_loads(w, &l->runs);
  hd_write(w, "}");

  open_batch(w, l);
  for (const result *r = first; r < end; r++)
    hd_write(w, "hd_%s r%u[%u];", hd_spell_type(hd_access_type(w, r->use)), r->use, l->runs.length);
  hd_write_unrolled(w, "j", l->runs.length);
  hd_write_terms(w);
  for (const result *r = first; r < end; r++) hd_write(w, "r%u[j] = t%u;", r->use, r->term);
  hd_write(w, "}\nif (is_inside) {");
  for (const result *r = first; r < end; r++)
    hd_write_store(w, &l->runs, r->use, hd_format(w->scratch, "p%u", r->use),
                   hd_format(w->scratch, "r%u", r->use));
  hd_write(w, "}\n}");
}

// ---- Choosing

static uint32_t elements_per_thread(const hd_writer *w) {
  int64_t volume = (int64_t)w->nest.volume;
  uint32_t one_pack = HD_MAX(hd_natural_run_length(w, &w->nest), 2);
  uint32_t spread = hd_power_within(volume / SPREAD_THREADS, one_pack);
  return HD_MAX(spread, hd_power_within(volume / HD_FILLING_THREADS, MOST_BATCH_ELEMENTS));
}

// Of the first target in its allocation, in elements.
static uint64_t target_offset(const map_writer *m) {
  uint32_t use = m->results.items[0].use;
  return m->w.step->uses[use].address.offset / hd_type_size(hd_access_type(&m->w, use));
}

static bool can_pack_results(const map_writer *m, const hd_runs *runs) {
  for (uint32_t i = 0; i < m->results.count; i++)
    if (!hd_runs_can_pack(&m->w, runs, m->results.items[i].use)) return false;
  return true;
}

static hd_runs choose_runs(const map_writer *m, const hd_axes *along) {
  const hd_writer *w = &m->w;
  uint32_t natural = hd_natural_run_length(w, &w->nest), most = elements_per_thread(w);
  for (uint32_t length = HD_MIN(natural, most); length > 1 && !computes_offsets(w); length /= 2) {
    hd_runs runs = {
        .along = along, .length = length, .head = (uint32_t)(-target_offset(m) % length)};
    if (!can_pack_results(m, &runs)) continue;
    // Narrow elements take so many instructions for each byte that it pays to pack the stores even
    // where the loads cannot be.
    bool is_enough = natural > 4 && length == 4 && !hd_runs_cross_rows(&runs);
    if (is_enough || hd_runs_can_pack_reads(w, &runs)) return runs;
  }
  return (hd_runs){.along = along, .length = 1};
}

// ---- The two layouts. Each returns the number of blocks.

// The few elements before the first run and after the last.
static void write_edges(map_writer *m, const hd_runs *runs) {
  hd_writer *w = &m->w;
  hd_write(w,
           "const ix covered = (last_run + 1) * %u, edge = threadIdx.x;\n"
           "if (blockIdx.x == 0 && edge <= x_last - covered) {",
           runs->length);
  layout edges = {{.along = runs->along, .length = 1},
                  .batch = 1,
                  .locate =
                      "const ix first = edge < head ? edge : edge + covered;\n"
                      "const bool is_inside = true;"};
  write_batch(m, &edges);
  hd_write(w, "}");
}

static int64_t write_in_order(map_writer *m, hd_runs runs) {
  hd_writer *w = &m->w;
  hd_axes along = hd_add_axes(w, "x", w->nest);
  runs.along = &along;
  bool has_edges = runs.length > 1 && (w->nest.rank == 1 || hd_runs_cross_rows(&runs));
  int64_t run_count = ((int64_t)w->nest.volume - runs.head) / runs.length;
  uint32_t most_batch = HD_MIN(elements_per_thread(w) / runs.length, MOST_BATCH);
  layout l = {runs, .batch = hd_runs_batch(w, &runs, BATCH_BYTES, most_batch)};
  hd_add_index(w, "last_run", run_count - 1);
  if (has_edges) hd_add_index(w, "head", runs.head);
  l.locate = hd_format(w->scratch,
                       "const ix run = ((ix)blockIdx.x * %u + b) * %d + (ix)threadIdx.x;\n"
                       "const ix first = %shd_clamp(run, last_run) * %u;\n"
                       "const bool is_inside = run <= last_run;",
                       l.batch, HD_BLOCK_THREADS, has_edges ? "head + " : "", runs.length);
  write_batch(m, &l);
  if (has_edges) write_edges(m, &runs);
  return hd_divide_up(run_count, (int64_t)l.batch * HD_BLOCK_THREADS);
}

static hd_loop_nest some_axes(const hd_writer *w, uint32_t first_axis, uint32_t end_axis) {
  const hd_loop_nest *whole = &w->nest;
  hd_loop_nest nest = {.rank = end_axis - first_axis,
                       .volume = 1,
                       .accesses = HD_NEW_ARRAY(w->scratch, hd_affine_access, whole->access_count),
                       .access_count = whole->access_count};
  for (uint32_t axis = 0; axis < nest.rank; axis++) {
    nest.extents[axis] = whole->extents[first_axis + axis];
    nest.volume *= (uint64_t)nest.extents[axis];
    for (uint32_t t = 0; t < nest.access_count; t++)
      nest.accesses[t].strides[axis] = whole->accesses[t].strides[first_axis + axis];
  }
  return nest;
}

// A thread's batch goes down a column. Tiles start a little before the view, so that each warp
// stores whole sectors.
static int64_t write_in_tiles(map_writer *m) {
  enum { BATCHES = HD_BLOCK_THREADS / TILE_COLUMNS };
  hd_writer *w = &m->w;
  uint32_t last = w->nest.rank - 1;
  hd_axes rows = hd_add_axes(w, "y", some_axes(w, 0, last));
  hd_axes columns = hd_add_axes(w, "x", some_axes(w, last, last + 1));
  uint32_t by_rows = hd_power_within((int64_t)rows.nest.volume / BATCHES, MOST_TILE_BATCH);
  uint32_t by_width = 2 * HD_MAX(hd_natural_run_length(w, &w->nest), 2);
  uint32_t most_batch = HD_MIN(HD_MIN(by_rows, by_width), elements_per_thread(w));
  layout l = {{.along = &columns, .across = {&rows}, .length = 1},
              .locate =
                  "const ix row = top + b, first = column;\n"
                  "const bool is_inside = row <= y_last;",
              .across = "hd_clamp(row, y_last)"};
  l.batch = hd_runs_batch(w, &l.runs, TILE_BATCH_BYTES, most_batch);
  int64_t margin = (int64_t)(target_offset(m) % HD_WARP_THREADS);
  int64_t tiles = hd_divide_up(margin + w->nest.extents[last], TILE_COLUMNS);
  hd_add_index(w, "margin", margin);
  hd_add_divisor(w, "tiles", tiles);
  hd_write(w, "ix band = blockIdx.x;");
  hd_write_division(w, "band", "tiles", "tile");
  hd_write(w,
           "const ix column = tile * %d + (ix)(threadIdx.x %% %d) - margin;\n"
           "const ix top = (band * %d + (ix)(threadIdx.x / %d)) * %u;\n"
           "if (column >= 0 && column <= x_last) {",
           TILE_COLUMNS, TILE_COLUMNS, BATCHES, TILE_COLUMNS, l.batch);
  write_batch(m, &l);
  hd_write(w, "}");
  return tiles * hd_divide_up((int64_t)rows.nest.volume, (int64_t)BATCHES * l.batch);
}

static map_writer start(const hd_program *program, const hd_step *step, hd_arena *arena,
                        hd_arena *scratch) {
  map_writer m = {.w = hd_writer_start(program, step, arena, scratch)};
  HD_PUSH(scratch, m.results, (result){.term = m.w.formula->count - 1, .use = 0});
  for (uint32_t i = 0; i < step->map->stored_count; i++)
    HD_PUSH(scratch, m.results, (result){.term = step->map->stored[i], .use = i + 1});
  return m;
}

hd_kernel_source hd_write_map_kernel(const hd_program *program, const hd_step *step,
                                     hd_arena *arena, hd_arena *scratch) {
  map_writer m = start(program, step, arena, scratch);
  const hd_loop_nest *nest = &m.w.nest;
  hd_runs runs = choose_runs(&m, &(hd_axes){.nest = *nest});
  bool has_long_rows = nest->rank > 1 && nest->extents[nest->rank - 1] >= (int64_t)3 * TILE_COLUMNS;
  bool is_tiled = runs.length == 1 && has_long_rows;
  return hd_writer_finish(&m.w, is_tiled ? write_in_tiles(&m) : write_in_order(&m, runs));
}

hd_kernel_source hd_write_reshaped_kernel(const hd_program *program, const hd_step *step,
                                          const hd_map_shape *shape, hd_arena *arena,
                                          hd_arena *scratch) {
  map_writer m = start(program, step, arena, scratch);
  hd_axes axes[3];
  layout l = {{.along = axes, .length = 1},
              .batch = 1,
              .locate = "const ix first = x_index;\nconst bool is_inside = true;"};
  for (uint32_t a = 0; a < shape->axis_count; a++) {
    const char *name = (const char *[]){"x", "y", "z"}[a], axis = "xyz"[shape->axes[a].axis],
               *index = hd_format(scratch, "%s_index", name);
    axes[a] = hd_add_axes(&m.w, name, shape->axes[a].nest);
    hd_add_index(&m.w, hd_format(scratch, "%s_first", name), shape->axes[a].first);
    hd_write(&m.w,
             "const ix %s = (ix)(blockIdx.%c * blockDim.%c + threadIdx.%c) - %s_first;\n"
             "if (%s < 0 || %s > %s_last) return;",
             index, axis, axis, axis, name, index, index, name);
    if (a) hd_write_position(&m.w, l.runs.across[a - 1] = &axes[a], index);
  }
  write_batch(&m, &l);
  hd_kernel_source made = hd_writer_finish(&m.w, 0);
  memcpy(made.launch.grid, shape->like->grid, sizeof made.launch.grid);
  memcpy(made.launch.block, shape->like->block, sizeof made.launch.block);
  return made;
}
