// Runs one graph over a long run of items, with the result of one replay an item, in order.
//
// The stream owns the pinned memory that items pass through, and the caller fills and reads it:
//
//   heddle_stream_limit(stream, count, &err);
//   while (heddle_stream_poll(stream, HEDDLE_STREAM_ANY, HEDDLE_FOREVER, &ready, &err) == 0 &&
//          !(ready & HEDDLE_STREAM_ENDED)) {
//     if (ready & HEDDLE_STREAM_ROOM) { acquire; fill item.data[x]; submit; }
//     if (ready & HEDDLE_STREAM_RESULT) { collect; use item.data[y]; }
//   }
//
// Its memory is all taken when it is made. Where results are not collected, room runs out.
//
// Any thread may make any call, but only one at a time may acquire and submit, and only one
// collect. The devices are polled during these calls: the stream has no thread of its own.
//
// When a device fails, no more items are taken. The results before the first that was lost can
// still be collected, and then every call for an item, a buffer or a scalar gives the failure.
#ifndef HEDDLE_STREAM_H
#define HEDDLE_STREAM_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct heddle_stream heddle_stream;

typedef enum heddle_stream_mode {
  HEDDLE_STREAM_AUTO = 0,
  // Each device runs the whole graph, with `devices` as 1, and an item goes to one of them. Only
  // for a graph with no state.
  HEDDLE_STREAM_REPLICATE = 1,
  // The graph is placed over all devices, as by heddle_compile, and items follow each other.
  HEDDLE_STREAM_SPREAD = 2
} heddle_stream_mode;

typedef struct heddle_stream_options {
  size_t size;
  // How many items each copy of the graph has in flight, up to HEDDLE_MAX_SLOTS. 0 stands for 4, or
  // for as many as fit in the devices' memory.
  uint32_t depth;
  heddle_stream_mode mode;
  // The inputs and outputs that each item carries. Other inputs are the same for all items, and
  // other outputs are not downloaded. NULL stands for every output, and every input that has no
  // `init`, `file` or HEDDLE_BUFFER_SHARED.
  const char *const *carried;
  size_t carried_count;
  // How many more results than `depth` each copy can keep until they are collected, so that it need
  // not wait for a slower one. 0 leaves it to their speeds and sizes.
  uint32_t backlog;
} heddle_stream_options;

// Compiles the graph and makes its execs. Either kind of options may be NULL. `slot_count` is not
// used, and no buffer may be HEDDLE_BUFFER_IN_PLACE. The stream needs neither the graph nor the
// machine afterwards.
HEDDLE_CALL heddle_stream_create(const heddle_graph *graph, const heddle_machine *machine,
                                 const heddle_options *options,
                                 const heddle_stream_options *stream_options, heddle_stream **out,
                                 heddle_error **err);

// The plan, or that of the first copy, for the ids of buffers and scalars. The stream owns it.
HEDDLE_API const heddle_plan *heddle_stream_plan(const heddle_stream *stream);

// Waits for the items submitted so far, and releases everything. No other thread may be using it.
HEDDLE_API void heddle_stream_destroy(heddle_stream *stream);

// ---- What all items have in common

// Gives state, or an input that is not carried, a value for the items that follow. Waits for those
// submitted so far to finish.
HEDDLE_CALL heddle_stream_write(heddle_stream *stream, uint32_t buffer, const void *data,
                                size_t bytes, heddle_error **err);

// Copies state as it is after the items submitted so far, which it waits for.
HEDDLE_CALL heddle_stream_read(heddle_stream *stream, uint32_t buffer, void *data, size_t bytes,
                               heddle_error **err);

// Sets a scalar for the items submitted from now on.
HEDDLE_CALL heddle_stream_set(heddle_stream *stream, uint32_t scalar, const void *value,
                              size_t bytes, heddle_error **err);

// ---- Items

#define HEDDLE_ALL_DEVICES UINT32_MAX

