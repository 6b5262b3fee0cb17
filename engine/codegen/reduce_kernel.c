// A group of threads reduces one piece, in the order that engine/ir/reduction.h lays down. How the
// lanes are dealt to threads follows the operands' alignment, and does not change that order.
//
// Where the reduced axis is the innermost, runs lie along it, and a thread holds a lane for each
// element of its run. Otherwise they lie along the inner axis, and a thread holds one lane for each
// of its columns. A block has as many groups as fit; where pieces are very short, a thread works in
// several groups at once.
#include "engine/codegen/kernel_sources.h"
#include "engine/codegen/runs.h"
#include "engine/codegen/terms.h"

enum {
  SHORTEST_RUN = HD_MOST_LANES / HD_BLOCK_THREADS,  // So that one block can hold all the lanes.
  BATCH_BYTES = 128,       // Of the registers that a thread loads before it adds.
  MOST_BATCH = 8,          // Runs.
  TURNS_BYTES = 64,        // As BATCH_BYTES, for a thread that is in several groups.
  MOST_COLUMN_BYTES = 32,  // Of a thread's totals, all of which may pass through shared memory.
};

typedef struct {
  hd_writer w;
  const hd_reduction *shape;
  hd_axes outer, reduced, inner;
  bool has_columns;  // The inner axis has more than one element.
  uint32_t term;     // The term that is accumulated.
  hd_type type;      // Of the totals.
  hd_runs runs;
  uint32_t totals;  // Of a thread in a group.
  // A group is this many threads side by side, times this many along the reduced axis.
  uint32_t column_threads, lane_threads;
  int64_t tiles;   // How many groups lie side by side in one piece.
  int64_t groups;  // In the whole launch.
  uint32_t steps;  // How many runs of a group a thread loads in one batch.
  uint32_t turns;  // How many groups a thread is in.
} reduce_writer;

// ---- Choosing

static uint32_t group_threads(const reduce_writer *r) {
  return r->column_threads * r->lane_threads;
}

static bool spans_warps(const reduce_writer *r) { return group_threads(r) > HD_WARP_THREADS; }

// The greatest magnitude of an integer term.
static uint64_t bound(const hd_term *term) {
  bool is_truth =
      term->kind == HD_TERM_OP && (hd_op_describe(term->op)->op_class == HD_CLASS_COMPARE ||
                                   hd_op_describe(term->op)->op_class == HD_CLASS_LOGIC);
  return is_truth ? 1 : hd_type_highest(term->type) + hd_type_is_signed(term->type);
}

// A piece of small integers has the same sum in 32 bits, with half the instructions.
static void choose_type(reduce_writer *r) {
  const hd_formula *formula = r->w.formula;
  const hd_term *last = &formula->terms[formula->count - 1];
  r->term = formula->count - 1;
  r->type = last->type;
  if (r->shape->op != HD_OP_ADD || last->kind != HD_TERM_CONVERT) return;
  const hd_term *source = &formula->terms[last->args[0]];
  if (!hd_type_is_integer(last->type) || !hd_type_is_integer(source->type)) return;
  if (bound(source) > INT32_MAX / (r->shape->lanes * r->shape->depth)) return;
  r->term = last->args[0];
  r->type = HEDDLE_I32;
}

// The longest runs up to `longest` that can be packed. A ragged end of the reduced axis is left to
// the loop only where that is short; otherwise it is done apart, so that the rest can be packed.
static void choose_runs(reduce_writer *r, uint32_t longest) {
  const hd_reduction *shape = r->shape;
  bool has_tail_apart = !r->has_columns && (shape->pieces > 1 || shape->depth > MOST_BATCH);
  r->runs = r->has_columns ? (hd_runs){.along = &r->inner, .across = {&r->outer, &r->reduced}}
                           : (hd_runs){.along = &r->reduced, .across = {&r->outer}};
  uint32_t natural = HD_MAX(hd_natural_run_length(&r->w, &r->runs.along->nest), SHORTEST_RUN);
  for (r->runs.length = HD_MIN(natural, longest);; r->runs.length /= 2) {
    r->runs.is_ragged = !has_tail_apart && r->runs.along->nest.volume % r->runs.length;
    if (r->runs.length <= SHORTEST_RUN) return;
    if (!r->runs.is_ragged && hd_runs_can_pack_reads(&r->w, &r->runs)) return;
  }
}

