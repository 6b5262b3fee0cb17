// What a backend does for the API. It decides nothing: it instantiates an executable, and launches
// it as ir/order.h says. An *executor* is its state for one exec.
#ifndef HD_BACKEND_BACKEND_H
#define HD_BACKEND_BACKEND_H

#include "engine/backend/layout.h"
#include "engine/backend/network.h"
#include "engine/backend/progress.h"
#include "engine/backend/stamps.h"
#include "engine/ir/executable.h"
#include "engine/ir/rewrites.h"

typedef struct {
  const hd_layout *layout;
  uint64_t stress_seed;            // For cpu devices.
  bool is_checked;                 // Likewise.
  hd_stamps *stamps;               // NULL unless the exec is traced.
  const char *const *range_names;  // NULL unless a tool listens; see ranges.h.
  hd_channel *channel;             // NULL outside a cluster.
} hd_executor_options;

// How a port uses the memory that the caller has bound to it.
typedef enum {
  HD_UNBOUND,
  HD_BOUND_IN_PLACE,
  // Each replay copies to or from these.
  HD_BOUND_DEVICE,
  HD_BOUND_PINNED,
  HD_BOUND_PAGEABLE,  // Through pinned memory of the backend's.
} hd_binding_kind;

typedef struct {
  char *memory;
  hd_binding_kind kind;
} hd_binding;

static inline bool hd_binding_is_copied(const hd_binding *binding) {
  return binding->kind > HD_BOUND_IN_PLACE;
}

// Whether its copies go through pinned memory. A replica in host memory needs none.
bool hd_is_staged(const hd_port *port, hd_binding_kind kind);

// How many of the latest replays a submission can name.
enum { HD_RECENT_COUNT = 16 };

// What it points to is read before the launch returns.
typedef struct {
  uint64_t replay;   // From 1.
  uint64_t follows;  // 0, or a recent replay that must end before this one starts.
  uint32_t slot;
  const hd_value *scalars;
  const hd_binding *bindings;      // By port; NULL where none is bound.
  const hd_binding *all_bindings;  // Those of each slot in turn.
  bool has_copies;                 // Whether any binding is copied.
  void *stream;                    // The caller's, in whose order the replay runs; or NULL.
  // Set if that stream is being captured. The replay has then joined the capture, and is not
  // queued.
  bool *is_captured;
} hd_submission;

// CUDA IPC. A handle is HD_IPC_HANDLE_BYTES long.
enum { HD_IPC_HANDLE_BYTES = 64 };
typedef struct {
  hd_status (*export_memory)(const hd_device *device, void *memory, void *handle, hd_error *err);
  hd_status (*import_memory)(const hd_device *device, const void *handle, void **out,
                             hd_error *err);
  void (*close_memory)(const hd_device *device, void *memory);
  hd_status (*create_event)(const hd_device *device, void *handle, void **out, hd_error *err);
  hd_status (*import_event)(const hd_device *device, const void *handle, void **out, hd_error *err);
  hd_status (*record)(const hd_device *device, void *event, void *stream, hd_error *err);
  hd_status (*wait)(const hd_device *device, void *event, void *stream, hd_error *err);
  void (*destroy_event)(const hd_device *device, void *event);
} hd_ipc;

// What a backend needs to wait for one replay on another thread.
typedef union {
  uint64_t replay;
  void *event;
} hd_watch;

