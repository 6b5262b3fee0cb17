#include "engine/backend/cpu/bound_copies.h"

static void copy_bound(const hd_cpu_shared *shared, const hd_submission *submission,
                       heddle_role role) {
  const hd_layout *layout = shared->layout;
  if (!submission->has_copies || hd_has_failed(&shared->failure)) return;
  for (uint32_t i = 0; i < layout->ports.count; i++) {
    const hd_port *port = &layout->ports.items[i];
    if (port->buffer->role != role || !hd_binding_is_copied(&submission->bindings[i])) continue;
    const hd_host_copies *copies = hd_port_copies(port);
    for (const hd_host_copy *copy = copies->items; copy < copies->items + copies->count; copy++)
      hd_host_copy_run(copy, hd_use_pointer(copy->use, shared->bases[submission->slot]),
                       submission->bindings[i].memory, role == HEDDLE_INPUT);
  }
}

static void *upload(void *object) {
  hd_cpu_shared *shared = object;
  const hd_submission *submission;
  for (uint64_t replay = shared->uploader.first;
       (submission = hd_cpu_next_submission(shared, replay)); replay++) {
    if (submission->follows) hd_cpu_wait(shared, submission->follows, UINT64_MAX);
    copy_bound(shared, submission, HEDDLE_INPUT);
    hd_counter_raise(&shared->uploader.finished);
  }
  return NULL;
}

static void *download(void *object) {
  hd_cpu_shared *shared = object;
  const hd_submission *submission;
  for (uint64_t replay = shared->downloader.first;
       (submission = hd_cpu_next_submission(shared, replay)); replay++) {
    hd_cpu_wait_for_workers(shared, replay, UINT64_MAX);
    copy_bound(shared, submission, HEDDLE_OUTPUT);
    hd_counter_raise(&shared->downloader.finished);
  }
  return NULL;
}

hd_status hd_cpu_open_copier(hd_cpu_shared *shared, const hd_port *port, uint64_t launched,
                             hd_error *err) {
  bool is_input = port->buffer->role == HEDDLE_INPUT;
  hd_cpu_copier *copier = is_input ? &shared->uploader : &shared->downloader;
  if (copier->is_open) return HEDDLE_OK;
  copier->first = launched + 1;
  copier->finished.count = (uint32_t)launched;
  HD_TRY(hd_cpu_start_thread(&copier->thread, is_input ? upload : download, shared, err));
  __atomic_store_n(&copier->is_open, true, __ATOMIC_RELEASE);
  return HEDDLE_OK;
}

void hd_cpu_join_copiers(hd_cpu_shared *shared) {
  if (shared->uploader.is_open) pthread_join(shared->uploader.thread, NULL);
  if (shared->downloader.is_open) pthread_join(shared->downloader.thread, NULL);
}
