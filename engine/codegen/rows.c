// In the table, the rows that start lanes come first, then the later links of each chain, and then
// the directory. O(members + their arguments).
#include "engine/codegen/rows.h"

#include <string.h>

enum { MOST_BLOCKS_ALONG_Y = 65535, MOST_DIRECTORY_ENTRIES = 512, TABLE_ALIGNMENT = 128 };

static const hd_launch *launch_of(const hd_executable *exe, const hd_command *batch,
                                  uint32_t member) {
  return exe->steps.items[batch->members.items[member].step].launch;
}

hd_wrapper_form hd_batch_form(const hd_executable *exe, const hd_command *batch) {
  const hd_launch *first = launch_of(exe, batch, 0);
  hd_wrapper_form form = {.layout = HD_GRID_OWN};
  bool may_weave = first->grid[0] <= MOST_BLOCKS_ALONG_Y && first->grid[2] == 1;
  for (uint32_t i = 0; i < batch->members.count; i++) {
    const hd_launch *launch = launch_of(exe, batch, i);
    may_weave &= memcmp(launch->grid, first->grid, sizeof first->grid) == 0;
    if (i && !batch->members.items[i].continues_lane) form.layout = HD_GRID_JOINED;
    form.threads = HD_MAX(form.threads, hd_launch_thread_count(launch));
    form.has_deep_grids |= hd_launch_block_count(launch) != launch->grid[0];
    form.has_mixed_blocks |= launch->block[0] != first->block[0];
    form.has_chains |= batch->members.items[i].continues_lane;
  }
  if (form.layout == HD_GRID_JOINED && may_weave) form.layout = HD_GRID_WOVEN;
  form.has_deep_grids &= form.layout == HD_GRID_JOINED;
  return form;
}

// Adds at least `bytes` zeros, and returns their offset, a multiple of TABLE_ALIGNMENT.
static uint64_t reserve(hd_text *table, uint64_t bytes) {
  static const char ZEROS[TABLE_ALIGNMENT];
  uint64_t start = table->length;
  while (table->length < start + bytes) hd_text_append(table, ZEROS, sizeof ZEROS);
  return start;
}

static void put_row(hd_executable *exe, const hd_command *member, const hd_wrapper_info *wrapper,
                    hd_row_header header, uint64_t row, hd_text *table) {
  const hd_launch *launch = member->launch;
  hd_argument_block *block = &exe->tables[member->device];
  block->bytes = table->chars;
  while (wrapper->functions.items[header.body] != launch->kernel) header.body++;
  memcpy(header.grid, launch->grid, sizeof header.grid);
  header.threads = hd_launch_thread_count(launch);
  memcpy(block->bytes + row, &header, sizeof header);
  const uint32_t *offsets = wrapper->offsets[header.body].items;
  for (uint32_t i = 0; i < launch->arg_count; i++)
    hd_put_argument(exe, member->uses, &launch->args[i], row + offsets[i],
                    offsets[i + 1] - offsets[i], table->arena, block);
}

static uint64_t put_directory(hd_text *table, uint64_t rows, uint32_t row_bytes,
                              uint32_t block_count, uint32_t shift) {
  uint32_t count = ((block_count - 1) >> shift) + 1;
  uint64_t directory = reserve(table, count * sizeof(uint32_t));
  for (uint32_t i = 0, lane = 0; i < count;) {
    hd_row_header header;
    memcpy(&header, table->chars + rows + (uint64_t)lane * row_bytes, sizeof header);
    if (i << shift < header.end_block)
      memcpy(table->chars + directory + i++ * sizeof lane, &lane, sizeof lane);
    else
      lane++;
  }
  return directory;
}

static hd_launch shape_launch(const hd_launch *first, const hd_wrapper_info *wrapper,
                              uint32_t lane_count, uint32_t block_count) {
  hd_launch launch = {.kernel = wrapper->function, .grid = {block_count, 1, 1}};
  const uint32_t woven[] = {lane_count, first->grid[0], first->grid[1]};
  hd_grid_layout layout = wrapper->form.layout;
  if (layout != HD_GRID_JOINED)
    memcpy(launch.grid, layout == HD_GRID_WOVEN ? woven : first->grid, sizeof launch.grid);
  memcpy(launch.block, first->block, sizeof launch.block);
  if (wrapper->form.has_mixed_blocks) launch.block[0] = wrapper->form.threads;
  return launch;
}

hd_launch hd_add_rows(hd_executable *exe, const hd_command *batch, const hd_wrapper_info *wrapper,
                      hd_text *table) {
  const hd_member *members = batch->members.items;
  uint32_t count = batch->members.count, lane_count = 0, shared_bytes = 0;
  for (uint32_t i = 0; i < count; i++) lane_count += !members[i].continues_lane;
  uint64_t rows = reserve(table, (uint64_t)count * wrapper->row_bytes);
  hd_row_header header = {0};
  for (uint32_t i = 0, next_head = 0, next_link = lane_count; i < count; i++) {
    const hd_launch *launch = launch_of(exe, batch, i);
    uint32_t row = members[i].continues_lane ? next_link++ : next_head++;
    if (!members[i].continues_lane) {
      header.first_block = header.end_block;
      header.end_block += (uint32_t)hd_launch_block_count(launch);
    }
    bool goes_on = i + 1 < count && members[i + 1].continues_lane;
    header.next_bytes = goes_on ? (next_link - row) * wrapper->row_bytes : 0;
    put_row(exe, &exe->steps.items[members[i].step], wrapper, header,
            rows + (uint64_t)row * wrapper->row_bytes, table);
    shared_bytes = HD_MAX(shared_bytes, launch->shared_bytes);
  }
  hd_arg args[] = {{.kind = HD_ARG_VALUE, .value.u64 = rows},
                   {.kind = HD_ARG_VALUE, .value.u64 = rows},
                   {.kind = HD_ARG_VALUE}};
  if (wrapper->form.layout == HD_GRID_JOINED) {
    uint32_t *shift = &args[2].value.u32;
    while (header.end_block >> *shift > MOST_DIRECTORY_ENTRIES) ++*shift;
    args[1].value.u64 = put_directory(table, rows, wrapper->row_bytes, header.end_block, *shift);
  }
  hd_launch made = shape_launch(launch_of(exe, batch, 0), wrapper, lane_count, header.end_block);
  made.shared_bytes = shared_bytes;
  made.args = HD_COPY_ARRAY(table->arena, hd_arg, args, HD_COUNT(args));
  made.arg_count = HD_COUNT(args);
  return made;
}