static void choose_groups(reduce_writer *r) {
  const hd_reduction *shape = r->shape;
  if (r->has_columns) {
    choose_runs(r,
                hd_power_within(2 * shape->inner - 1, MOST_COLUMN_BYTES / hd_type_size(r->type)));
    int64_t run_count = hd_divide_up(shape->inner, r->runs.length);
    uint32_t room = shape->lanes > 1 ? HD_MIN(HD_BLOCK_THREADS / shape->lanes, HD_WARP_THREADS) : 1;
    r->lane_threads = shape->lanes;
    r->column_threads = hd_power_within(2 * run_count - 1, room);
    r->tiles = hd_divide_up(run_count, r->column_threads);
  } else {
    choose_runs(r, shape->lanes);
    r->lane_threads = shape->lanes / r->runs.length;
    r->column_threads = 1;
    r->tiles = 1;
  }
  // Integers come to the same in any order, so a thread's lanes can share a total.
  r->totals = !r->has_columns && hd_type_is_integer(r->type) ? 1 : r->runs.length;
  r->groups = shape->outer * shape->pieces * r->tiles;
}

// Where there are several pieces their depth is a power of two, and so a whole number of batches.
static void choose_batch(reduce_writer *r) {
  int64_t depth = r->shape->depth;
  int64_t batches = hd_divide_up(depth, hd_runs_batch(&r->w, &r->runs, BATCH_BYTES, MOST_BATCH));
  r->steps = (uint32_t)hd_divide_up(depth, batches);
  uint32_t most = hd_runs_batch(&r->w, &r->runs, TURNS_BYTES, MOST_BATCH) / r->steps;
  bool is_short = batches == 1 && r->shape->pieces == 1 && !spans_warps(r);
  r->turns =
      is_short ? hd_power_within(r->groups * group_threads(r) / HD_FILLING_THREADS, most) : 1;
}

// ---- Text. `u` counts a thread's turns.

static const char *spell_combine(reduce_writer *r) {
  return hd_format(r->w.scratch, "hd_%s_%s", hd_op_describe(r->shape->op)->name,
                   hd_spell_type(r->type));
}

static void write_opening(reduce_writer *r) {
  hd_writer *w = &r->w;
  const char *type = hd_spell_type(r->type);
  hd_add_index(w, "last_group", r->groups - 1);
  hd_add_index(w, "piece_length", (int64_t)r->shape->lanes * r->shape->depth);
  if (r->tiles > 1) hd_add_divisor(w, "tiles", r->tiles);
  if (r->shape->pieces > 1) hd_add_divisor(w, "pieces", r->shape->pieces);
  hd_write(w, "typedef hd_tree<hd_%s, %s> tree;", type, spell_combine(r));
  hd_write(w, "const hd_%s identity = %s;", type,
           hd_spell_value(r->type, hd_reduction_identity(r->shape->op, r->type), w->scratch));
  hd_write(w, "const ix lane = threadIdx.x / %u %% %u * %u;", r->column_threads, r->lane_threads,
           r->shape->lanes / r->lane_threads);
  hd_write(w, "hd_%s totals[%u][%u];", type, r->turns, r->totals);
  hd_write_unrolled(w, "i", r->turns * r->totals);
  hd_write(w, "totals[i / %u][i %% %u] = identity;\n}", r->totals, r->totals);
}

// Declares what follows from the thread's group in turn `turn`. The compiler works that out once.
static void write_group(reduce_writer *r, const char *turn) {
  hd_writer *w = &r->w;
  hd_write(w, "const int u = %s;", turn);
  hd_write(w, "const ix group = ((ix)blockIdx.x * %u + u) * %u + (ix)(threadIdx.x / %u);", r->turns,
           HD_BLOCK_THREADS / group_threads(r), group_threads(r));
  hd_write(w, "ix rest = hd_clamp(group, last_group);");
  if (r->tiles > 1) hd_write_division(w, "rest", "tiles", "tile");
  if (r->shape->pieces > 1)
    hd_write_division(w, "rest", "pieces", "piece");
  else
    hd_write(w, "const ix piece = 0;");
  hd_write_position(w, &r->outer, "rest");
  if (!r->has_columns) return;
  hd_write(w, "const ix column = (%s * %u + (ix)(threadIdx.x %% %u)) * %u;",
           r->tiles > 1 ? "tile" : "0", r->column_threads, r->column_threads, r->runs.length);
  hd_write(w, "const ix first = hd_clamp(column, z_last & -%u);", r->runs.length);
}

