// The launch of a batch, and its rows in its device's table of arguments.
#ifndef HD_CODEGEN_ROWS_H
#define HD_CODEGEN_ROWS_H

#include "engine/codegen/wrapper.h"
#include "engine/ir/executable.h"

// What is needed to launch a wrapper that has been written.
typedef struct {
  uint32_t function;
  hd_wrapper_form form;
  uint32_t row_bytes;
  hd_ids functions;  // By body: the function that it is.
  hd_ids *offsets;   // By body: as hd_row_offsets gives them.
} hd_wrapper_info;

// What kind of wrapper a batch needs.
hd_wrapper_form hd_batch_form(const hd_executable *exe, const hd_command *batch);

// Adds a row for each member of the batch to its device's table, whose bytes grow in `table`.
// Returns the wrapper's launch over those rows.
hd_launch hd_add_rows(hd_executable *exe, const hd_command *batch, const hd_wrapper_info *wrapper,
                      hd_text *table);

#endif
