// A bump allocator over calloc'ed chunks. Large requests get a chunk of their own, and under
// AddressSanitizer every request does, so that overruns show.
#include "engine/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { LARGEST_SHARED_BYTES = 1 };
#else
enum { LARGEST_SHARED_BYTES = 8 << 10 };
#endif
// Many arenas hold little and are cleared often, so the first chunk is small.
enum { FIRST_CHUNK_BYTES = 8 << 10, CHUNK_BYTES = 64 << 10 };

typedef struct chunk {
  struct chunk *next;
  alignas(max_align_t) char bytes[];
} chunk;

typedef struct deferred {
  struct deferred *next;
  void (*release)(void *);
  void *object;
} deferred;

struct hd_arena {
  chunk *chunks;
  char *free;
  size_t free_bytes;
  deferred *deferred;
  jmp_buf *escape;
};

static char *new_chunk(hd_arena *arena, size_t bytes) {
  chunk *fresh = calloc(1, sizeof(chunk) + bytes);
  if (!fresh) return NULL;
  fresh->next = arena->chunks;
  arena->chunks = fresh;
  return fresh->bytes;
}

static void *try_alloc(hd_arena *arena, size_t bytes) {
  if (bytes >= LARGEST_SHARED_BYTES) return new_chunk(arena, bytes);
  bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  if (!arena->free || bytes > arena->free_bytes) {
    arena->free_bytes = arena->free ? CHUNK_BYTES : FIRST_CHUNK_BYTES;
    arena->free = new_chunk(arena, arena->free_bytes);
    if (!arena->free) return NULL;
  }
  char *memory = arena->free;
  arena->free += bytes;
  arena->free_bytes -= bytes;
  return memory;
}

void hd_arena_exhausted(hd_arena *arena) { longjmp(*arena->escape, 1); }

void *hd_arena_alloc(hd_arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
    hd_arena_exhausted(arena);
  void *memory = try_alloc(arena, bytes);
  if (!memory) hd_arena_exhausted(arena);
  return memory;
}

void *hd_arena_copy(hd_arena *arena, const void *items, size_t count, size_t size) {
  void *copy = hd_arena_alloc(arena, count, size);
  if (count) memcpy(copy, items, count * size);
  return copy;
}

uint32_t *hd_new_ids(hd_arena *arena, size_t count) {
  return memset(HD_NEW_ARRAY(arena, uint32_t, count), 0xff, count * sizeof(uint32_t));
}

void *hd_vec_grow(hd_arena *arena, const void *items, uint32_t *capacity, size_t size) {
  if (*capacity > UINT32_MAX / 4) hd_arena_exhausted(arena);
  uint32_t grown = *capacity ? *capacity * 2 : 2;
  void *moved = hd_arena_alloc(arena, grown, size);
  if (items) memcpy(moved, items, *capacity * size);
  *capacity = grown;
  return moved;
}

void hd_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
  if (count > 1) qsort(items, count, size, compare);
}

static int compare_ids(const void *a, const void *b) {
  return HD_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

void hd_sort_ids(hd_ids *ids) { hd_sort(ids->items, ids->count, sizeof *ids->items, compare_ids); }

void hd_sort_with(void *items, size_t count, size_t size,
                  int (*compare)(const void *, const void *, void *), const void *context) {
  if (count > 1) qsort_r(items, count, size, compare, (void *)context);
}

void hd_arena_defer(hd_arena *arena, void (*release)(void *), void *object) {
  deferred *note = try_alloc(arena, sizeof *note);
  if (!note) {
    release(object);
    hd_arena_exhausted(arena);
  }
  *note = (deferred){arena->deferred, release, object};
  arena->deferred = note;
}

void hd_arena_clear(hd_arena *arena) {
  for (deferred *note = arena->deferred; note; note = note->next) note->release(note->object);
  for (chunk *next; arena->chunks; arena->chunks = next) {
    next = arena->chunks->next;
    free(arena->chunks);
  }
  *arena = (hd_arena){.escape = arena->escape};
}

hd_arena *hd_arena_create(jmp_buf *escape) {
  hd_arena *arena = calloc(1, sizeof *arena);
  if (!arena) longjmp(*escape, 1);
  arena->escape = escape;
  return arena;
}

static void clear_child(void *child) { hd_arena_clear(child); }

hd_arena *hd_arena_child(hd_arena *parent) {
  hd_arena *child = HD_NEW(parent, hd_arena);
  child->escape = parent->escape;
  hd_arena_defer(parent, clear_child, child);
  return child;
}

void hd_arena_destroy(hd_arena *arena) {
  if (!arena) return;
  hd_arena_clear(arena);
  free(arena);
}

hd_status hd_arena_run(hd_arena_work work, void *context, hd_arena **kept, hd_error *err) {
  jmp_buf escape;
  hd_arena *volatile arena = NULL;
  if (setjmp(escape)) {
    hd_arena_destroy(arena);
    return HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
  }
  arena = hd_arena_create(&escape);
  hd_status status = work(context, arena, err);
  if (status == HEDDLE_OK && kept)
    *kept = arena;
  else
    hd_arena_destroy(arena);
  return status;
}
