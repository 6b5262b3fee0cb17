#include "engine/ir/walk.h"

// Axes line up from the last, as in broadcasting, and the view stands still along one of extent 1.
static hd_track view_track(const hd_buffer *buffer, const hd_view *view, uint32_t rank) {
  heddle_shape shape = hd_view_shape(view);
  hd_track track = {0};
  for (uint32_t back = 1; back <= HD_MIN(shape.rank, rank); back++) {
    if (shape.extents[shape.rank - back] == 1) continue;
    int64_t stride = 1;
    for (uint32_t axis = hd_view_axis(view, shape.rank - back) + 1; axis < view->box.rank; axis++)
      stride *= buffer->shape.extents[axis];
    track.strides[rank - back] = stride;
  }
  return track;
}

hd_track hd_index_track(const hd_view *unsplit, const hd_view *target, uint32_t along) {
  heddle_shape shape = hd_view_shape(unsplit);
  hd_track track = {0};
  int64_t flat_stride = 1;
  for (uint32_t axis = shape.rank; axis-- > 0; flat_stride *= shape.extents[axis]) {
    uint32_t in_buffer = hd_view_axis(unsplit, axis);
    track.strides[axis] = along == HD_NONE ? flat_stride : along == axis;
    track.start += track.strides[axis] * (target->box.lo[in_buffer] - unsplit->box.lo[in_buffer]);
  }
  return track;
}

// Whether stepping off the end of `inner`, of `extent` elements, is a step along `outer`.
static bool continues(const hd_walk *walk, uint32_t outer, uint32_t inner, int64_t extent) {
  for (const hd_track *track = walk->tracks; track < walk->tracks + walk->track_count; track++)
    if (track->strides[outer] != track->strides[inner] * extent) return false;
  return true;
}

// Gives the walk its extents, dropping and merging axes of `shape`.
static void collapse(hd_walk *walk, const heddle_shape *shape) {
  for (uint32_t axis = 0; axis < shape->rank; axis++) {
    int64_t extent = shape->extents[axis];
    if (extent == 1) continue;
    if (walk->rank && continues(walk, walk->rank - 1, axis, extent))
      walk->extents[walk->rank - 1] *= extent;
    else
      walk->extents[walk->rank++] = extent;
    for (uint32_t t = 0; t < walk->track_count; t++)
      walk->tracks[t].strides[walk->rank - 1] = walk->tracks[t].strides[axis];
  }
  if (walk->rank) return;
  walk->extents[walk->rank++] = 1;
  for (uint32_t t = 0; t < walk->track_count; t++) walk->tracks[t].strides[0] = 1;
}

static hd_track result_track(const hd_buffer *buffer, const hd_view *target,
                             const hd_reduction *reduction) {
  uint32_t rank = reduction->domain.rank, own_rank = hd_view_shape(target).rank;
  hd_track own = view_track(buffer, target, own_rank), track = {0};
  for (uint32_t axis = 0; axis < rank; axis++) {
    if (axis < reduction->first_axis) track.strides[axis] = own.strides[axis];
    if (axis >= reduction->end_axis) track.strides[axis] = own.strides[own_rank - (rank - axis)];
  }
  return track;
}

static hd_track transposed(hd_track own, const uint32_t *source_axes, uint32_t rank) {
  hd_track track = {0};
  for (uint32_t axis = 0; axis < rank; axis++) track.strides[axis] = own.strides[source_axes[axis]];
  return track;
}

static hd_track use_track(const hd_program *program, const hd_use *uses, uint32_t id,
                          const hd_map *map, uint32_t rank) {
  const hd_view *view = &uses[id].view;
  const hd_buffer *buffer = &program->buffers.items[view->buffer];
  if (!map) return view_track(buffer, view, rank);
  if (!id && map->reduction) return result_track(buffer, view, map->reduction);
  if (map->tracks) return map->tracks[id];
  hd_track track = view_track(buffer, view, rank);
  return id && map->source_axes ? transposed(track, map->source_axes, rank) : track;
}

hd_walk hd_walk_axes(const hd_program *program, const hd_use *uses, uint32_t use_count,
                     const hd_map *map, uint32_t first_axis, uint32_t end_axis, hd_arena *arena) {
  const hd_reduction *reduction = map ? map->reduction : NULL;
  hd_view domain = reduction ? (hd_view){.box = reduction->domain} : uses[0].view;
  heddle_shape shape = hd_view_shape(&domain);
  HD_VEC(hd_track) tracks = {0};
  for (uint32_t id = 0; id < use_count; id++)
    HD_PUSH(arena, tracks, use_track(program, uses, id, map, shape.rank));
  for (uint32_t i = 0; map && i < map->formula.count; i++)
    if (map->formula.terms[i].kind == HD_TERM_INDEX)
      HD_PUSH(arena, tracks,
              map->tracks ? map->tracks[tracks.count]
                          : hd_index_track(&map->unsplit, &domain, map->formula.terms[i].id));
  hd_walk walk = {.volume = 1, .tracks = tracks.items, .track_count = tracks.count};
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    if (axis < first_axis || axis >= end_axis) shape.extents[axis] = 1;
    walk.volume *= (uint64_t)shape.extents[axis];
  }
  collapse(&walk, &shape);
  return walk;
}

hd_walk hd_walk_make(const hd_program *program, const hd_use *uses, uint32_t use_count,
                     const hd_map *map, hd_arena *arena) {
  return hd_walk_axes(program, uses, use_count, map, 0, HEDDLE_MAX_RANK, arena);
}

int64_t hd_walk_offset(const hd_walk *walk, uint32_t track, uint64_t element) {
  const hd_track *moved = &walk->tracks[track];
  int64_t offset = moved->start, rest = (int64_t)element;
  for (uint32_t axis = walk->rank - 1; axis > 0; axis--) {
    offset += rest % walk->extents[axis] * moved->strides[axis];
    rest /= walk->extents[axis];
  }
  return offset + rest * moved->strides[0];
}
