#include "engine/base/forks.h"

#include <pthread.h>

static uint32_t count;

static void note_fork(void) { count++; }
static void start_counting(void) { pthread_atfork(NULL, NULL, note_fork); }

uint32_t hd_fork_count(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_counting);
  return count;
}
