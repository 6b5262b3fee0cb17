// Holds each access against the launch's declarations, and against the earlier accesses to the same
// bytes, which shadow memory keeps. One thread runs a checked launch, so a counter orders all that
// happens in it.
//
// It reports only what no synchronization could have ordered. So any barrier counts for its whole
// block, and a fence and a later atomic or volatile read count for their whole clusters, whatever
// their addresses. That can miss a race.
#include <stdio.h>
#include <string.h>

#include "engine/interpreter/state.h"

enum { PAGE_BYTES = 1024, WORD_BYTES = 4, WORDS_BYTES = 256 };

typedef enum {
  PLAIN,
  STRONG,        // Volatile, or an atomic that is often preceded by a plain look at its value, as a
                 // compare-and-swap is.
  ACCUMULATING,  // Any other atomic.
  HARMLESS,      // A store of a value that another thread has stored too.
} access_kind;

// An earlier access. There is none where `time` is 0.
typedef struct {
  uint64_t time : 48, thread : 10, rank : 4, kind : 2;
  uint32_t cluster, uop;
} record;

// It has a cell for each word, until an access is to part of one; then for each byte.
typedef struct {
  uint32_t cell_bytes;
  record *writers;
  record (*readers)[2];  // The latest, and one that is not ordered before that. NULL until there is
                         // one.
} page;

struct hd_checker {
  const hd_grid *grid;
  uint64_t time;
  hd_table page_ids;  // By host address.
  HD_VEC(page *) pages;
  uintptr_t recent_number;
  page *recent;
  HD_VEC(uint64_t) release_times;  // By cluster.
  hd_arena *arena;
};

hd_checker *hd_checker_create(const hd_grid *g, hd_arena *arena) {
  return HD_COPY_ARRAY(arena, hd_checker, &((hd_checker){.grid = g, .arena = arena}), 1);
}

uint64_t hd_checker_tick(hd_checker *checker) { return checker ? ++checker->time : 0; }

void hd_checker_release(hd_checker *checker, const hd_cluster *cluster) {
  if (!checker) return;
  while (checker->release_times.count <= cluster->index)
    HD_PUSH(checker->arena, checker->release_times, 0);
  checker->release_times.items[cluster->index] = ++checker->time;
}

// ---- Shadow memory

static void split_cells(hd_checker *c, page *p) {
  page split = {1, HD_NEW_ARRAY(c->arena, record, PAGE_BYTES),
                p->readers ? hd_arena_alloc(c->arena, PAGE_BYTES, sizeof *p->readers) : NULL};
  for (uint32_t byte = 0; byte < PAGE_BYTES; byte++) {
    split.writers[byte] = p->writers[byte / WORD_BYTES];
    if (p->readers) memcpy(split.readers[byte], p->readers[byte / WORD_BYTES], sizeof *p->readers);
  }
  *p = split;
}

static page *page_of(hd_checker *c, const char *host) {
  uintptr_t number = (uintptr_t)host / PAGE_BYTES;
  if (c->recent && c->recent_number == number) return c->recent;
  uint32_t *id = hd_table_slot(&c->page_ids, &number, sizeof number, c->arena);
  if (*id == HD_NONE) {
    *id = c->pages.count;
    page fresh = {WORD_BYTES, HD_NEW_ARRAY(c->arena, record, PAGE_BYTES / WORD_BYTES), NULL};
    HD_PUSH(c->arena, c->pages, HD_COPY_ARRAY(c->arena, page, &fresh, 1));
  }
  c->recent_number = number;
  return c->recent = c->pages.items[*id];
}

static uint32_t cell_of(const page *p, const char *host) {
  return (uint32_t)((uintptr_t)host % PAGE_BYTES / p->cell_bytes);
}

// ---- Races

typedef struct {
  hd_warp *w;
  const hd_memory_access *access;
  record own;
  uint64_t first_time;  // Earlier records are of a block that had the same host memory.
  bool starts_undefined;
} visit;