// Calls on one executor never overlap, but for `await`. Only `create` and `instantiate` may
// allocate from its arena. Any other call that fails with HEDDLE_INVALID has changed nothing.
typedef struct {
  const char *name;
  void *default_stream;  // For a submission; NULL where there are no streams.
  uint64_t spin_ns;      // How long a thread that waits for it should poll before it sleeps.

  // Describes the devices that `spec` asks for; NULL for simulated ones. HEDDLE_UNAVAILABLE where
  // there is no driver or no device, or this build lacks the backend; HEDDLE_DEVICE where one does
  // not work.
  hd_status (*probe)(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out, hd_error *err);
  // May be NULL. Times every link, and each device's link to the host. Each gets the figures of its
  // slower way. A link that fails its trial is removed, and *notice says so.
  hd_status (*measure)(hd_machine *machine, hd_text *notice, hd_error *err);
  // May be NULL. Starts a device ahead of its use, on a thread of its own.
  void (*wake)(int ordinal);

  // The executor lives until `arena` ends, and then waits for its work.
  hd_status (*create)(const hd_executable *exe, const hd_executor_options *options, hd_arena *arena,
                      void **executor, hd_error *err);
  // Builds the graphs, and runs the setup; NULL where `create` has done all. What the driver
  // refuses goes in `refusals`, by block. It is then called again, with the same commands in other
  // graphs.
  hd_status (*instantiate)(void *executor, const hd_executable *exe, hd_refusal *refusals,
                           bool *is_refused, hd_arena *arena, hd_error *err);
  // Makes one of a port's copies, to or from the whole buffer at `host`, and waits for it. No
  // replay may be running. `callers` is the memory of a port that is in place, else NULL. It comes
  // after any work of the default stream that may use either.
  hd_status (*copy)(void *executor, uint32_t slot, const hd_host_copy *copy, char *callers,
                    char *host, bool to_device, hd_error *err);
  // Checks that a port can be bound to binding->memory, sets the kind, and takes what its copies
  // need. After HEDDLE_NO_MEMORY the executor is still usable.
  hd_status (*bind)(void *executor, uint32_t slot, uint32_t port, hd_binding *binding,
                    hd_error *err);
  // Queues a replay. It waits only where the queue is full, or the host has
  // to read a condition.
  hd_status (*launch)(void *executor, const hd_submission *submission, hd_error *err);
  // May be NULL. Gives the replay as a cudaGraph_t of the caller's.
  hd_status (*make_graph)(void *executor, const hd_submission *submission, void **out,
                          hd_error *err);
  // For a replay that has been launched and not yet seen to end, or for any once one is captured.
  // HEDDLE_TIMEOUT leaves *err alone.
  hd_status (*wait)(void *executor, uint64_t replay, uint64_t timeout_ns, hd_error *err);
  // For a replay that has been launched. Each watch that is set must be awaited once, on a thread
  // of Heddle's own, whose CUDA context may change. That sleeps until the replay has ended, and
  // gives its outcome.
  hd_status (*watch)(void *executor, uint64_t replay, hd_watch *out, hd_error *err);
  hd_status (*await)(const void *executor, hd_watch watch);
  // Notes how far the earliest replay that has not been seen to end has got.
  hd_status (*inspect)(void *executor, uint64_t replay, hd_progress *progress, hd_error *err);
  // May be NULL. Makes the kernels that have been launched fail soon, if they have not finished.
  void (*cancel)(void *executor);
  // Memory for the caller: of a device, or pinned near it. Aligned to HD_ALIGNMENT.
  hd_status (*alloc)(const hd_device *device, bool is_pinned, size_t bytes, void **out,
                     hd_error *err);
  void (*free)(const hd_device *device, bool is_pinned, void *memory);
  // Before `create`; may be NULL. Opens and tests the links that it uses. For one that does
  // not work, it sets faults[from * device_count + to] to the cause.
  hd_status (*open_links)(const hd_executable *exe, const char **faults, hd_error *err);
  // May be NULL. Waits for the executor's work, unless a fault has left some that will never end.
  // Releasing that executor would never return either.
  bool (*is_stuck)(void *executor);
  // After `instantiate`; may be NULL. What the user should be told, or NULL.
  const char *(*notice)(const void *executor);
  // May be NULL. Brings the stamps up to date. No replay may be running.
  hd_status (*fetch_stamps)(void *executor, hd_error *err);
  // May be NULL. Whether NCCL can be loaded.
  bool (*has_nccl)(void);
  // Collective. Sets network->nccl, for as long as its arena lasts.
  hd_status (*open_nccl)(const hd_device *device, hd_network *network, hd_error *err);
  // May be NULL. Collective, between `create` and `instantiate`.
  hd_status (*connect)(void *executor, hd_error *err);
  const hd_ipc *ipc;  // May be NULL.
} hd_backend;

// ---- registry.c

// Whether only a probe can tell what the devices are.
bool hd_needs_probe(const hd_devices_spec *spec);
const hd_backend *hd_backend_for(const hd_machine *machine);
// HEDDLE_UNAVAILABLE where its backend has none.
hd_status hd_find_ipc(const hd_machine *machine, const hd_ipc **out, hd_error *err);
// `spec` is read from `text`. Where `count` cpu devices stand in for GPUs, *notice says so.
hd_status hd_find_devices(const char *text, const hd_devices_spec *spec, uint32_t count,
                          hd_arena *arena, hd_machine *out, const char **notice, hd_error *err);

#endif
