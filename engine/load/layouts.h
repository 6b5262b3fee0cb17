// The types of kernels' arguments: numbers, pointers, CUDA's vector types and the graph's structs.
#ifndef HD_LOAD_LAYOUTS_H
#define HD_LOAD_LAYOUTS_H

#include "engine/load/graph_reader.h"

// An argument, or a field or an element inside one.
typedef struct {
  hd_arg_decl decl;
  const struct hd_arg_layout *layout;  // NULL for a number or a pointer.
  uint32_t offset;
} hd_arg_field;

// A struct has its fields. A vector or an array has one field, `count` times over.
typedef struct hd_arg_layout {
  uint32_t bytes, alignment;
  uint32_t count;  // 0 for a struct.
  uint32_t depth;  // Of the structs in it, itself included.
  HD_VEC(hd_arg_field) fields;
} hd_arg_layout;

typedef enum { HD_DECLARE_ARG, HD_DECLARE_SYMBOL, HD_DECLARE_FIELD } hd_declaring;

// Reads a declaration such as `in strided f32 src`.
hd_status hd_read_field(hd_graph_reader *r, const hd_yaml *text, hd_declaring what,
                        hd_arg_field *out);
// An argument or a symbol that has been read, with its layout.
hd_arg_field hd_field_of(const hd_graph_reader *r, const hd_arg_decl *decl);

#endif