static bool exists(const visit *v, record r) { return r.time && r.time >= v->first_time; }

static bool is_ordered(const visit *v, record r) {
  const hd_warp *w = v->w;
  const hd_checker *c = w->grid->checker;
  bool is_in_cluster = r.cluster == v->own.cluster,
       is_in_block = is_in_cluster && r.rank == v->own.rank;
  if (!exists(v, r) ||
      (is_in_block && (r.thread == v->own.thread || w->block->barrier_time > r.time)))
    return true;
  if (is_in_block && r.thread / HD_LANES == w->index &&
      w->sync_times[r.thread % HD_LANES] > r.time && w->sync_times[v->access->lane] > r.time)
    return true;
  if (is_in_cluster && w->cluster->barrier_time > r.time) return true;
  return r.cluster < c->release_times.count && c->release_times.items[r.cluster] > r.time &&
         w->cluster->acquire_time > r.time;
}

// `reader` and `writer` are kinds, and the first may write too.
static bool can_race(access_kind reader, bool only_reads, access_kind writer) {
  if (writer == HARMLESS) return false;
  return only_reads && reader == PLAIN ? writer != STRONG : reader == PLAIN || writer == PLAIN;
}

static void format_index(const uint32_t *index, const uint32_t *size, char *text, size_t capacity) {
  (void)snprintf(text, capacity, size[1] * size[2] > 1 ? "(%u, %u, %u)" : "%u", index[0], index[1],
                 index[2]);
}

static bool report_race(const visit *v, uint64_t address, record earlier) {
  const hd_ptx_instruction *other = v->w->grid->code->uops[earlier.uop].i;
  const hd_grid *g = v->w->grid;
  uint32_t block[3], thread[3];
  for (uint32_t axis = 0, cluster = earlier.cluster, rank = earlier.rank, index = earlier.thread;
       axis < 3; axis++) {
    block[axis] = cluster % g->clusters[axis] * g->cluster[axis] + rank % g->cluster[axis];
    thread[axis] = index % g->launch->block[axis];
    cluster /= g->clusters[axis], rank /= g->cluster[axis], index /= g->launch->block[axis];
  }
  char place[WORDS_BYTES], blocks[40], threads[40];
  hd_describe_address(g, address, place, sizeof place);
  format_index(block, g->launch->grid, blocks, sizeof blocks);
  format_index(thread, g->launch->block, threads, sizeof threads);
  v->w->cluster->runner->fault.other_where = other->token;
  return !hd_fault(v->access->u, v->w, v->access->lane,
                   "%s %s, in a race with thread %s of block %s, which %s it",
                   hd_access_verb(v->access->mode), place, threads, blocks,
                   other->op == HD_PTX_LD ? "read" : "wrote");
}

static record *readers_of(const visit *v, page *p, uint32_t cell) {
  if (!p->readers)
    p->readers =
        hd_arena_alloc(v->w->grid->checker->arena, PAGE_BYTES / p->cell_bytes, sizeof *p->readers);
  return p->readers[cell];
}

static void note_reader(const visit *v, page *p, uint32_t cell) {
  record *readers = readers_of(v, p, cell);
  if (!is_ordered(v, readers[0]) &&
      (readers[0].cluster != v->own.cluster || readers[1].cluster == v->own.cluster ||
       is_ordered(v, readers[1])))
    readers[1] = readers[0];
  readers[0] = v->own;
}

