// Threads of the command's own.
#ifndef HEDDLE_CLI_THREADS_H
#define HEDDLE_CLI_THREADS_H

#include <pthread.h>

// Exits where it fails.
void start_thread(pthread_t *thread, void *(*run)(void *), void *object);
// For waits until a time that time_after gives.
void init_timed_cond(pthread_cond_t *cond);

#endif