static void open_batch(reduce_writer *r) {
  hd_writer *w = &r->w;
  hd_write_unrolled(w, "b", r->turns * r->steps);
  write_group(r, hd_format(w->scratch, "b / %u", r->steps));
  hd_write(w, "const ix row = piece * piece_length + done + b %% %u * %u + lane;", r->steps,
           r->shape->lanes);
}

// Stores a fused map's further targets, from the arrays `rN`.
static void write_stores(reduce_writer *r, const hd_runs *runs, const char *is_inside) {
  hd_writer *w = &r->w;
  if (!w->step->map->stored_count) return;
  hd_write(w, "if (group <= last_group && %s) {", is_inside);
  if (r->has_columns) hd_write_position(w, &r->reduced, "row");
  for (uint32_t use = 1; use <= w->step->map->stored_count; use++)
    hd_write_store(w, runs, use, hd_format(w->scratch, "p%u", use),
                   hd_format(w->scratch, "r%u", use));
  hd_write(w, "}");
}

static void write_accumulation(reduce_writer *r, const char *is_inside) {
  hd_writer *w = &r->w;
  const hd_map *map = w->step->map;
  const char *value = hd_spell_conversion(hd_format(w->scratch, "t%u", r->term),
                                          w->formula->terms[r->term].type, r->type, w->scratch);
  for (uint32_t use = 1; use <= map->stored_count; use++)
    hd_write(w, "hd_%s r%u[%u];", hd_spell_type(hd_access_type(w, use)), use, r->runs.length);
  hd_write_unrolled(w, "j", r->runs.length);
  hd_write_terms(w);
  for (uint32_t i = 0; i < map->stored_count; i++)
    hd_write(w, "r%u[j] = t%u;", i + 1, map->stored[i]);
  hd_write(w, "totals[u][j %% %u] = %s(totals[u][j %% %u], %s ? %s : identity);\n}", r->totals,
           spell_combine(r), r->totals, is_inside, value);
}

// A thread that is past `last_row` loads that row again, so that no load is behind a branch, and
// accumulates the identity instead.
static void write_loop(reduce_writer *r) {
  hd_writer *w = &r->w;
  const hd_reduction *shape = r->shape;
  int64_t run_rows = r->has_columns || r->runs.is_ragged ? 1 : r->runs.length;
  int64_t batch_rows = (int64_t)shape->lanes * r->steps;
  bool is_exact =
      shape->length == shape->pieces * shape->lanes * shape->depth && shape->depth % r->steps == 0;
  const char *row = is_exact ? "row" : "hd_clamp(row, last_row)";
  hd_add_index(w, "last_row", (shape->length / run_rows - 1) * run_rows);
  if (shape->depth > r->steps)
    hd_write(w, "#pragma unroll 1\nfor (ix done = 0; done < piece_length; done += %d) {",
             (int)batch_rows);
  else
    hd_write(w, "{\nconst ix done = 0;");
  hd_declare_loads(w, &r->runs, r->turns * r->steps);
  open_batch(r);
  if (r->has_columns)
    hd_write_position(w, &r->reduced, row);
  else
    hd_write(w, "const ix first = %s;", row);
  hd_write_loads(w, &r->runs);
  hd_write(w, "}");
  open_batch(r);
  bool by_element = !r->has_columns && r->runs.is_ragged;
  write_accumulation(r, is_exact ? "true" : by_element ? "row + j <= last_row" : "row <= last_row");
  if (!r->has_columns) hd_write(w, "const ix first = row;");
  write_stores(r, &r->runs,
               r->has_columns ? "row <= last_row && column <= z_last" : "row <= last_row");
  hd_write(w, "}\n}");
}

