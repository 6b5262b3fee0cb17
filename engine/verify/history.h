// What each buffer holds at each time, as versions, if the program runs in file order. Time counts
// the tasks and the ends of blocks. A write shows after its time.
//
// Inside a loop, what the loop writes starts with a version that stands for "as the round before
// left it". After a conditional, what it may write has one for "as the path taken left it".
#ifndef HD_VERIFY_HISTORY_H
#define HD_VERIFY_HISTORY_H

#include "engine/verify/contents.h"

// The version of what is written at a time is HD_FIRST_WRITTEN plus that time.
enum { HD_GARBAGE, HD_AT_START, HD_FIRST_WRITTEN };

typedef struct {
  uint32_t *task_times, *end_times;  // By task; by block.
  struct hd_changes *changes;        // By buffer.
} hd_history;

hd_history hd_history_make(const hd_program *program, hd_contents_store *store, hd_arena *arena);

// What the buffer holds just before `time`, or at the end for HD_NONE. O(log writes).
hd_contents hd_history_before(const hd_history *history, uint32_t buffer, uint32_t time);

#endif
