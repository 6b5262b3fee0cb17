// For the builder: grows a YAML tree by keys such as `args.boxes[1].x` and `after[]`.
#ifndef HD_LOAD_TREE_H
#define HD_LOAD_TREE_H

#include "engine/base/table.h"
#include "engine/load/yaml.h"

typedef struct {
  hd_table places;  // From a mapping and a key to its index there.
  hd_arena *arena;
  hd_error *err;
} hd_tree;

// A node, and how deep it lies. One that has just been made is blank until it is given a kind.
typedef struct {
  hd_yaml *node;
  uint32_t depth;
} hd_tree_cursor;

// Each of these makes what is missing. A `name` is taken whole; a `key` may lead through several
// levels.
hd_status hd_tree_enter(hd_tree *tree, hd_tree_cursor *at, const hd_yaml *name);
hd_status hd_tree_follow(hd_tree *tree, hd_tree_cursor *at, const hd_yaml *key);

// Fills a blank node. `key` led to it.
hd_status hd_tree_put(hd_tree *tree, hd_tree_cursor at, const hd_yaml *key, const hd_yaml *value);

// Makes the node a list, and appends what stands between the outermost commas of `values`.
hd_status hd_tree_extend(hd_tree *tree, hd_tree_cursor at, const hd_yaml *values);

#endif
