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

// A `call` whose sub-graph is being read.
typedef struct hd_open_call {
  const hd_node *node;
  const struct hd_open_call *outer;
} hd_open_call;

typedef struct {
  hd_parser parser;
  hd_graph *graph;
  hd_table kernel_ids, graph_ids;
  const hd_yaml *graphs;
  const hd_open_call *call;    // The innermost, or NULL.
  hd_yaml_weight called;       // Of the sub-graphs of all calls so far.
  uint32_t global_count;       // Of the names that sub-graphs see.
  const char *anchor;          // Of the innermost list or node that has one, or NULL.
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

hd_status hd_declare_variable(hd_graph_reader *r, hd_variable variable);
// The keys of a mapping, with the ids from *next_id on.
hd_status hd_declare_names(hd_graph_reader *r, const hd_yaml *mapping, hd_name_kind kind,
                           uint32_t *next_id);
hd_status hd_read_buffers(hd_graph_reader *r, const hd_yaml *section, heddle_role role,
                          hd_buffer_decls *out);

// ---- `let` values, and the like

typedef struct {
  const char *name;
  hd_pos pos;
  const hd_yaml *value;  // Or NULL.
  bool is_given;         // By a call, which has read it in its own scope.
  hd_exprs given;
} hd_definition;

typedef HD_VEC(hd_definition) hd_definitions;

void hd_list_definitions(hd_graph_reader *r, const hd_yaml *mapping, hd_definitions *out);
hd_status hd_parse_definition(hd_graph_reader *r, const hd_yaml *value, const char *name,
                              hd_exprs *out);
// Declares them, as further variables of the node. They may use each other in any order.
hd_status hd_read_definitions(hd_graph_reader *r, const hd_definitions *all, hd_node *node);
// The same for the `let` of a mapping.
hd_status hd_read_lets(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);

// ---- The sections of the top-level mapping, in the order in which they must be read

// Those of a file and of all that it includes.
typedef struct {
  hd_yaml structs, kernels, graphs;
} hd_shared_sections;

hd_status hd_check_top(const hd_yaml *top, hd_error *err);
hd_status hd_read_includes(hd_graph_reader *r, const hd_yaml *top, hd_shared_sections *out);
hd_status hd_read_declarations(hd_graph_reader *r, const hd_yaml *top);
hd_status hd_read_structs(hd_graph_reader *r, const hd_yaml *structs);
hd_status hd_read_kernels(hd_graph_reader *r, const hd_yaml *mapping);
hd_status hd_read_graphs(hd_graph_reader *r, const hd_yaml *graphs);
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
typedef hd_status (*hd_list_reader)(hd_graph_reader *r, const hd_yaml *list, hd_nodes *out);
hd_status hd_read_call(hd_graph_reader *r, const hd_yaml *mapping, hd_list_reader read_list,
                       hd_node *node);
// For hd_read_launch: `args` and `symbols`.
hd_status hd_read_given(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);

// ---- Names of nodes

// Reads `name` and `after`. A node with no name gets one from its `kind`, such as "map".
hd_status hd_read_node_names(hd_graph_reader *r, const hd_yaml *mapping, const char *kind,
                             hd_node *node);
// Once all nodes are read: fails unless each `after` names a node that it can reach.
hd_status hd_check_references(const hd_graph_reader *r);

#endif