// A store of the value that is there counts as a read. So does a plain store that an atomic has
// followed, so that it is kept for the next atomic.
static bool visit_cell(const visit *v, page *p, const char *host, uint32_t offset) {
  const hd_memory_access *access = v->access;
  uint32_t cell = cell_of(p, host + offset);
  record *writer = &p->writers[cell];
  bool is_defined = !v->starts_undefined || exists(v, *writer), follows = is_ordered(v, *writer);
  if (access->stored && is_defined &&
      memcmp(host + offset, (const char *)access->stored + offset, p->cell_bytes) == 0) {
    if (!exists(v, *writer)) *writer = v->own, follows = false;
    if (!follows) writer->kind = HARMLESS;
    note_reader(v, p, cell);
    return true;
  }
  if (!follows && can_race(v->own.kind, access->mode == HD_READ, writer->kind))
    return report_race(v, access->address + offset, *writer);
  if (access->mode == HD_READ) {
    note_reader(v, p, cell);
    return true;
  }
  for (uint32_t k = 0; p->readers && k < 2; k++)
    if (can_race(p->readers[cell][k].kind, true, v->own.kind) &&
        !is_ordered(v, p->readers[cell][k]))
      return report_race(v, access->address + offset, p->readers[cell][k]);
  if (v->own.kind != PLAIN && writer->kind == PLAIN && exists(v, *writer))
    readers_of(v, p, cell)[1] = *writer;
  *writer = v->own;
  return true;
}

static bool complain(const visit *v, uint64_t address, const char *reason) {
  char place[WORDS_BYTES];
  hd_describe_address(v->w->grid, address, place, sizeof place);
  return !hd_fault(v->access->u, v->w, v->access->lane, "%s %s, %s",
                   hd_access_verb(v->access->mode), place, reason);
}

// A read of which only a part has been written may be of a struct's padding.
static bool visit_cells(const visit *v, const char *host) {
  const hd_memory_access *access = v->access;
  hd_checker *c = v->w->grid->checker;
  bool is_defined = !v->starts_undefined || !(access->mode & HD_READ);
  for (uint32_t offset = 0; offset < access->bytes;) {
    page *p = page_of(c, host + offset);
    if (access->bytes < p->cell_bytes) split_cells(c, p);
    is_defined |= exists(v, p->writers[cell_of(p, host + offset)]);
    if (!visit_cell(v, p, host, offset)) return false;
    offset += p->cell_bytes;
  }
  return is_defined || complain(v, access->address, "which nothing has written");
}

// ---- Declarations

// A bit for each mode in which the launch has declared the element.
static uint32_t modes_of(const hd_kernel_launch *launch, uint32_t id, int64_t element) {
  const heddle_shape *shape = &launch->mappings[id].shape;
  int64_t index[HEDDLE_MAX_RANK];
  uint32_t modes = 0;
  for (uint32_t axis = shape->rank; axis-- > 0; element /= shape->extents[axis])
    index[axis] = element % shape->extents[axis];
  for (const hd_declared_view *view = launch->views; view < launch->views + launch->view_count;
       view++) {
    bool is_inside = view->mapping == id;
    for (uint32_t axis = 0; is_inside && axis < shape->rank; axis++)
      is_inside = index[axis] >= view->box.lo[axis] && index[axis] < view->box.hi[axis];
    modes |= (uint32_t)is_inside << view->mode;
  }
  return modes;
}

static bool is_declared(const hd_kernel_launch *launch, uint32_t id) {
  for (uint32_t v = 0; v < launch->view_count; v++)
    if (launch->views[v].mapping == id) return true;
  return false;
}

static bool check_global(visit *v, uint32_t id, const char *host) {
  const hd_kernel_launch *launch = v->w->grid->launch;
  const hd_mapping *m = &launch->mappings[id];
  uint64_t address = v->access->address,
           byte = address - hd_region_address(HD_FIRST_REGION + (uint64_t)id) + m->origin;
  bool may_change = false;
  for (uint32_t offset = 0; offset < v->access->bytes; offset += m->element_bytes) {
    uint32_t modes = modes_of(launch, id, (int64_t)((byte + offset) / m->element_bytes));
    if (!modes && m->is_variable && !is_declared(launch, id))
      modes = 1U << (m->is_read_only ? HD_READ : HD_READ_WRITE);
    if (!modes) return complain(v, address + offset, "which is in none of the node's views");
    if (modes == 1U << HD_READ && v->access->mode & HD_WRITE)
      return complain(v, address + offset, "which the kernel declares 'in'");
    may_change |= modes != 1U << HD_READ;
    v->starts_undefined &= !(modes & (1U << HD_READ | 1U << HD_READ_WRITE));
  }
  return !may_change || visit_cells(v, host);
}

