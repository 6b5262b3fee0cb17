// Which element of each operand a map or a copy takes at each point of its domain, in one form for
// written and fused tasks.
#ifndef HD_VERIFY_SUBSCRIPTS_H
#define HD_VERIFY_SUBSCRIPTS_H

#include "engine/ir/program.h"

enum { HD_FIXED = UINT8_MAX };

// A function from the points x of a domain to those of a buffer, or of another domain. On each axis
// it gives first + x[along], or just `first` where `along` is HD_FIXED. Nothing goes along an axis
// of one element, so equal functions have equal subscripts.
typedef struct {
  uint32_t rank;
  uint8_t along[HEDDLE_MAX_RANK];
  int64_t first[HEDDLE_MAX_RANK];
} hd_subscripts;

hd_subscripts hd_subscripts_identity(const heddle_shape *domain);
// The function that applies `inner`, and then `outer`.
hd_subscripts hd_subscripts_compose(const hd_subscripts *outer, const hd_subscripts *inner);
// For subscripts into the buffer of `target`, the same elements as points of the target's shape.
hd_subscripts hd_subscripts_within(const hd_subscripts *in_buffer, const hd_view *target);
// Whether they are equal on the `axes`, which has a bit for each.
bool hd_subscripts_agree(const hd_subscripts *a, const hd_subscripts *b, uint32_t axes);
// A bit for each axis of the domain that one of the `axes` goes along.
uint32_t hd_subscripts_sources(const hd_subscripts *subscripts, uint32_t axes);

static const uint32_t HD_ALL_AXES = UINT32_MAX;

static inline bool hd_is_fused_map(const hd_task *task) {
  return task->map && task->map->affines && !task->map->domain;
}

// What a map, a condition or a copy runs over.
heddle_shape hd_task_domain(const hd_task *task);
// Its formula. That of a copy is one load, which is put in `room`.
hd_formula hd_task_formula(const hd_program *program, const hd_task *task, hd_term *room);

// For an access of a task that is not fused, other than a reduction's target.
hd_subscripts hd_broadcast_subscripts(const hd_task *task, uint32_t access, uint32_t domain_rank);
// For an access of a fused map. False unless its affine touches all of its view, and nothing else.
bool hd_affine_subscripts(const hd_program *program, const hd_task *task, uint32_t access,
                          const heddle_shape *domain, hd_subscripts *out);

// The value of index(along) in a map that is not fused.
hd_affine_access hd_written_index(const hd_task *task, uint32_t along);
bool hd_affines_agree(const hd_affine_access *a, const hd_affine_access *b,
                      const heddle_shape *domain);

// Whether two terms do the same, given the same arguments, elements and positions.
bool hd_terms_are_alike(const hd_term *a, const hd_term *b);

#endif
