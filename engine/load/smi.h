// The text of `nvidia-smi topo -m` and `topo -p2p`, as people paste it.
#ifndef HD_LOAD_SMI_H
#define HD_LOAD_SMI_H

#include "engine/base/text.h"
#include "engine/ir/machine.h"

// Whether some line is a table's heading, or starts as one of its rows does.
bool hd_smi_is_present(const char *text);

hd_status hd_smi_read(const char *text, hd_arena *arena, hd_topology *out, hd_error *err);

// The words of a paste from nvidia-smi. One that fills its column runs into the next, so words are
// told apart by their forms as well as by gaps.
typedef struct {
  const char *at;
  hd_pos pos;
} hd_smi_cursor;

// Empty at the end of a line. No word of the table is longer, but for a list of CPUs.
typedef struct {
  char text[128];
  hd_pos pos;
} hd_smi_word;

void hd_smi_advance(hd_smi_cursor *c, size_t bytes);
// Past spaces, and what terminals and web pages add.
void hd_smi_skip_gaps(hd_smi_cursor *c);
// To the first word of the next line that has one. False, with the cursor unmoved, if none has.
bool hd_smi_next_line(hd_smi_cursor *c);

// Each takes a word, if one of its kind is next, and otherwise all up to the next gap.
hd_smi_word hd_smi_any(hd_smi_cursor *c);
hd_smi_word hd_smi_label(hd_smi_cursor *c);    // "GPU10"
hd_smi_word hd_smi_cell(hd_smi_cursor *c);     // "X", "SYS", "NV18" or "OK"
hd_smi_word hd_smi_numbers(hd_smi_cursor *c);  // "0-15,32-47"

// The n of "GPUn", or HD_NONE.
uint32_t hd_smi_gpu_number(const hd_smi_word *w);
// Whether it is a cell of `topo -p2p`, other than X.
bool hd_smi_is_access(const hd_smi_word *w);

// Where a list of CPUs has run into the number of its NUMA node, cuts that off and returns it;
// else -1. Only a regular list can be told from the number.
int hd_smi_cut_node(hd_smi_word *cpus);

#endif