static access_kind kind_of(const hd_ptx_instruction *i) {
  if (i->op != HD_PTX_ATOM) return hd_ptx_with(i, HD_DOT_STRONG) ? STRONG : PLAIN;
  return i->mode == HD_DOT_ADD || i->mode == HD_DOT_INC || i->mode == HD_DOT_DEC ||
                 i->mode == HD_DOT_XOR
             ? ACCUMULATING
             : STRONG;
}

// A call's arguments and results reach a frame by no store, so local memory is followed only in a
// kernel that makes no calls.
bool hd_check_access(hd_warp *w, const hd_memory_access *access, const char *host) {
  const hd_checker *c = w->grid->checker;
  const hd_ptx_instruction *i = access->u->i;
  uint64_t region = access->address >> HD_REGION_BITS;
  visit v = {w,
             access,
             {c->time, w->index * HD_LANES + access->lane, w->block->rank, kind_of(i),
              (uint32_t)w->cluster->index, (uint32_t)(access->u - w->grid->code->uops)},
             0,
             true};
  if (v.own.kind != PLAIN && access->mode & HD_READ) w->cluster->acquire_time = c->time;
  if (region >= HD_FIRST_REGION)
    return check_global(&v, (uint32_t)(region - HD_FIRST_REGION), host);
  v.first_time = w->cluster->start_time;
  if (region == HD_REGION_SHARED)
    return (access->address & ((1 << HD_RANK_SHIFT) - 1)) < HD_RESERVED_SHARED_BYTES ||
           visit_cells(&v, host);
  return region != HD_REGION_LOCAL || w->grid->code->kernel->calls.count || visit_cells(&v, host);
}

// Moves `index` to the next element of the box. False after the last.
static bool advance(const hd_box *box, int64_t *index) {
  for (uint32_t axis = box->rank; axis-- > 0; index[axis] = box->lo[axis])
    if (++index[axis] < box->hi[axis]) return true;
  return false;
}

static bool check_output(hd_grid *g, const hd_declared_view *view) {
  const hd_mapping *m = &g->launch->mappings[view->mapping];
  int64_t index[HEDDLE_MAX_RANK];
  memcpy(index, view->box.lo, sizeof index);
  do {
    uint64_t element = 0;
    bool is_written = false;
    for (uint32_t axis = 0; axis < m->shape.rank; axis++)
      element = element * (uint64_t)m->shape.extents[axis] + (uint64_t)index[axis];
    uint64_t offset = element * m->element_bytes - m->origin;
    for (const char *first = g->launch->bases[view->mapping] + offset, *host = first;
         !is_written && host < first + m->element_bytes; host++) {
      const page *p = page_of(g->checker, host);
      is_written = p->writers[cell_of(p, host)].time;
    }
    if (is_written) continue;
    char place[WORDS_BYTES];
    hd_describe_address(g, hd_region_address(HD_FIRST_REGION + (uint64_t)view->mapping) + offset,
                        place, sizeof place);
    *g->fault = (hd_kernel_fault){0};
    (void)snprintf(g->fault->text, sizeof g->fault->text,
                   "no thread writes %s, which the kernel declares 'out'; declare a view that is "
                   "written in part 'inout'",
                   place);
    return false;
  } while (advance(&view->box, index));
  return true;
}

bool hd_check_outputs(hd_grid *g) {
  for (const hd_declared_view *view = g->launch->views;
       view < g->launch->views + g->launch->view_count; view++)
    if (view->mode == HD_WRITE && !hd_box_is_empty(&view->box) && !check_output(g, view))
      return false;
  return true;
}
