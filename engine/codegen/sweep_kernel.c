// A block takes a tile through all the sweeps. Each thread keeps part of a column of both buffers
// in registers, and sees its neighbours' through shared memory. Every sweep spoils a little more of
// the tile's rim, so tiles overlap by that margin, and each stores only its middle.
//
// In the text, `ownN` holds the buffer of target N, and `b` counts a thread's rows. Elements
// outside the target keep the values that their buffer has.
#include "engine/codegen/kernel_sources.h"
#include "engine/codegen/terms.h"

// From this many tiles on, interior ones get code of their own. With fewer, all tiles run at once,
// so the slower ones at the edges set the time anyway.
enum { MANY_TILES = 256 };

typedef struct {
  hd_writer w;
  const hd_sweeps *sweeps;
  hd_axes rows, columns;
  uint32_t batch;   // The rows of a thread.
  uint32_t pad[2];  // Of the shared tile, on each side.
  const char *type;
  bool is_interior;  // The text is for a tile that lies wholly in the target.
} sweep_writer;

static const hd_view *view_of(const sweep_writer *s, uint32_t use) {
  return &s->w.step->uses[use].view;
}

// The target whose buffer an access reads, or HD_NONE for one that no sweep changes.
static uint32_t buffer_read(const sweep_writer *s, uint32_t access) {
  for (uint32_t target = 0; target < 2 && access < s->w.step->use_count; target++)
    if (view_of(s, access)->buffer == view_of(s, target)->buffer) return target;
  return HD_NONE;
}

static hd_axes add_axis(hd_writer *w, const char *name, uint32_t axis) {
  const hd_step *step = w->step;
  return hd_add_axes(
      w, name,
      hd_nest_axes(w->program, step->uses, step->use_count, step->map, axis, axis + 1, w->scratch));
}

// Returns the number of tiles along the axis.
static int64_t add_bounds(sweep_writer *s, const hd_axes *axes, uint32_t axis) {
  hd_writer *w = &s->w;
  const hd_box *target = &view_of(s, 0)->box, *halos = s->sweeps->halos;
  uint32_t others = s->sweeps->count / 2, own = s->sweeps->count - others;
  int64_t margin = own * s->sweeps->reach[0][axis] + others * s->sweeps->reach[1][axis];
  hd_add_index(w, hd_format(w->scratch, "%s_margin", axes->name), margin);
  for (uint32_t t = 0; t < 2; t++) {
    hd_add_index(w, hd_format(w->scratch, "%s_low%u", axes->name, t),
                 halos[t].lo[axis] - target->lo[axis]);
    hd_add_index(w, hd_format(w->scratch, "%s_high%u", axes->name, t),
                 halos[t].hi[axis] - 1 - target->lo[axis]);
  }
  return hd_divide_up((int64_t)axes->nest.volume, s->sweeps->tile[axis] - 2 * margin);
}

// Returns the number of blocks.
static int64_t write_opening(sweep_writer *s) {
  hd_writer *w = &s->w;
  const uint32_t *tile = s->sweeps->tile;
  int64_t bands = add_bounds(s, &s->rows, 0), tiles = add_bounds(s, &s->columns, 1);
  hd_add_index(w, "sweeps", s->sweeps->count);
  hd_add_divisor(w, "tiles", tiles);
  hd_write(w, "__shared__ hd_%s shared[%u][%u];", s->type, tile[0] + 2 * s->pad[0],
           tile[1] + 2 * s->pad[1]);
  hd_write(w, "ix band = blockIdx.x;");
  hd_write_division(w, "band", "tiles", "tile");
  hd_write(w,
           "const int down = threadIdx.x / %u * %u, across = threadIdx.x %% %u;\n"
           "const ix top = band * (%u - 2 * y_margin) - y_margin + down;\n"
           "const ix column = tile * (%u - 2 * x_margin) - x_margin + across;\n"
           "const ix pitch = %s;\n"
           "const hd_i64 corner = (hd_i64)top * pitch + column;",
           tile[1], s->batch, tile[1], tile[0], tile[1], hd_spell_stride(w, &s->rows, 0, 0));
  return bands * tiles;
}

