// Nothing blocks inside the transport but a collective, so a rank that waits can hear of a failure.
#include "engine/backend/network.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "engine/backend/layout.h"
#include "engine/base/clock.h"

enum { LARGEST_MESSAGE_BYTES = 1 << 30, TAG_COUNT = 1 << 15 };
// For how long a waiter spins before it naps, and tries to pass on a cause.
static const uint64_t SPIN_NS = 200000, NAP_NS = 20000, TELL_NS = 1000000000;

// Makes a call of the transport, and is its result.
#define CALL(network, function, ...)                                                     \
  __extension__({                                                                        \
    pthread_mutex_lock(&(network)->mutex);                                               \
    int result_ = (network)->transport.function((network)->transport.user, __VA_ARGS__); \
    pthread_mutex_unlock(&(network)->mutex);                                             \
    result_;                                                                             \
  })

static hd_status fail_in_transport(int result, hd_error *err) {
  return HD_FAIL(err, HEDDLE_DEVICE, HD_NOWHERE, "the transport failed with code %d", result);
}

static void let_go(void *object) {
  hd_network *network = object;
  if (!__atomic_sub_fetch(&network->holder_count, 1, __ATOMIC_ACQ_REL))
    hd_arena_destroy(network->arena);
}

void hd_network_hold(hd_network *network, hd_arena *arena) {
  __atomic_add_fetch(&network->holder_count, 1, __ATOMIC_RELAXED);
  hd_arena_defer(arena, let_go, network);
}

// ---- Collectives

hd_status hd_network_gather(hd_network *network, const void *own, void *all, size_t bytes,
                            hd_error *err) {
  int result = CALL(network, gather_all, own, all, bytes);
  return result ? fail_in_transport(result, err) : HEDDLE_OK;
}

static hd_status count_votes(hd_vote *votes, uint32_t rank_count, const hd_agreed *things,
                             uint32_t count, hd_error *err) {
  for (uint32_t rank = 0; rank < rank_count; rank++) {
    votes[rank].cause[HD_CAUSE_BYTES - 1] = 0;
    if (votes[rank].status)
      return HD_FAIL(err, (hd_status)votes[rank].status, HD_NOWHERE, "rank %u: %s", rank,
                     votes[rank].cause);
  }
  for (uint32_t i = 0; i < count; i++)
    for (uint32_t rank = 1; rank < rank_count; rank++) {
      if (votes[rank].hashes[i] == votes->hashes[i]) continue;
      if (!things[i].differs)
        return HD_INVALID(err, HD_NOWHERE, "ranks 0 and %u differ in %s", rank, things[i].name);
      *things[i].differs = true;
    }
  return HEDDLE_OK;
}

hd_status hd_network_agree(hd_network *network, hd_status status, const hd_agreed *things,
                           uint32_t count, hd_error *err) {
  uint32_t rank_count = network->transport.rank_count;
  hd_vote own = {.status = status}, *votes = network->votes;
  for (uint32_t i = 0; i < count; i++) own.hashes[i] = things[i].hash;
  if (status != HEDDLE_OK) snprintf(own.cause, sizeof own.cause, "%s", hd_error_message(err));
  hd_status gathered =
      hd_network_gather(network, &own, votes, sizeof own, status == HEDDLE_OK ? err : NULL);
  if (status == HEDDLE_OK)
    status = gathered == HEDDLE_OK ? count_votes(votes, rank_count, things, count, err) : gathered;
  network->has_failed_vote = status != HEDDLE_OK;
  return status;
}

// ---- Channels

static uint64_t bytes_of(const hd_executable *exe, const hd_use *use) {
  return exe->program->buffers.items[use->view.buffer].bytes;
}

hd_channel *hd_channel_open(const hd_executable *exe, uint32_t number, hd_arena *arena) {
  hd_network *network = exe->machine.cluster->network;
  uint32_t tag = 2 * number % TAG_COUNT;
  size_t most = 0;
  for (const hd_command *c = exe->steps.items; c < exe->steps.items + exe->steps.count; c++) {
    size_t count = 0;
    for (uint32_t u = 0; c->kind == HD_COMMAND_MESSAGES && u < c->use_count; u++)
      count += bytes_of(exe, &c->uses[u]) / LARGEST_MESSAGE_BYTES + 1;
    most = HD_MAX(most, count);
  }
  hd_network_hold(network, arena);
  hd_channel made = {network, tag, .requests = HD_NEW_ARRAY(arena, heddle_request, most)};
  return HD_COPY_ARRAY(arena, hd_channel, &made, 1);
}