typedef struct heddle_stream_item {
  size_t size;
  uint64_t index;   // From 0, in the order of submission.
  uint32_t device;  // That runs it; HEDDLE_ALL_DEVICES where the graph is spread.
  // By buffer id: the carried inputs, from acquire, or the carried outputs, from collect. The rest
  // are NULL. Each is aligned to HEDDLE_ALIGNMENT.
  void *const *data;
  uint64_t latency_ns;  // From collect: from its submission until a call found it finished.
} heddle_stream_item;

// Says how many items there are in all, so that the last few do not go to a device that would hold
// up the end. It may be called at any time, and again, but not with fewer than were submitted. An
// item that is acquired and beyond the limit is dropped.
HEDDLE_CALL heddle_stream_limit(heddle_stream *stream, uint64_t count, heddle_error **err);

typedef enum heddle_stream_event {
  HEDDLE_STREAM_ROOM = 1,    // An item can be acquired.
  HEDDLE_STREAM_RESULT = 2,  // The next result can be collected.
  HEDDLE_STREAM_ANY = 3,
  // There is a limit, and nothing that was asked for can happen within it.
  HEDDLE_STREAM_ENDED = 4
} heddle_stream_event;

// Waits for HEDDLE_STREAM_ROOM or HEDDLE_STREAM_RESULT, as far as they are in `wanted`, and sets
// *ready to those that hold. The acquire or collect that follows then does not wait. Here and
// below, a `timeout_ns` of 0 polls, and HEDDLE_TIMEOUT makes no error object.
HEDDLE_CALL heddle_stream_poll(heddle_stream *stream, uint32_t wanted, uint64_t timeout_ns,
                               uint32_t *ready, heddle_error **err);

// Waits for room, and gives the memory for the next item's inputs, which must all be filled. Until
// that is submitted, it gives the same item again. Room may need a result to be collected first, so
// a thread that does both should poll.
HEDDLE_CALL heddle_stream_acquire(heddle_stream *stream, uint64_t timeout_ns,
                                  heddle_stream_item *item, heddle_error **err);

// Launches the acquired item, with no regard to any CUDA stream: copies into its memory must have
// finished. That memory is no longer the caller's.
HEDDLE_CALL heddle_stream_submit(heddle_stream *stream, heddle_error **err);

// Waits for the next result in order. Its memory is the caller's until another has been collected.
HEDDLE_CALL heddle_stream_collect(heddle_stream *stream, uint64_t timeout_ns,
                                  heddle_stream_item *item, heddle_error **err);

// ---- Questions, also for a stream that has failed

typedef struct heddle_stream_info {
  size_t size;
  heddle_stream_mode mode;  // Never HEDDLE_STREAM_AUTO.
  const char *reason;       // For that mode, such as "'sum' is state". Lives as long as the stream.
  uint32_t depth, device_count;
  // NULL, or the name of a kernel's variable that items may pass values through, and that
  // heddle_stream_read cannot reach. Lives as long as the stream.
  const char *hidden_state;
  // A hash of the graph's text, of the kernel and array files that it names, and of the kernels'
  // own headers.
  uint64_t fingerprint;
  uint64_t submitted, collected;
  uint64_t pinned_bytes;  // For the items.
} heddle_stream_info;

HEDDLE_CALL heddle_stream_describe(heddle_stream *stream, heddle_stream_info *info,
                                   heddle_error **err);

typedef struct heddle_stream_share {
  size_t size;
  uint64_t items;  // The collected items that the device worked on.
  // Its part of them, from 0 to 1. Where the graph is spread, its part of the planned work.
  double share;
} heddle_stream_share;

HEDDLE_CALL heddle_stream_device(heddle_stream *stream, uint32_t device, heddle_stream_share *share,
                                 heddle_error **err);

#ifdef __cplusplus
}
#endif

#endif  // HEDDLE_STREAM_H
