#include "engine/ir/slices.h"

#include "engine/base/table.h"

uint64_t hd_slices_left_out(const hd_slices *slices) {
  uint64_t count = 0;
  for (uint32_t i = 0; i < slices->count; i++) count += slices->items[i].left_out;
  return count;
}

static int compare_lengths(const void *left, const void *right) {
  const hd_replay_extent *a = left, *b = right;
  uint64_t a_ns = a->end_ns - a->start_ns, b_ns = b->end_ns - b->start_ns;
  return a_ns != b_ns ? HD_ORDER(a_ns, b_ns) : HD_ORDER(a->replay, b->replay);
}

hd_replay_extent hd_median_replay(const hd_slices *slices, hd_arena *arena) {
  hd_replay_extent *replays = HD_NEW_ARRAY(arena, hd_replay_extent, slices->count);
  hd_table ids = {0};
  uint32_t count = 0;
  for (const hd_slice *slice = slices->items; slice < slices->items + slices->count; slice++) {
    uint32_t *id = hd_table_slot(&ids, &slice->replay, sizeof slice->replay, arena);
    if (*id == HD_NONE) {
      *id = count++;
      replays[*id] = (hd_replay_extent){.replay = slice->replay, .start_ns = UINT64_MAX};
    }
    replays[*id].start_ns = HD_MIN(replays[*id].start_ns, slice->start_ns);
    replays[*id].end_ns = HD_MAX(replays[*id].end_ns, slice->end_ns);
  }
  hd_sort(replays, count, sizeof *replays, compare_lengths);
  hd_replay_extent median = replays[(count - 1) / 2];
  median.replay_count = count;
  return median;
}

const char *hd_buffer_signature(const hd_buffer *buffer, hd_arena *arena) {
  return hd_format(arena, "%s%s", hd_type_name(buffer->type),
                   buffer->shape.rank ? hd_shape_format(&buffer->shape, arena) : "");
}