// A bit for each of the thread's rows that is within the bounds, if its column is.
static void write_mask(sweep_writer *s, const char *name, const char *rows, const char *columns) {
  if (s->is_interior)
    hd_write(&s->w, "const hd_u32 %s = ~0U;", name);
  else
    hd_write(&s->w, "const hd_u32 %s = hd_within<1>(column, %s) ? hd_within<%u>(top, %s) : 0;",
             name, columns, s->batch, rows);
}

// Moves the rows of `mask` between memory and registers, by a `statement` that names `*at`.
static void write_moves(sweep_writer *s, uint32_t target, const char *mask, const char *statement) {
  hd_write(&s->w, "{\nhd_%s *at = p%u + corner;", s->type, target);
  hd_write_unrolled(&s->w, "b", s->batch);
  hd_write(&s->w, "if ((%s) >> b & 1) %s;\nat += pitch;\n}\n}", mask, statement);
}

static void write_fixed_loads(sweep_writer *s, uint32_t access) {
  hd_writer *w = &s->w;
  bool is_use = access < w->step->use_count;
  hd_write_unrolled(w, "b", s->batch);
  hd_write_position(w, &s->rows, "top + b");
  hd_write_position(w, &s->columns, "column");
  hd_write(w, "if (inside >> b & 1) v%u[b][0] = %s(%s%u + (%s + %s));\n}", access,
           is_use ? "*" : "", is_use ? "p" : "start", access, hd_spell_offset(w, &s->rows, access),
           hd_spell_offset(w, &s->columns, access));
}

static void write_loads(sweep_writer *s) {
  hd_writer *w = &s->w;
  write_mask(s, "inside", "0, y_last", "0, x_last");
  write_mask(s, "halo0", "y_low0, y_high0", "x_low0, x_high0");
  write_mask(s, "halo1", "y_low1, y_high1", "x_low1, x_high1");
  hd_write(w, "hd_%s own0[%u] = {}, own1[%u] = {};", s->type, s->batch, s->batch);
  write_moves(s, 1, "halo1", "own1[b] = *at");
  for (uint32_t access = s->sweeps->first_operand; access < w->nest.access_count; access++) {
    hd_write(w, "hd_%s v%u[%u][1] = {};", hd_spell_type(hd_access_type(w, access)), access,
             s->batch);
    if (buffer_read(s, access) == HD_NONE) write_fixed_loads(s, access);
  }
  hd_write(w, "if (const hd_u32 edges = halo0 & ~inside) {");
  write_moves(s, 0, "edges", "own0[b] = *at");
  hd_write(w, "}");
}

static void write_neighbour(sweep_writer *s, uint32_t use, uint32_t source) {
  hd_writer *w = &s->w;
  const hd_box *target = &view_of(s, 0)->box;
  int64_t pitch = s->rows.nest.accesses[0].strides[0];
  int64_t corner = target->lo[0] * pitch + target->lo[1] + w->nest.accesses[use].start;
  int down = (int)(corner / pitch - target->lo[0]), across = (int)(corner % pitch - target->lo[1]);
  const char *shared = hd_format(w->scratch, "shared[down + b + %d][across + %d]",
                                 (int)s->pad[0] + down, (int)s->pad[1] + across);
  if (across)
    hd_write(w, "v%u[b][0] = %s;", use, shared);
  else
    hd_write(w, "v%u[b][0] = (unsigned)(b + %d) < %u ? own%u[(b + %d) & %u] : %s;", use, down,
             s->batch, source, down, s->batch - 1, shared);
}