// The network's mutex is held. A message that has been probed is there, so this ends.
static void hear_cause(hd_channel *channel, uint32_t peer) {
  const heddle_transport *t = &channel->network->transport;
  heddle_request request;
  int is_done = 0, result = t->receive(t->user, peer, channel->tag + 1, channel->cause,
                                       sizeof channel->cause, &request);
  while (!result && !is_done) result = t->test(t->user, &request, &is_done);
  channel->cause[sizeof channel->cause - 1] = 0;
  if (result) snprintf(channel->cause, sizeof channel->cause, "rank %u has failed", peer);
}

hd_status hd_channel_listen(hd_channel *channel, hd_error *err) {
  const heddle_transport *t = &channel->network->transport;
  int is_waiting = 0;
  uint32_t peer;
  pthread_mutex_lock(&channel->network->mutex);
  int result = *channel->cause ? 0 : t->probe(t->user, channel->tag + 1, &is_waiting, &peer);
  if (!result && is_waiting) hear_cause(channel, peer);
  hd_status status = result ? fail_in_transport(result, err)
                     : *channel->cause
                         ? HD_FAIL(err, HEDDLE_FAULT, HD_NOWHERE, "%s", channel->cause)
                         : HEDDLE_OK;
  pthread_mutex_unlock(&channel->network->mutex);
  return status;
}

void hd_channel_tell(hd_channel *channel, const char *cause) {
  const heddle_transport *t = &channel->network->transport;
  uint64_t deadline_ns = hd_now_ns() + TELL_NS;
  pthread_mutex_lock(&channel->network->mutex);
  bool is_first = !*channel->cause;
  if (is_first) snprintf(channel->cause, sizeof channel->cause, "rank %u: %s", t->rank, cause);
  for (uint32_t peer = 0; is_first && peer < t->rank_count; peer++) {
    heddle_request request;
    int is_done = peer == t->rank;
    int result = is_done ? 0
                         : t->send(t->user, peer, channel->tag + 1, channel->cause,
                                   sizeof channel->cause, &request);
    while (!result && !is_done && hd_now_ns() < deadline_ns)
      result = t->test(t->user, &request, &is_done);
    if (!is_done) __atomic_store_n(&channel->has_requests, true, __ATOMIC_RELAXED);
  }
  pthread_mutex_unlock(&channel->network->mutex);
}

// Receives go first, so that no message comes unexpected.
static int start_messages(hd_channel *channel, const hd_executable *exe, const hd_command *command,
                          char *const *bases, size_t *count) {
  int result = 0;
  for (int sends = 0; sends < 2; sends++)
    for (uint32_t i = 0; i < command->group->messages.count; i++) {
      const hd_message *message = &command->group->messages.items[i];
      char *data = hd_use_pointer(&command->uses[i], bases);
      for (uint64_t left = bytes_of(exe, &command->uses[i]);
           !result && message->is_sent == sends && left;) {
        size_t bytes = HD_MIN(left, LARGEST_MESSAGE_BYTES);
        heddle_request *request = &channel->requests[(*count)++];
        result =
            sends ? CALL(channel->network, send, message->peer, channel->tag, data, bytes, request)
                  : CALL(channel->network, receive, message->peer, channel->tag, data, bytes,
                         request);
        data += bytes;
        left -= bytes;
      }
    }
  return result;
}

static hd_status finish_messages(hd_channel *channel, size_t count, const hd_first_failure *failure,
                                 hd_error *err) {
  uint64_t nap_from_ns = hd_now_ns() + SPIN_NS;
  for (size_t done = 0; done < count;) {
    int is_done = 0, result = CALL(channel->network, test, &channel->requests[done], &is_done);
    if (result) return fail_in_transport(result, err);
    done += is_done != 0;
    if (is_done) continue;
    if (failure && hd_has_failed(failure)) return HEDDLE_FAULT;
    bool naps = hd_now_ns() > nap_from_ns;
    if (naps) HD_TRY(hd_channel_listen(channel, err));
    if (naps)
      nanosleep(&(struct timespec){0, (long)NAP_NS}, NULL);
    else
      sched_yield();
  }
  return HEDDLE_OK;
}

hd_status hd_channel_exchange(hd_channel *channel, const hd_executable *exe,
                              const hd_command *command, char *const *bases,
                              const hd_first_failure *failure, hd_error *err) {
  size_t count = 0;
  int result = start_messages(channel, exe, command, bases, &count);
  hd_status status =
      result ? fail_in_transport(result, err) : finish_messages(channel, count, failure, err);
  if (status != HEDDLE_OK) __atomic_store_n(&channel->has_requests, true, __ATOMIC_RELAXED);
  return status;
}
