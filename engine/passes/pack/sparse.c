// O(pieces) for each use, which are a page or more apart; and O(pages) for each allocation.
#include "engine/passes/pack/sparse.h"

enum { FEWEST_PAGES = 8, MOST_PAGES = 1 << 23 };

bool hd_count_pages(const hd_buffer *buffer, const hd_allocation *allocation, hd_arena *arena,
                    hd_page_counter *out) {
  uint64_t count = allocation->bytes / HD_PAGE_BYTES + (allocation->bytes % HD_PAGE_BYTES != 0);
  if (allocation->place >= HD_HOST || allocation->is_callers || count < FEWEST_PAGES ||
      count > MOST_PAGES)
    return false;
  *out = (hd_page_counter){buffer, allocation, HD_NEW_ARRAY(arena, int32_t, count + 1), count};
  return true;
}

// `spans` is by axis: from the first byte of the box to past its last, for one index of the axes
// before. Those before `depth` are gone through.
static void touch(hd_page_counter *c, const hd_box *box, const uint64_t *strides,
                  const uint64_t *spans, uint32_t axis, uint32_t depth, uint64_t offset) {
  if (axis == depth) {
    c->changes[offset / HD_PAGE_BYTES]++;
    c->changes[(offset + spans[axis] - 1) / HD_PAGE_BYTES + 1]--;
    return;
  }
  for (int64_t i = box->lo[axis]; i < box->hi[axis]; i++, offset += strides[axis])
    touch(c, box, strides, spans, axis + 1, depth, offset);
}

void hd_touch_pages(hd_page_counter *counter, const hd_box *box, bool is_solid) {
  uint64_t strides[HEDDLE_MAX_RANK], spans[HEDDLE_MAX_RANK + 1],
      stride = hd_type_size(counter->buffer->type);
  spans[box->rank] = stride;
  for (uint32_t axis = box->rank; axis-- > 0; stride *= (uint64_t)counter->buffer->whole.hi[axis]) {
    strides[axis] = stride;
    spans[axis] = spans[axis + 1] + (uint64_t)(box->hi[axis] - box->lo[axis] - 1) * stride;
  }
  uint32_t depth = 0;
  for (uint32_t axis = 0; !is_solid && axis < box->rank; axis++)
    if (strides[axis] - spans[axis + 1] >= HD_PAGE_BYTES) depth = axis + 1;
  touch(counter, box, strides, spans, 0, depth,
        hd_buffer_offset_bytes(counter->buffer, box) - counter->allocation->first_byte);
}

hd_page_ranges hd_find_mappings(const hd_page_counter *counter, hd_arena *arena) {
  hd_page_ranges found = {0};
  int64_t pieces = 0;
  for (uint64_t page = 0; page < counter->page_count; page++) {
    if (!pieces && counter->changes[page])
      HD_PUSH(arena, found, (hd_page_range){.first = page * HD_PAGE_BYTES});
    if (pieces += counter->changes[page]) HD_LAST(found).end = (page + 1) * HD_PAGE_BYTES;
  }
  uint64_t bytes = counter->allocation->bytes;
  return hd_mapped_bytes(&found, bytes) <= bytes / 4 * 3 ? found : (hd_page_ranges){0};
}
