// A machine of several processes' devices. Each tells the others of its own, and all put together
// the same machine.
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/api/boundary.h"
#include "engine/api/open_file.h"

enum { NAME_BYTES = 128 };

// What a rank says first...
typedef struct {
  uint32_t device_count, can_use_nccl;
  char host[NAME_BYTES];
} introduction;

// ...and then for each of its devices, followed by that device's links.
typedef struct {
  hd_device device;
  char name[NAME_BYTES];
} description;

typedef struct {
  const hd_machine *own;
  hd_call *call;
  hd_membership *cluster;
  introduction *ranks;
  uint32_t most_devices;  // Of any rank.
  hd_arena *arena, *scratch;
  hd_error *err;
} joiner;

static uint64_t hash_text(const char *text) { return XXH3_64bits(text, strlen(text)); }

static hd_status introduce(joiner *j, heddle_messaging messaging) {
  const hd_backend *backend = hd_backend_for(j->own);
  introduction own = {j->own->device_count,
                      .can_use_nccl = messaging != HEDDLE_MESSAGING_TRANSPORT &&
                                      j->own->device_count == 1 && !j->own->is_split &&
                                      backend->has_nccl && backend->has_nccl()};
  (void)gethostname(own.host, sizeof own.host - 1);
  j->ranks = HD_NEW_ARRAY(j->scratch, introduction, j->call->ranks->transport.rank_count);
  return hd_call_gather(j->call, &own, j->ranks, sizeof own);
}

static uint32_t host_of(const joiner *j, const hd_machine *machine, uint32_t rank,
                        uint32_t device) {
  uint32_t count = 0;
  for (const hd_device *earlier = machine->devices; earlier < machine->devices + device;
       earlier++) {
    if (hd_equal(j->ranks[earlier->rank].host, j->ranks[rank].host)) return earlier->host;
    count = HD_MAX(count, earlier->host + 1);
  }
  return count;
}

static size_t device_bytes(const joiner *j) {
  return sizeof(description) + j->most_devices * sizeof(hd_link);
}

static char *describe_own(const joiner *j) {
  char *all = HD_NEW_ARRAY(j->scratch, char, j->most_devices *device_bytes(j));
  for (uint32_t d = 0; d < j->own->device_count; d++) {
    description *own = (description *)(all + d * device_bytes(j));
    own->device = j->own->devices[d];
    own->device.name = NULL;
    snprintf(own->name, sizeof own->name, "%s", j->own->devices[d].name);
    memcpy(own + 1, hd_machine_link(j->own, d, 0), j->own->device_count * sizeof(hd_link));
  }
  return all;
}

static void add_rank(const joiner *j, uint32_t rank, const char *said, uint32_t first,
                     hd_machine *machine) {
  uint32_t host = host_of(j, machine, rank, first), count = j->ranks[rank].device_count;
  for (uint32_t d = 0; d < count; d++) {
    const description *own = (const description *)(said + d * device_bytes(j));
    hd_device *device = &machine->devices[first + d];
    *device = own->device;
    device->name = hd_strdup(j->arena, own->name);
    device->host = host;
    device->rank = rank;
    memcpy(hd_machine_link(machine, first + d, first), own + 1, count * sizeof(hd_link));
  }
}

static hd_status gather_devices(joiner *j, hd_machine *out) {
  uint32_t rank_count = j->call->ranks->transport.rank_count;
  uint64_t total = 0;
  for (uint32_t rank = 0; rank < rank_count; rank++) {
    if (rank == j->cluster->rank) j->cluster->first_device = (uint32_t)total;
    total += j->ranks[rank].device_count;
    j->most_devices = HD_MAX(j->most_devices, j->ranks[rank].device_count);
  }
  if (total > HD_MAX_DEVICES)
    return HD_INVALID(j->err, HD_NOWHERE, "the ranks have more than %d devices", HD_MAX_DEVICES);
  size_t bytes = j->most_devices * device_bytes(j);
  char *all = HD_NEW_ARRAY(j->scratch, char, rank_count *bytes);
  HD_TRY(hd_call_gather(j->call, describe_own(j), all, bytes));
  *out = hd_topology_blank((uint32_t)total, j->arena).machine;
  out->backend = j->own->backend;
  for (uint32_t rank = 0, first = 0; rank < rank_count; first += j->ranks[rank++].device_count)
    add_rank(j, rank, all + rank * bytes, first, out);
  hd_add_network(NULL, out);
  return HEDDLE_OK;
}

// NCCL refuses two ranks on one GPU. Where ranks see different GPUs by the same number, it must be
// asked for.
static bool share_a_gpu(const hd_machine *machine) {
  for (const hd_device *a = machine->devices; a < machine->devices + machine->device_count; a++)
    for (const hd_device *b = machine->devices; b < a; b++)
      if (a->host == b->host && a->ordinal == b->ordinal) return true;
  return false;
}

