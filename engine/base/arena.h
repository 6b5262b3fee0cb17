// Host memory with one lifetime, and arrays that grow inside it.
//
// Allocation never returns NULL. When memory runs out, control leaves by longjmp for the function
// that made the arena, which releases everything and reports HEDDLE_NO_MEMORY. So code that holds
// anything else while it allocates, such as a file or a parser, hands it to hd_arena_defer.
#ifndef HD_BASE_ARENA_H
#define HD_BASE_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/error.h"

// The id of nothing.
#define HD_NONE UINT32_MAX

#define HD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HD_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t hd_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline uint64_t hd_round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

typedef struct hd_arena hd_arena;

// Jumps to `escape` when there is no memory for the arena, or later in it.
hd_arena *hd_arena_create(jmp_buf *escape);

typedef hd_status (*hd_arena_work)(void *context, hd_arena *arena, hd_error *err);

// Calls `work` with a new arena. If it succeeds and `kept` is not NULL, the arena passes to *kept,
// and may no longer be allocated from. Otherwise it is released.
hd_status hd_arena_run(hd_arena_work work, void *context, hd_arena **kept, hd_error *err);

// Runs the deferred calls, latest first, and frees the memory. Accepts NULL.
void hd_arena_destroy(hd_arena *arena);

// An arena for scratch work. It ends with `parent`, or gives its memory back earlier through
// hd_arena_clear, after which it can be used again.
hd_arena *hd_arena_child(hd_arena *parent);
void hd_arena_clear(hd_arena *arena);

// Calls release(object) when the arena ends; at once if there is no memory to note that.
void hd_arena_defer(hd_arena *arena, void (*release)(void *), void *object);

// Gives up as an allocation does, for memory that another library could not get.
void hd_arena_exhausted(hd_arena *arena) __attribute__((noreturn));

// Zeroed memory for `count` items, aligned for any type.
void *hd_arena_alloc(hd_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *hd_arena_copy(hd_arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

#define HD_NEW(arena, type) ((type *)hd_arena_alloc((arena), 1, sizeof(type)))
#define HD_NEW_ARRAY(arena, type, count) ((type *)hd_arena_alloc((arena), (count), sizeof(type)))
#define HD_COPY_ARRAY(arena, type, items, count) \
  ((type *)hd_arena_copy((arena), (items), (count), sizeof(type)))

// An array of ids, each HD_NONE.
uint32_t *hd_new_ids(hd_arena *arena, size_t count);

// An array that grows. All zeros is an empty one. Growing moves the items.
#define HD_VEC(type)          \
  struct {                    \
    type *items;              \
    uint32_t count, capacity; \
  }

typedef HD_VEC(uint32_t) hd_ids;

// For HD_PUSH: a copy of the items with twice the room.
void *hd_vec_grow(hd_arena *arena, const void *items, uint32_t *capacity, size_t size)
    __attribute__((returns_nonnull));

// Appends an item, which is evaluated before the array moves.
#define HD_PUSH(arena, vec, ...)                                                                \
  do {                                                                                          \
    __typeof__(*(vec).items) hd_item_ = (__VA_ARGS__);                                          \
    if (!(vec).items || (vec).count == (vec).capacity)                                          \
      (vec).items = (__typeof__((vec).items))hd_vec_grow((arena), (vec).items, &(vec).capacity, \
                                                         sizeof(__typeof__(hd_item_)));         \
    (vec).items[(vec).count++] = hd_item_;                                                      \
  } while (0)

#define HD_LAST(vec) ((vec).items[(vec).count - 1])

// qsort, for arrays that may be empty and NULL.
void hd_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

// The same, where `compare` takes `context` last.
void hd_sort_with(void *items, size_t count, size_t size,
                  int (*compare)(const void *, const void *, void *), const void *context);

// Lowest first.
void hd_sort_ids(hd_ids *ids);

// -1, 0 or 1, for comparison functions.
#define HD_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
