#include "tools/cli/threads.h"

#include <string.h>
#include <time.h>

#include "tools/cli/cli.h"

void start_thread(pthread_t *thread, void *(*run)(void *), void *object) {
  int cause = pthread_create(thread, NULL, run, object);
  if (cause) fail("cannot start a thread: %s", strerror(cause));
}

void init_timed_cond(pthread_cond_t *cond) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(cond, &attributes);
  pthread_condattr_destroy(&attributes);
}
