// The launch of a batch, and its rows in its device's table of arguments.
#ifndef HD_CODEGEN_ROWS_H
#define HD_CODEGEN_ROWS_H

#include "engine/codegen/wrapper.h"
#include "engine/ir/code.h"

// What is needed to launch a wrapper that has been written.
typedef struct {
  uint32_t function;
  hd_wrapper_form form;
  uint32_t row_bytes;
  hd_ids functions;  // By body: the function that it is.
  hd_ids *offsets;   // By body: as hd_row_offsets gives them.
} hd_wrapper_info;

// An hd_arg_table that is still growing.
typedef struct {
  hd_text bytes;
  hd_table_fields fields;
} hd_arg_table_builder;

// What kind of wrapper a batch of `plan` needs. `original` is the code of plan->original.
hd_wrapper_form hd_batch_form(const hd_step *batch, const hd_code *original);

// Adds a row for each member of the batch, and returns the wrapper's launch over those rows.
hd_launch hd_add_rows(const hd_plan *plan, const hd_step *batch, const hd_code *original,
                      const hd_wrapper_info *wrapper, hd_arg_table_builder *table);

#endif
