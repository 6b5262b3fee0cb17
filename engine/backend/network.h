// The caller's transport, which machines, plans and execs share; and a *channel* on it for each
// exec.
#ifndef HD_BACKEND_NETWORK_H
#define HD_BACKEND_NETWORK_H

#include <pthread.h>

#include "engine/backend/failure.h"
#include "heddle/heddle.h"

enum { HD_MOST_AGREED = 4, HD_CAUSE_BYTES = 512 };

// Other versions must be able to read it, so it never changes.
typedef struct {
  uint64_t status, hashes[HD_MOST_AGREED];
  char cause[HD_CAUSE_BYTES];
} hd_vote;

typedef struct hd_network {
  hd_arena *arena;  // That it lives in.
  heddle_transport transport;
  pthread_mutex_t mutex;  // For the transport.
  uint32_t holder_count;  // Atomic.
  uint32_t channel_count;
  hd_vote *votes;        // By rank, so that one with no memory left can still vote.
  bool has_failed_vote;  // In the current collective call. No rank then waits for another.
  void *nccl;            // The backend's, or NULL.
} hd_network;

// It then lasts at least as long as `arena`.
void hd_network_hold(hd_network *network, hd_arena *arena);

// Collective: `all` gets the `bytes` of each rank.
hd_status hd_network_gather(hd_network *network, const void *own, void *all, size_t bytes,
                            hd_error *err);

// What must be the same on all ranks, such as "graph".
typedef struct {
  const char *name;
  uint64_t hash;
  bool *differs;  // If not NULL, a difference is noted here, and is no failure.
} hd_agreed;

// Collective. Returns the rank's own `status` if that is a failure; else fails if any other rank
// has, or if they differ. It takes no memory for that.
hd_status hd_network_agree(hd_network *network, hd_status status, const hd_agreed *things,
                           uint32_t count, hd_error *err);

typedef struct {
  hd_network *network;
  uint32_t tag;  // Of data. The next is that of causes of failure.
  heddle_request *requests;
  bool has_requests;           // Atomic. The transport may still use the exec's memory.
  char cause[HD_CAUSE_BYTES];  // That has been heard or told, or "". It is under the network's
                               // mutex.
} hd_channel;

// All ranks give it the same `number`.
hd_channel *hd_channel_open(const hd_executable *exe, uint32_t number, hd_arena *arena);

// Sends and receives a command's messages, and waits for them. It gives up once `failure`, which
// may be NULL, is noted.
hd_status hd_channel_exchange(hd_channel *channel, const hd_executable *exe,
                              const hd_command *command, char *const *bases,
                              const hd_first_failure *failure, hd_error *err);

// Fails once any rank has told of a failure. Any thread may call these two.
hd_status hd_channel_listen(hd_channel *channel, hd_error *err);
// Does nothing once a cause is known.
void hd_channel_tell(hd_channel *channel, const char *cause);

#endif
