// Questions about a stream.
#include "engine/api/stream/stream.h"

heddle_status heddle_stream_describe(heddle_stream *stream, heddle_stream_info *info,
                                     heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(info, err);
  pthread_mutex_lock(&stream->lock);
  heddle_stream_info ours = {.mode = stream->plans.mode,
                             .reason = stream->plans.reason,
                             .depth = stream->plans.depth,
                             .device_count = stream->device_count,
                             .hidden_state = stream->plans.hidden_state,
                             .fingerprint = stream->fingerprint,
                             .submitted = stream->submitted,
                             .collected = stream->collected,
                             .pinned_bytes = stream->pinned_bytes};
  pthread_mutex_unlock(&stream->lock);
  return HD_GIVE_SIZED(info, ours, err);
}

static double planned_share(const hd_plan *plan, uint32_t device) {
  double own_ns = 0, all_ns = 0;
  for (uint32_t t = 0; t < plan->program->tasks.count; t++) {
    const hd_task *task = &plan->program->tasks.items[t];
    const hd_assignment *assignment = &plan->assignments[t];
    if (!hd_task_has_work(task)) continue;
    double ns = (assignment->end_ns - assignment->start_ns) *
                hd_block_total_rounds(plan->program, task->block);
    all_ns += ns;
    if (assignment->device == device) own_ns += ns;
  }
  return all_ns ? own_ns / all_ns : !device;
}

heddle_status heddle_stream_device(heddle_stream *stream, uint32_t device,
                                   heddle_stream_share *share, heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(share, err);
  HD_REQUIRE(device < stream->device_count, err, "there is no such device");
  heddle_stream_share ours = {0};
  pthread_mutex_lock(&stream->lock);
  for (uint32_t id = 0; id < stream->plans.count; id++)
    if (stream->plans.devices[id] == device) ours.items = stream->copies[id].collected;
  uint64_t collected = stream->collected;
  pthread_mutex_unlock(&stream->lock);
  ours.share = collected ? (double)ours.items / (double)collected : 0;
  if (stream->plans.mode == HEDDLE_STREAM_SPREAD) {
    ours.share = planned_share(stream->plans.plans[0]->compilation.plan, device);
    ours.items = ours.share ? collected : 0;
  }
  return HD_GIVE_SIZED(share, ours, err);
}
