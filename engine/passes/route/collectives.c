// Patterns in which many devices need what many others hold. One reader at a time, they would be
// routed as long chains of relays, or through one device.
#include "engine/passes/route/router.h"

enum {
  LOOKAHEAD_TASKS = 256,
  FEWEST_DEVICES = 3,
  MOST_IMBALANCE = 2,
  SMALL_BYTES = 32 << 10,
  LEAST_RING_BYTES = 1 << 20
};

uint32_t hd_find_readers(const hd_router *r, const uint32_t *tasks, uint32_t count,
                         const hd_view *view, bool reads_all) {
  uint32_t devices = 0;
  for (uint32_t i = 0; i < HD_MIN(count, r->options.saves_memory ? 1 : LOOKAHEAD_TASKS); i++) {
    const hd_task *task = &r->program->tasks.items[tasks[i]];
    bool writes = false;
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
      if (a->view.buffer != view->buffer || !hd_box_overlaps(&a->view.box, &view->box)) continue;
      uint32_t place = hd_access_place(r, tasks[i], a);
      if (a->mode & HD_READ && place < HD_HOST && task->kind != HD_TASK_COPY &&
          (!reads_all || hd_box_contains(&a->view.box, &view->box)))
        devices |= UINT32_C(1) << place;
      writes |= a->mode & HD_WRITE;
    }
    if (writes) break;
  }
  return devices;
}

// Whether each has a link to each that no other traffic shares, but at a switch's ports.
static bool are_fully_linked(const hd_router *r, uint32_t devices) {
  const hd_machine *machine = r->paths->machine;
  HD_FOR_BITS (a, devices)
    HD_FOR_BITS (b, devices & ~(UINT32_C(1) << a)) {
      hd_link_medium medium = hd_machine_link(machine, a, b)->medium;
      if (medium != HD_LINK_OWN && medium != HD_LINK_SWITCH) return false;
    }
  return true;
}

// ---- All-gather

typedef struct {
  uint32_t count, devices[HD_MAX_DEVICES];
  double slowest_ns;  // Of its hops.
} ring;

// Each next device is the nearest that is left.
static ring ring_from(const hd_router *r, uint32_t first, uint32_t devices, uint64_t bytes) {
  ring made = {1, {first}, 0};
  for (uint32_t left = devices & ~(UINT32_C(1) << first); left; made.count++) {
    uint32_t from = made.devices[made.count - 1], best = (uint32_t)__builtin_ctz(left);
    HD_FOR_BITS (d, left)
      if (hd_crossing_ns(r->paths, from, d, bytes) < hd_crossing_ns(r->paths, from, best, bytes))
        best = d;
    left &= ~(UINT32_C(1) << (made.devices[made.count] = best));
  }
  for (uint32_t i = 0; i < made.count; i++)
    made.slowest_ns = HD_MAX(
        made.slowest_ns,
        hd_crossing_ns(r->paths, made.devices[i], made.devices[(i + 1) % made.count], bytes));
  return made;
}

static ring find_ring(const hd_router *r, uint32_t devices, uint64_t bytes) {
  ring best = {0};
  HD_FOR_BITS (first, devices) {
    ring other = ring_from(r, first, devices, bytes);
    if (!best.count || other.slowest_ns < best.slowest_ns) best = other;
  }
  return best;
}

// By device: the parts of the box that it alone holds. Returns the devices that have any.
static uint32_t find_shares(hd_router *r, const hd_view *view, hd_region *shares) {
  const hd_fragments *all = hd_validity_find(r->valid, view->buffer, &view->box, 0);
  uint32_t devices = 0;
  for (const hd_fragment *f = all->items; f < all->items + all->count; f++) {
    if (__builtin_popcountll(f->holders) != 1 || f->holders >= hd_holder(HD_HOST)) continue;
    devices |= (uint32_t)f->holders;
    if (shares) HD_PUSH(r->scratch, shares[__builtin_ctzll(f->holders)], f->box);
  }
  return devices;
}

bool hd_is_scattered(hd_router *r, const hd_view *view) {
  return r->program->device_count >= FEWEST_DEVICES &&
         __builtin_popcount(find_shares(r, view, NULL)) >= FEWEST_DEVICES;
}

