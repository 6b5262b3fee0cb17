// A paste keeps its words but not its columns, so cells are counted rather than lined up. The table
// is symmetric with X on its diagonal, which shows up a cell that was lost or changed.
#include "engine/load/smi.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"

typedef struct {
  const char *at;
  hd_pos pos;
} cursor;

// Empty at the end of a line. No word of the table is longer, but for a list of CPUs.
typedef struct {
  char text[128];
  hd_pos pos;
} word;

typedef struct {
  cursor cursor;
  uint32_t gpu_count, nic_count;
  bool has_cpus, has_numa;
  const char *cpus[HD_MAX_DEVICES];  // NULL where the row does not say.
  hd_machine machine;
  hd_arena *arena;
  hd_error *err;
} reader;

// ---- Words

// The length of a terminal style such as ESC[4m, whose ESC a copy may have lost or spelled out;
// else 0.
static size_t style_length(const char *at) {
  static const char *const STARTS[] = {"\x1b[", "^[[", "\xef\xbf\xbd[", "\xe2\x90\x9b[", "["};
  for (size_t i = 0; i < HD_COUNT(STARTS); i++) {
    if (!hd_starts_with(at, STARTS[i])) continue;
    size_t length = strlen(STARTS[i]);
    length += strspn(at + length, "0123456789;");
    return at[length] == 'm' || at[length] == 'K' ? length + 1 : 0;
  }
  return 0;
}

// Web pages add no-break spaces, and Markdown its marks for quotes and code.
static size_t gap_length(const char *at) {
  if (*at && strchr(" \t\r>`", *at)) return 1;
  return hd_starts_with(at, "\xc2\xa0") ? 2 : style_length(at);
}

static void advance(cursor *c, size_t bytes) {
  for (; bytes; bytes--) c->pos.column += hd_is_char_start(*c->at++);
}

static word next_word(cursor *c) {
  while (gap_length(c->at)) advance(c, gap_length(c->at));
  word w = {.pos = c->pos};
  for (size_t length = 0; *c->at && *c->at != '\n' && !gap_length(c->at); advance(c, 1))
    if (length + 1 < sizeof w.text)
      w.text[length++] = (char)((unsigned char)*c->at < ' ' ? '?' : *c->at);
  return w;
}

// The first word of the next line that has one; empty, and where the cursor was, if none has.
static word next_line(cursor *c) {
  word none = {.pos = c->pos};
  for (const char *end; (end = strchr(c->at, '\n'));) {
    *c = (cursor){end + 1, {c->pos.line + 1, 1}};
    word first = next_word(c);
    if (*first.text) return first;
  }
  return none;
}

static bool is_number(const char *text) {
  size_t digits = strspn(text, "0123456789");
  return digits && digits < 6 && !text[digits];
}

// The n of "GPUn", or HD_NONE.
static uint32_t gpu_number(const word *w) {
  if (!hd_starts_with(w->text, "GPU") || !is_number(w->text + 3)) return HD_NONE;
  return (uint32_t)strtoul(w->text + 3, NULL, 10);
}

// The first word of the first line that starts with a GPU. Prompts and other output come before.
static word find_table(const char *text, cursor *c) {
  *c = (cursor){text, {1, 1}};
  word first = next_word(c);
  if (!*first.text) first = next_line(c);
  while (*first.text && gpu_number(&first) == HD_NONE) first = next_line(c);
  return first;
}

bool hd_smi_is_present(const char *text) {
  cursor c;
  word first = find_table(text, &c);
  return *first.text;
}

// ---- The table

static bool is_cell(const word *w) {
  hd_link link;
  return hd_equal(w->text, "X") || hd_link_of_kind(w->text, &link);
}

static hd_status read_heading(reader *r, word w) {
  for (; gpu_number(&w) != HD_NONE; w = next_word(&r->cursor)) {
    if (gpu_number(&w) != r->gpu_count)
      return HD_INVALID(r->err, w.pos, "expected GPU%u in the heading, not '%s'", r->gpu_count,
                        w.text);
    if (++r->gpu_count > HD_MAX_DEVICES)
      return HD_INVALID(r->err, w.pos, "a machine has at most %d devices", HD_MAX_DEVICES);
  }
  if (is_cell(&w))
    return HD_INVALID(r->err, w.pos, "the table lacks its heading, the line 'GPU0 GPU1 ...'");
  for (bool is_past_nics = false; *w.text; w = next_word(&r->cursor)) {
    r->has_cpus |= hd_equal(w.text, "CPU");
    if (hd_equal(w.text, "GPU")) break;  // "GPU NUMA ID" is the node of the GPU's own memory.
    r->has_numa |= hd_equal(w.text, "NUMA");
    is_past_nics |= r->has_cpus || r->has_numa;
    r->nic_count += !is_past_nics;
  }
  return HEDDLE_OK;
}

