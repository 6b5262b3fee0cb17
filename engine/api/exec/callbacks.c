// Callbacks run on a thread of the exec's own, rather than on CUDA's, so they may call CUDA and
// take their time, and they come after a fault too.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "engine/api/exec/exec.h"

typedef struct request {
  struct request *next;
  hd_watch watch;
  heddle_ticket ticket;
  heddle_finish_function function;
  void *user;
} request;

typedef struct hd_callbacks {
  const hd_backend *backend;
  const void *executor;
  pthread_t thread;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  request *first, **end;
  bool is_stopping;
} hd_callbacks;

// NULL once there will be no more.
static request *take_request(hd_callbacks *c) {
  pthread_mutex_lock(&c->mutex);
  while (!c->first && !c->is_stopping) pthread_cond_wait(&c->changed, &c->mutex);
  request *taken = c->first;
  if (taken) c->first = taken->next;
  if (!c->first) c->end = &c->first;
  pthread_mutex_unlock(&c->mutex);
  return taken;
}

// NULL stops the thread, after the requests that it has and any that their functions make.
static void give_request(hd_callbacks *c, request *given) {
  pthread_mutex_lock(&c->mutex);
  *c->end = given;
  if (given) c->end = &given->next;
  c->is_stopping |= !given;
  pthread_cond_signal(&c->changed);
  pthread_mutex_unlock(&c->mutex);
}

static void *serve(void *object) {
  hd_callbacks *c = object;
  for (request *r; (r = take_request(c)); free(r))
    r->function(r->ticket, c->backend->await(c->executor, r->watch), r->user);
  return NULL;
}

static hd_status lack_memory(hd_error *err) {
  return HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
}

// The program's signals are left to its own threads.
static hd_status start(heddle_exec *exec, hd_error *err) {
  hd_callbacks *c = malloc(sizeof *c);
  if (!c) return lack_memory(err);
  *c = (hd_callbacks){.backend = exec->backend,
                      .executor = exec->executor,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .end = &c->first};
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  int cause = pthread_create(&c->thread, NULL, serve, c);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  if (cause) {
    free(c);
    return HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "cannot start a thread: %s", strerror(cause));
  }
  exec->callbacks = c;
  return HEDDLE_OK;
}

static hd_status add(heddle_exec *exec, request wanted, hd_error *err) {
  HD_TRY(hd_exec_check_alive(exec, err));
  if (!exec->callbacks) HD_TRY(start(exec, err));
  request *kept = malloc(sizeof *kept);
  if (!kept) return lack_memory(err);
  *kept = wanted;
  hd_status status = exec->backend->watch(exec->executor, wanted.ticket, &kept->watch, err);
  if (status == HEDDLE_OK)
    give_request(exec->callbacks, kept);
  else
    free(kept);
  return hd_exec_note(exec, status, false, err);
}

heddle_status heddle_on_finish(heddle_exec *exec, heddle_ticket ticket,
                               heddle_finish_function function, void *user, heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(function, err);
  HD_REQUIRE(ticket <= exec->counters.launched, err, "this exec gave no such ticket");
  hd_error cause = {0};
  request wanted = {.ticket = ticket, .function = function, .user = user};
  return hd_report(add(exec, wanted, &cause), &cause, &exec->program->source, err);
}

void hd_callbacks_destroy(hd_callbacks *c) {
  if (!c) return;
  give_request(c, NULL);
  pthread_join(c->thread, NULL);
  pthread_cond_destroy(&c->changed);
  pthread_mutex_destroy(&c->mutex);
  free(c);
}
