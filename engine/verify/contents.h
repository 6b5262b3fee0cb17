// What a buffer holds, as the version of each element: who wrote it last. Contents never change,
// and share what they have in common, so a box is copied or compared in O(log) on average, however
// many writers it had.
#ifndef HD_VERIFY_CONTENTS_H
#define HD_VERIFY_CONTENTS_H

#include "engine/ir/partition.h"

// A version, below 2^31, is also the contents that have it everywhere.
typedef uint32_t hd_contents;

typedef struct hd_contents_store hd_contents_store;

// The store knows the given boxes, whose spaces are buffers, and no others.
hd_contents_store *hd_contents_create(const hd_space_boxes *boxes, uint32_t buffer_count,
                                      hd_arena *arena);

// `into`, with the view's part replaced by that of `from`.
hd_contents hd_contents_copy(hd_contents_store *store, const hd_view *view, hd_contents into,
                             hd_contents from);
bool hd_contents_agree(hd_contents_store *store, const hd_view *view, hd_contents a, hd_contents b);
// The same, but for where `b` has the version `any`.
bool hd_contents_agree_but_for(hd_contents_store *store, const hd_view *view, hd_contents a,
                               hd_contents b, hd_contents any);
// What two contents of one buffer have in common, and the version `otherwise` where they differ.
hd_contents hd_contents_meet(hd_contents_store *store, hd_contents a, hd_contents b,
                             hd_contents otherwise);

#endif
