// A wrapper is a kernel that holds the code of other kernels, its bodies. It runs a batch of their
// launches, each of which has a row in a table, with its grid and its arguments. Each block finds
// its row, and runs the body that the row names as if in that launch's own grid.
//
// The launches form lanes, which run side by side. A lane of several launches is a chain: one block
// runs its links in turn, with a barrier between them.
#ifndef HD_CODEGEN_WRAPPER_H
#define HD_CODEGEN_WRAPPER_H

#include "engine/ir/executable.h"
#include "engine/ptx/parser.h"

// An entry that hd_ptx_judge allows.
typedef struct {
  const hd_ptx *ptx;
  const hd_ptx_item *entry;
  uint32_t module;
  bool may_chain;
} hd_body;

typedef enum {
  HD_GRID_OWN,  // One lane, in the grid that it asks for.
  // All lanes ask for the same grid, of depth 1. Its x and y become the wrapper's y and z, and the
  // wrapper's x is the lane. So the same block of every lane runs at about the same time, and the
  // data that they share is read from memory once.
  HD_GRID_WOVEN,
  HD_GRID_JOINED,  // The lanes' blocks follow each other along x.
} hd_grid_layout;

// The code for a kernel's start, and for before its first access to memory. Fetching arguments and
// working out addresses can come between the two.
const char *hd_overlap_start(hd_overlap overlap);
const char *hd_overlap_wait(hd_overlap overlap);

// The bound on threads keeps the registers few enough to launch with. A `lone` body, unless NULL,
// also keeps what its __launch_bounds__ ask.
void hd_write_bounds(const hd_ptx_item *lone, uint32_t threads, hd_text *text);

typedef struct {
  hd_grid_layout layout;
  uint32_t threads;       // In a block.
  bool has_deep_grids;    // A joined lane has a grid of more than one dimension.
  bool has_mixed_blocks;  // Some lanes use only the first warps of a block.
  bool has_chains;
  hd_overlap overlap;
} hd_wrapper_form;

typedef struct {
  hd_wrapper_form form;
  HD_VEC(hd_body) bodies;
} hd_wrapper;

// The start of a row. The launch's arguments follow it.
//
// A wrapper takes the address of its rows, that of its directory, and a shift. Row i starts lane i.
// In a joined grid, a block searches the rows for its own. It starts at the row that entry
// `block >> shift` of the directory, a u32, gives.
typedef struct {
  uint32_t first_block, end_block;  // In a joined grid.
  uint32_t body;
  uint32_t next_bytes;  // From this row to the next of its chain, or 0.
  uint32_t grid[3];
  uint32_t threads;
} hd_row_header;

// Where each argument is in a row. One more entry gives the row's size, a multiple of 16.
hd_ids hd_row_offsets(const hd_body *body, hd_arena *arena);
// All rows of a wrapper have the size that its largest body needs.
uint32_t hd_wrapper_row_bytes(const hd_wrapper *wrapper, hd_arena *arena);

// A module of wrappers for one compute capability.
typedef struct {
  hd_text text;
  uint32_t version;  // The latest of its bodies', as in hd_ptx.
  bool has_lines;  // Each statement of a body says where it is from. File 0 is the body's own PTX.
  hd_table file_numbers;
  hd_table copied;  // The functions and variables that it has from other modules.
} hd_wrapper_module;

// Adds the wrapper as the entry `symbol`, with the functions and variables that its bodies use.
void hd_add_wrapper(hd_wrapper_module *module, const hd_wrapper *wrapper, const char *symbol,
                    hd_arena *scratch);

// Adds the kernel that writes new values into rows, as ir/abi.h describes.
void hd_add_patcher(hd_wrapper_module *module, const char *symbol);

// The whole module, in the arena of its text.
const char *hd_finish_wrappers(const hd_wrapper_module *module, uint32_t arch);

#endif