// The elements after the last whole run, each of which is the last of its lane.
static void write_tail(reduce_writer *r) {
  hd_writer *w = &r->w;
  hd_runs tail = r->runs;
  tail.is_ragged = true;
  hd_write(w, "{");
  write_group(r, "0");
  hd_write(w,
           "const ix b = 0, first = last_row + %u;\n"
           "if (first - piece * piece_length < piece_length && first %% %u == lane) {",
           tail.length, r->shape->lanes);
  hd_declare_loads(w, &tail, 1);
  hd_write_loads(w, &tail);
  write_accumulation(r, "first + j <= y_last");
  write_stores(r, &tail, "true");
  hd_write(w, "}\n}");
}

// A thread's results are the first of its totals.
static uint32_t result_count(const reduce_writer *r) { return r->has_columns ? r->totals : 1; }

static void write_tree(reduce_writer *r) {
  hd_writer *w = &r->w;
  if (spans_warps(r))
    hd_write(w, "__shared__ hd_%s shared[%u][%u];", hd_spell_type(r->type), result_count(r),
             HD_BLOCK_THREADS / HD_WARP_THREADS * r->column_threads);
  hd_write_unrolled(w, "u", r->turns);
  if (!r->has_columns) hd_write(w, "tree::in_thread(totals[u]);");
  hd_write_unrolled(w, "j", result_count(r));
  hd_write(w, "tree::in_warp<%u, %u>(totals[u][j]);", r->column_threads, group_threads(r));
  if (spans_warps(r)) hd_write(w, "tree::leave<%u>(shared[j], totals[u][j]);", r->column_threads);
  hd_write(w, "}\n}");
  if (spans_warps(r)) hd_write(w, "__syncthreads();");
}

static void write_results(reduce_writer *r) {
  hd_writer *w = &r->w;
  hd_type accumulator = w->formula->terms[w->formula->count - 1].type, type = hd_access_type(w, 0);
  hd_write_unrolled(w, "turn", r->turns);
  write_group(r, "turn");
  hd_write(w, "if (lane == 0 && group <= last_group%s) {\nhd_%s results[%u];",
           r->has_columns ? " && column <= z_last" : "", hd_spell_type(type), result_count(r));
  hd_write_unrolled(w, "j", result_count(r));
  if (spans_warps(r))
    hd_write(w, "totals[u][j] = tree::collect<%u, %u>(shared[j]);", r->column_threads,
             group_threads(r));
  const char *total = hd_spell_conversion("totals[u][j]", r->type, accumulator, w->scratch);
  hd_write(w, "results[j] = %s;\n}", hd_spell_conversion(total, accumulator, type, w->scratch));
  hd_runs stored = r->runs;
  stored.across[1] = NULL;
  if (r->has_columns)
    hd_write_store(w, &stored, 0, "p0 + piece * (z_last + 1)", "results");
  else
    hd_write(w, "p0[%s + piece] = results[0];", hd_spell_offset(w, &r->outer, 0));
  hd_write(w, "}\n}");
}

static hd_axes add_axes(hd_writer *w, const char *name, uint32_t first_axis, uint32_t end_axis) {
  const hd_step *step = w->step;
  hd_loop_nest nest = hd_nest_axes(w->program, step->uses, step->use_count, step->map, first_axis,
                                   end_axis, w->scratch);
  return hd_add_axes(w, name, nest);
}

hd_kernel_source hd_write_reduce_kernel(const hd_program *program, const hd_step *step,
                                        hd_arena *arena, hd_arena *scratch) {
  const hd_reduction *shape = step->map->reduction;
  reduce_writer r = {.w = hd_writer_start(program, step, arena, scratch),
                     .shape = shape,
                     .has_columns = shape->inner > 1};
  r.outer = add_axes(&r.w, "x", 0, shape->first_axis);
  r.reduced = add_axes(&r.w, "y", shape->first_axis, shape->end_axis);
  if (r.has_columns) r.inner = add_axes(&r.w, "z", shape->end_axis, HEDDLE_MAX_RANK);
  choose_type(&r);
  choose_groups(&r);
  choose_batch(&r);
  write_opening(&r);
  write_loop(&r);
  if (!r.has_columns && !r.runs.is_ragged && shape->length % r.runs.length) write_tail(&r);
  write_tree(&r);
  write_results(&r);
  uint32_t block_groups = HD_BLOCK_THREADS / group_threads(&r) * r.turns;
  return hd_writer_finish(&r.w, hd_divide_up(r.groups, block_groups));
}