static hd_status read_cell(reader *r, uint32_t row, uint32_t column) {
  word w = next_word(&r->cursor);
  hd_link link;
  if (!*w.text)
    return HD_INVALID(r->err, w.pos, "the row of GPU%u ends after %u of its %u GPUs", row, column,
                      r->gpu_count);
  if (row == column)
    return hd_equal(w.text, "X")
               ? HEDDLE_OK
               : HD_INVALID(r->err, w.pos, "expected X where GPU%u meets itself, not '%s'", row,
                            w.text);
  if (!hd_link_of_kind(w.text, &link))
    return HD_INVALID(
        r->err, w.pos,
        "expected the link from GPU%u to GPU%u (NV#, PIX, PXB, PHB, NODE or SYS), not '%s'", row,
        column, w.text);
  const char *back = hd_machine_link(&r->machine, column, row)->kind;
  if (column < row && !hd_equal(back, link.kind))
    return HD_INVALID(r->err, w.pos, "GPU%u to GPU%u is %s here, but %s in the row of GPU%u", row,
                      column, link.kind, back, column);
  hd_machine_join(&r->machine, row, column, link);
  return HEDDLE_OK;
}

// People cut these columns off, so any may be missing.
static hd_status read_rest_of_row(reader *r, uint32_t row) {
  word w = next_word(&r->cursor);
  for (uint32_t nics = 0; is_cell(&w); w = next_word(&r->cursor))
    if (++nics > r->nic_count)
      return HD_INVALID(r->err, w.pos,
                        "the row of GPU%u has more links than the heading has columns", row);
  if (r->has_cpus) {
    if (hd_is_digit(*w.text)) r->cpus[row] = hd_strdup(r->arena, w.text);
    w = next_word(&r->cursor);
  }
  if (r->has_numa && is_number(w.text))
    r->machine.devices[row].numa = (int)strtol(w.text, NULL, 10);
  return HEDDLE_OK;
}

static hd_status read_row(reader *r, uint32_t row) {
  word label = next_line(&r->cursor);
  if (!*label.text)
    return HD_INVALID(r->err, label.pos, "the table ends after %u of its %u GPUs", row,
                      r->gpu_count);
  if (gpu_number(&label) != row)
    return HD_INVALID(r->err, label.pos, "expected the row of GPU%u, not '%s'", row, label.text);
  for (uint32_t column = 0; column < r->gpu_count; column++) HD_TRY(read_cell(r, row, column));
  return read_rest_of_row(r, row);
}

// ---- What the table implies

// In a mesh a GPU's links are divided among its peers. Behind a switch, each peer shows them all.
static void find_switch(const hd_machine *machine) {
  enum { MOST_NVLINKS = 18 };
  for (uint32_t d = 0; d < machine->device_count; d++) {
    uint32_t total = 0, most = 0;
    for (uint32_t to = 0; to < machine->device_count; to++) {
      uint32_t count = to == d ? 0 : hd_link_nvlink_count(hd_machine_link(machine, d, to));
      total += count;
      most = HD_MAX(most, count);
    }
    for (uint32_t to = 0; total > HD_MAX(most, MOST_NVLINKS) && to < machine->device_count; to++) {
      hd_link link = *hd_machine_link(machine, d, to);
      link.medium = HD_LINK_SWITCH;
      if (hd_link_nvlink_count(&link)) hd_machine_join(machine, d, to, link);
    }
  }
}

typedef enum { NEAR, FAR, UNTOLD } distance;

static distance distance_of(const reader *r, uint32_t a, uint32_t b) {
  if (r->cpus[a] && r->cpus[b]) return hd_equal(r->cpus[a], r->cpus[b]) ? NEAR : FAR;
  const hd_link *link = hd_machine_link(&r->machine, a, b);
  if (link->medium != HD_LINK_PCIE) return UNTOLD;
  return hd_equal(link->kind, "SYS") || hd_equal(link->kind, "SOC") ? FAR : NEAR;
}

// Old drivers print no NUMA nodes, but the CPUs or the links may show that there are several.
static void find_numa_nodes(const reader *r) {
  int nodes[HD_MAX_DEVICES] = {0}, count = 0;
  for (uint32_t d = 0; d < r->gpu_count; d++) {
    if (r->machine.devices[d].numa >= 0) return;
    uint32_t near = 0;
    bool is_untold = false;
    for (; near < d && distance_of(r, d, near) != NEAR; near++)
      is_untold |= distance_of(r, d, near) == UNTOLD;
    if (near == d && is_untold) return;
    nodes[d] = near < d ? nodes[near] : count++;
  }
  for (uint32_t d = 0; count > 1 && d < r->gpu_count; d++) r->machine.devices[d].numa = nodes[d];
}

hd_status hd_smi_read(const char *text, hd_arena *arena, hd_topology *out, hd_error *err) {
  reader r = {.arena = arena, .err = err};
  HD_TRY(read_heading(&r, find_table(text, &r.cursor)));
  *out = hd_topology_blank(r.gpu_count, arena);
  out->is_in_bus_order = true;
  r.machine = out->machine;
  for (uint32_t row = 0; row < r.gpu_count; row++) HD_TRY(read_row(&r, row));
  word after = next_line(&r.cursor);
  if (gpu_number(&after) != HD_NONE)
    return HD_INVALID(err, after.pos, "'%s' starts one row more than the heading has GPUs",
                      after.text);
  find_switch(&r.machine);
  find_numa_nodes(&r);
  return HEDDLE_OK;
}
