// A recipe is a graph that was given as calls to the builder, and a word is a string argument of
// one. The calls are written out as a listing, which stands in for the file that errors quote, and
// are then made into the tree that such a file would have.
#ifndef HD_LOAD_RECIPE_H
#define HD_LOAD_RECIPE_H

#include "engine/ir/graph.h"
#include "engine/load/yaml.h"

enum { HD_MAX_WORDS = 3 };

typedef enum {
  HD_ADDS_NOTHING,
  HD_ADDS_PARAM,
  HD_ADDS_DECLARATION,  // Its first word is the name.
  HD_ADDS_NODE,
  HD_ADDS_BLOCK,
  HD_ADDS_ELSE,
  HD_ADDS_VALUE,  // This and the next take a key, and what to put there.
  HD_ADDS_VALUES
} hd_effect;

// What one function of the builder does.
typedef struct {
  const char *function;
  hd_effect effect;
  uint32_t word_count;
  const char *noun;     // For a node, its kind.
  const char *section;  // Of a declaration. NULL: its role says.
  // The keys of a new item that its words go to. One that ends in "[]" takes a list, or nothing.
  const char *keys[HD_MAX_WORDS];
} hd_verb;

// One call. The item that it makes has the call's index in the recipe.
typedef struct {
  const hd_verb *verb;
  uint32_t subject;  // The item, or the role, that it was given.
  const char *words[HD_MAX_WORDS];
} hd_instruction;

// The first call made the builder, and its word is the path.
typedef struct {
  hd_instruction *items;
  uint32_t count;
} hd_recipe;

typedef struct {
  const hd_verb *verb;
  uint32_t subject;
  hd_pos pos;
  hd_yaml words[HD_MAX_WORDS];  // Spelled in the listing.
} hd_listed_call;

typedef struct {
  hd_source source;
  hd_listed_call *calls;
  uint32_t call_count;
} hd_listing;

// Lists any recipe, however wrong. The listing borrows its words.
hd_listing hd_list_recipe(hd_recipe recipe, hd_arena *arena);

// As hd_load_graph. The graph does not need the listing afterwards, whose source gets the files
// that it includes.
hd_status hd_load_listing(hd_listing *listing, hd_arena *arena, hd_graph **out, hd_error *err);

#endif
