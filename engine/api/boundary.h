// What every public call does on its way in and out. One that computes with floats or makes text
// does so after HD_BEGIN, HD_ENTER or HD_USE_DEFAULT_MODES.
#ifndef HD_API_BOUNDARY_H
#define HD_API_BOUNDARY_H

#include "engine/api/handles.h"
#include "engine/backend/network.h"
#include "engine/base/forks.h"
#include "engine/base/modes.h"

// Turns *cause into the caller's error, clears it, and returns `status`. Its position is in
// `source`, which may be NULL.
heddle_status hd_report(hd_status status, hd_error *cause, const hd_source *source,
                        heddle_error **err);

// The memory and the error of one public call. Both arenas end with it, `scratch` last.
typedef struct {
  hd_arena *arena, *scratch;
  hd_error cause;
  hd_source source;  // What the position of `cause` is in.
  heddle_error **err;
  hd_network *ranks;  // Of a collective call, or NULL. They are told of its failure.
  bool has_entered_modes;
  jmp_buf escape;
} hd_call;

// Declares `call`, until the function returns: with HEDDLE_NO_MEMORY, if an arena runs out.
#define HD_BEGIN(call, error) HD_BEGIN_COLLECTIVE(call, error, NULL)
#define HD_BEGIN_COLLECTIVE(call, error, network)                                              \
  __attribute__((cleanup(hd_call_close))) hd_call call = {.err = (error), .ranks = (network)}; \
  if (setjmp((call).escape))                                                                   \
    return hd_call_report(                                                                     \
        &(call), HD_FAIL(&(call).cause, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory"));  \
  hd_call_open(&(call))
void hd_call_open(hd_call *call);
void hd_call_close(hd_call *call);

heddle_status hd_call_report(hd_call *call, hd_status status);
#define HD_CALL_TRY(call, work)                                           \
  do {                                                                    \
    hd_status hd_status_ = (work);                                        \
    if (hd_status_ != HEDDLE_OK) return hd_call_report(call, hd_status_); \
  } while (0)

static inline hd_network *hd_ranks_of(const hd_machine *machine) {
  return machine->cluster ? machine->cluster->network : NULL;
}

// Votes that the call has succeeded so far, and fails if it has not on every rank, or if they
// differ in `things`. Without ranks it does nothing. No failure may follow the last vote of a call.
hd_status hd_call_vote(hd_call *call, const hd_agreed *things, uint32_t count);
// As hd_network_gather, for a call that has ranks.
hd_status hd_call_gather(hd_call *call, const void *own, void *all, size_t bytes);

// Ends a call that has made a handle, which takes the arena and goes to *out.
#define HD_GIVE_HANDLE(call, handle, out) \
  ((handle)->arena = (call)->arena, (call)->arena = NULL, *(out) = (handle), HEDDLE_OK)

// Reports a misuse of the API.
heddle_status hd_misuse(heddle_error **err, const char *call, const char *fault);

#define HD_REQUIRE(condition, err, fault)                     \
  do {                                                        \
    if (!(condition)) return hd_misuse(err, __func__, fault); \
  } while (0)

#define HD_REQUIRE_POINTERS(condition, err) HD_REQUIRE(condition, err, "an argument is NULL")

// Starts a call on an exec or a stream. In the child of a fork, it would wait for ever for threads
// and locks that only the parent has.
#define HD_ENTER(object, err)                                                                \
  HD_REQUIRE_POINTERS(object, err);                                                          \
  HD_REQUIRE(                                                                                \
      (object)->fork_count == hd_fork_count(), err,                                          \
      "this process is the child of a fork, and cannot use its parent's execs and streams"); \
  HD_USE_DEFAULT_MODES()

// For structs that start with their size. Reading fails if the size was never set, or if the
// caller's struct is newer than ours and uses a field that we do not have.
bool hd_has_size(const void *given);
bool hd_sized_read(const void *given, void *ours, size_t our_size);
bool hd_sized_write(void *given, const void *ours, size_t our_size);

// The end of a call that fills in such a struct of the caller's.
heddle_status hd_give_sized(void *given, const void *ours, size_t our_size, const char *call,
                            heddle_error **err);
#define HD_GIVE_SIZED(given, ours, err) hd_give_sized(given, &(ours), sizeof(ours), __func__, err)

// Ends a call with a copy of the text, for the caller to free with heddle_text_destroy.
heddle_status hd_give_text(hd_call *call, const char *text, char **out);

hd_pos hd_error_pos(const heddle_error *error);

// For a public call that the library makes itself: moves its error from *made to *err, and returns
// `status`.
hd_status hd_adopt_error(hd_status status, heddle_error **made, hd_error *err);

// Finds which of `count` structs has the `name` that the caller gave, or else says that the graph
// has no such `what` and suggests a near one.
#define HD_FIND_NAMED(items, count, what, wanted, id, err) \
  hd_find_named((count) ? &(items)->name : NULL, sizeof *(items), count, what, wanted, id, err)
hd_status hd_find_named(const void *first_name, size_t stride, uint32_t count, const char *what,
                        const char *name, uint32_t *id, hd_error *err);

// Declares `ours`, a copy of `given`, or returns a misuse unless that is sound.
#define HD_READ_BUFFER_INFO(ours, given, err)          \
  heddle_buffer_info ours;                             \
  HD_REQUIRE(hd_read_buffer_info(given, &(ours)), err, \
             "the buffer's size, type, shape and bytes do not agree")
bool hd_read_buffer_info(const heddle_buffer_info *given, heddle_buffer_info *buffer);

#endif