static hd_status choose_messaging(const joiner *j, const hd_machine *machine,
                                  heddle_messaging messaging) {
  for (uint32_t rank = 0; rank < j->call->ranks->transport.rank_count; rank++)
    if (!j->ranks[rank].can_use_nccl)
      return messaging != HEDDLE_MESSAGING_NCCL ? HEDDLE_OK
                                                : HD_FAIL(j->err, HEDDLE_UNAVAILABLE, HD_NOWHERE,
                                                          "NCCL needs libnccl.so.2 and one whole "
                                                          "GPU on each rank, which rank %u lacks",
                                                          rank);
  j->cluster->has_nccl = messaging == HEDDLE_MESSAGING_NCCL || !share_a_gpu(machine);
  HD_TRY(hd_call_vote(j->call, NULL, 0));
  return j->cluster->has_nccl
             ? hd_backend_for(j->own)->open_nccl(j->own->devices, j->call->ranks, j->err)
             : HEDDLE_OK;
}

static hd_status join(joiner *j, const hd_topology *topology, heddle_messaging messaging,
                      hd_machine *out) {
  hd_membership *cluster = j->cluster = HD_NEW(j->call->ranks->arena, hd_membership);
  *cluster = (hd_membership){j->call->ranks->transport.rank,
                             .own = hd_machine_copy(j->own, j->call->ranks->arena),
                             .network = j->call->ranks};
  for (uint32_t d = 0; d < cluster->own.device_count; d++)
    cluster->own.devices[d].rank = cluster->rank;
  if (j->call->ranks->transport.rank_count == 1) {
    *out = hd_machine_copy(j->own, j->arena);
  } else {
    HD_TRY(introduce(j, messaging));
    HD_TRY(gather_devices(j, out));
    out->cluster = cluster;
  }
  if (topology && topology->machine.device_count != out->device_count)
    return HD_INVALID(j->err, HD_NOWHERE, "the ranks have %u devices, but the topology has %u",
                      out->device_count, topology->machine.device_count);
  if (out->cluster) HD_TRY(choose_messaging(j, out, messaging));
  if (topology) hd_topology_apply(topology, j->arena, out);
  return HEDDLE_OK;
}

static void release_transport(void *object) {
  hd_network *network = object;
  if (network->transport.release) network->transport.release(network->transport.user);
  pthread_mutex_destroy(&network->mutex);
}

// It outlives the call, so it has an arena of its own.
static hd_network *open_network(hd_call *call, const heddle_transport *transport) {
  hd_arena *arena = hd_arena_create(&call->escape);
  hd_network *network = HD_NEW(arena, hd_network);
  *network = (hd_network){arena, *transport, .mutex = PTHREAD_MUTEX_INITIALIZER};
  hd_network_hold(network, call->arena);
  hd_arena_defer(arena, release_transport, network);
  network->votes = HD_NEW_ARRAY(arena, hd_vote, transport->rank_count);
  return network;
}

heddle_status heddle_machine_join(const heddle_machine *own, const heddle_transport *transport,
                                  const char *topology, heddle_messaging messaging,
                                  heddle_machine **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(own && transport && out, err);
  heddle_transport t;
  HD_REQUIRE(hd_sized_read(transport, &t, sizeof t), err, "the transport's `size` is wrong");
  HD_REQUIRE(t.rank < t.rank_count && t.gather_all && t.send && t.receive && t.test && t.probe, err,
             "the transport lacks its ranks or a function; MPI must allow MPI_THREAD_SERIALIZED");
  HD_BEGIN(call, err);
  call.ranks = open_network(&call, &t);
  joiner j = {&own->machine, &call, .arena = call.arena, .scratch = call.scratch,
              .err = &call.cause};
  const hd_topology *described = NULL;
  if (hd_rank_count(j.own) > 1 || (unsigned)messaging > HEDDLE_MESSAGING_NCCL)
    return hd_call_report(
        &call, HD_INVALID(j.err, HD_NOWHERE,
                          "a rank needs a machine of one host, and a known kind of messaging"));
  HD_TRY(hd_open_topology(&call, topology, &described));
  const hd_agreed things[] = {
      {"their version of Heddle", .hash = hash_text(HEDDLE_VERSION)},
      {"their kind of devices", .hash = hash_text(j.own->backend.name)},
      {"their messaging", .hash = messaging},
      {"their topology", .hash = described ? described->machine.device_count : 0}};
  HD_CALL_TRY(&call, hd_call_vote(&call, things, HD_COUNT(things)));
  heddle_machine *made = HD_NEW(call.arena, heddle_machine);
  HD_CALL_TRY(&call, join(&j, described, messaging, &made->machine));
  HD_CALL_TRY(&call, hd_call_vote(&call, NULL, 0));
  return HD_GIVE_HANDLE(&call, made, out);
}

size_t heddle_plan_regions(const heddle_plan *plan, uint32_t buffer, heddle_role way,
                           heddle_region *regions, size_t room) {
  if (!plan) return 0;
  const hd_executable *exe = plan->compilation.executable;
  const hd_uses *lists[] = {&exe->results, &exe->assumed};
  size_t count = 0;
  for (int i = 0; i < 1 + (way == HEDDLE_INPUT); i++)
    for (const hd_use *use = lists[i]->items; use < lists[i]->items + lists[i]->count; use++) {
      if (use->view.buffer != buffer || hd_box_is_empty(&use->view.box) || count++ >= room)
        continue;
      memcpy(regions[count - 1].first, use->view.box.lo, sizeof regions->first);
      memcpy(regions[count - 1].end, use->view.box.hi, sizeof regions->end);
    }
  return count;
}