static void write_sweep(sweep_writer *s, uint32_t target) {
  hd_writer *w = &s->w;
  uint32_t source = !target, split = s->sweeps->other_terms;
  uint32_t end = target ? split : w->formula->count;
  bool has_neighbours = s->sweeps->reach[target][0] || s->sweeps->reach[target][1];
  if (has_neighbours) {
    hd_write(w, "__syncthreads();");
    hd_write_unrolled(w, "b", s->batch);
    hd_write(w, "shared[down + b + %u][across + %u] = own%u[b];\n}\n__syncthreads();", s->pad[0],
             s->pad[1], source);
  }
  hd_write_unrolled(w, "b", s->batch);
  hd_write(w, "const int j = 0;");
  for (uint32_t use = s->sweeps->first_operand; use < w->step->use_count; use++)
    if (buffer_read(s, use) == source) write_neighbour(s, use, source);
  hd_write_some_terms(w, target ? 0 : split, end);
  hd_write(w, "own%u[b] = hd_choose(inside >> b & 1, t%u, own%u[b]);\n}", target, end - 1, target);
}

static void write_stores(sweep_writer *s) {
  hd_writer *w = &s->w;
  hd_write(w,
           "const hd_u32 exact = hd_within<1>((ix)across, x_margin, %u - x_margin) ? "
           "hd_within<%u>((ix)down, y_margin, %u - y_margin) : 0;",
           s->sweeps->tile[1] - 1, s->batch, s->sweeps->tile[0] - 1);
  write_moves(s, 0, "inside & exact", "*at = own0[b]");
}

static void write_tile(sweep_writer *s, bool is_interior) {
  s->is_interior = is_interior;
  write_loads(s);
  hd_write(&s->w, "#pragma unroll 1\nfor (ix left = sweeps;; left -= 2) {");
  write_sweep(s, 0);
  hd_write(&s->w, "if (left == 1) break;");
  write_sweep(s, 1);
  hd_write(&s->w, "}");
  write_stores(s);
}

// A third of the instructions are masks for the target's edges, which an interior tile can drop.
static void write_both_tiles(sweep_writer *s) {
  hd_write(
      &s->w,
      "const ix y_first = top - down, x_first = column - across;\n"
      "if (y_first >= 0 && y_first + %u <= y_last && x_first >= 0 && x_first + %u <= x_last) {",
      s->sweeps->tile[0] - 1, s->sweeps->tile[1] - 1);
  write_tile(s, true);
  hd_write(&s->w, "} else {");
  write_tile(s, false);
  hd_write(&s->w, "}");
}

// Left to itself, the compiler takes so many registers that no block can load while another works.
static uint32_t blocks_per_sm(const sweep_writer *s) {
  enum { THREAD_REGISTERS = (64 << 10) / HD_BLOCK_THREADS, WORKING_REGISTERS = 32 };
  uint32_t words = 2 * HD_MAX(hd_type_size(hd_access_type(&s->w, 0)) / 4, 1);
  for (uint32_t access = s->sweeps->first_operand; access < s->w.nest.access_count; access++)
    if (buffer_read(s, access) == HD_NONE)
      words += HD_MAX(hd_type_size(hd_access_type(&s->w, access)) / 4, 1);
  return HD_MIN(HD_MAX(THREAD_REGISTERS / (words * s->batch + WORKING_REGISTERS), 1), 4);
}

hd_kernel_source hd_write_sweep_kernel(const hd_program *program, const hd_step *step,
                                       hd_arena *arena, hd_arena *scratch) {
  const hd_sweeps *sweeps = step->map->sweeps;
  sweep_writer s = {.w = hd_writer_start(program, step, arena, scratch),
                    .sweeps = sweeps,
                    .batch = sweeps->tile[0] * sweeps->tile[1] / HD_BLOCK_THREADS};
  s.rows = add_axis(&s.w, "y", 0);
  s.columns = add_axis(&s.w, "x", 1);
  s.type = hd_spell_type(hd_access_type(&s.w, 0));
  for (uint32_t axis = 0; axis < 2; axis++)
    s.pad[axis] = HD_MAX(sweeps->reach[0][axis], sweeps->reach[1][axis]);
  int64_t blocks = write_opening(&s);
  if (blocks >= MANY_TILES)
    write_both_tiles(&s);
  else
    write_tile(&s, false);
  hd_kernel_source kernel = hd_writer_finish(&s.w, blocks);
  kernel.blocks_per_sm = blocks_per_sm(&s);
  return kernel;
}