// Where one holder has most of it, a tree spreads that faster.
static bool are_even(const hd_region *shares, uint32_t holders, uint64_t even_volume) {
  HD_FOR_BITS (d, holders) {
    uint64_t volume = 0;
    for (uint32_t i = 0; i < shares[d].count; i++) volume += hd_box_volume(&shares[d].items[i]);
    if (volume > MOST_IMBALANCE * even_volume) return false;
  }
  return true;
}

// In turn k, each share reaches the k-th device after its holder in a ring. Over full links it
// comes straight from the holder, so all turns can be one step. Otherwise the device before passes
// it on, and no link carries more than one share at a time.
void hd_gather_all(hd_router *r, const hd_view *view, uint32_t readers, uint32_t serves) {
  hd_region shares[HD_MAX_DEVICES] = {0};
  if (__builtin_popcount(readers) < FEWEST_DEVICES) return;
  uint32_t holders = find_shares(r, view, shares) & readers;
  uint64_t bytes = hd_view_bytes(r->program, view) / (uint32_t)__builtin_popcount(readers);
  uint32_t count = (uint32_t)__builtin_popcount(holders);
  if (count < FEWEST_DEVICES || !are_even(shares, holders, hd_box_volume(&view->box) / count + 1))
    return;
  bool is_direct = bytes < LEAST_RING_BYTES || are_fully_linked(r, readers);
  ring order = find_ring(r, readers, bytes);
  HD_FOR_BITS (d, holders) hd_region_merge(&shares[d]);
  for (uint32_t turn = 1; turn < order.count; turn++)
    for (uint32_t i = 0; i < order.count; i++) {
      const hd_region *share = &shares[order.devices[i]];
      uint32_t from = order.devices[is_direct ? i : (i + turn - 1) % order.count],
               to = order.devices[(i + turn) % order.count];
      for (const hd_box *box = share->items; box < share->items + share->count; box++)
        if (hd_validity_find(r->valid, view->buffer, box, hd_holder(to))->count)
          hd_transfer(r, hd_use_of(view->buffer, box, to, HD_WRITE), from, serves);
    }
}

// ---- All-reduce

void hd_send_to_all(hd_router *r, const hd_view *view, uint32_t readers, uint32_t serves) {
  hd_region shares[HD_MAX_DEVICES] = {0};
  HD_FOR_BITS (from, find_shares(r, view, shares)) {
    hd_region_merge(&shares[from]);
    for (uint32_t i = 0; i < shares[from].count; i++)
      HD_FOR_BITS (to, readers & ~(UINT32_C(1) << from))
        hd_transfer(r, hd_use_of(view->buffer, &shares[from].items[i], to, HD_WRITE), from, serves);
  }
}

static bool is_small_map(const hd_router *r, const hd_task *task) {
  if (task->kind != HD_TASK_MAP || task->device != HD_NONE || task->barred || task->cost_ns)
    return false;
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    if (hd_view_bytes(r->program, &a->view) > SMALL_BYTES) return false;
  return true;
}

static bool has_own_replicas(const hd_router *r, const hd_task *task, uint32_t devices) {
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    HD_FOR_BITS (d, devices)
      if (hd_task_place(r->program, task, a->view.buffer, r->paths->machine, d) != d) return false;
  return true;
}

uint32_t hd_choose_reducers(hd_router *r, const uint32_t *tasks, uint32_t count) {
  const hd_task *task = &r->program->tasks.items[*tasks];
  uint32_t own = UINT32_C(1) << r->placement->assignments[*tasks].device, readers = own,
           holders = 0;
  if (!r->options.has_flags || !task->block || r->program->device_count == 1 ||
      !is_small_map(r, task))
    return own;
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    if (a->mode & HD_READ) holders |= find_shares(r, &a->view, NULL);
  if (__builtin_popcount(holders) < 2) return own;
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
    if (a->mode & HD_WRITE) readers |= hd_find_readers(r, tasks + 1, count - 1, &a->view, false);
  return are_fully_linked(r, readers | holders) && has_own_replicas(r, task, readers) ? readers
                                                                                      : own;
}
