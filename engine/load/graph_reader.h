// What the files that read a graph's sections share.
#ifndef HD_LOAD_GRAPH_READER_H
#define HD_LOAD_GRAPH_READER_H

#include "engine/ir/graph.h"
#include "engine/load/fields.h"
#include "engine/load/parser.h"

// A node's name, or a use of one in `after`.
typedef struct {
  const char *name;
  hd_pos pos;
  uint32_t body;  // The hd_node_names.body that it is in.
} hd_mention;

typedef struct {
  // `after` cannot cross the border of a `repeat`, a `while` or a run-time `if`, so the bodies of
  // those are numbered from 1. `body` is the one that is being read, or 0 outside them all.
  uint32_t body, body_count;
  HD_VEC(hd_mention) names, references;
  hd_table made;  // How often each name such as "map@12" has been made.
} hd_node_names;

typedef struct {
  hd_parser parser;
  hd_graph *graph;
  hd_table kernel_ids;
  struct hd_layouts *layouts;  // The vector types and the structs.
  hd_node_names node_names;
  hd_arena *arena;    // For the graph.
  hd_arena *scratch;  // For what ends with the reading.
  hd_error *err;
} hd_graph_reader;

// Reads a whole graph from its tree, whose positions are in `source`.
hd_status hd_read_graph(const hd_yaml *top, hd_source source, hd_arena *arena, hd_arena *scratch,
                        hd_graph **out, hd_error *err);

// The key of the buffers that have a role, or NULL for a number that is no role.
const char *hd_role_section(uint32_t role);

// Params and `let` values may use each other, so all of a mapping's names are declared before any
// of its values is read. They get the next ids among the graph's variables, from `first`.
hd_status hd_declare_variables(hd_graph_reader *r, const hd_yaml *mapping, bool are_params);
hd_status hd_read_variables(hd_graph_reader *r, const hd_yaml *mapping, uint32_t first);
hd_status hd_declare_variable(hd_graph_reader *r, hd_variable variable);

// ---- The sections of the top-level mapping, in the order in which they must be read

hd_status hd_read_declarations(hd_graph_reader *r, const hd_yaml *top);
hd_status hd_read_structs(hd_graph_reader *r, const hd_yaml *top);
hd_status hd_read_kernels(hd_graph_reader *r, const hd_yaml *top);
hd_status hd_read_nodes(hd_graph_reader *r, const hd_yaml *top);
// Once all are read: sets each variable's `is_size`.
void hd_mark_sizes(hd_graph_reader *r);

// ---- The keys that one kind of node has. `mapping` is the whole node.

hd_status hd_read_launch(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
hd_status hd_read_copy(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
hd_status hd_read_map(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
hd_status hd_read_reduce(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
hd_status hd_read_gemm(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
hd_status hd_read_fft(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
// For hd_read_launch: `args` and `symbols`.
hd_status hd_read_given(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);

// ---- Names of nodes

// Reads `name` and `after`. A node with no name gets one from its `kind`, such as "map".
hd_status hd_read_node_names(hd_graph_reader *r, const hd_yaml *mapping, const char *kind,
                             hd_node *node);
// Once all nodes are read: fails unless each `after` names a node that it can reach.
hd_status hd_check_references(const hd_graph_reader *r);

#endif
