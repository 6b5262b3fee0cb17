// Sections as boxes of a buffer. Each stride goes to the outermost axis whose own stride divides
// it. What runs past the end of an axis carries into the next, as up to three boxes.
#include <string.h>

#include "engine/footprint/footprint.h"

enum { MOST_PIECES = 256 };

typedef struct {
  const hd_section *section;
  const heddle_shape *shape;
  int64_t units[HEDDLE_MAX_RANK + 1];  // The stride of each axis, and then that of a byte.
  int64_t first, last;                 // Elements, in the buffer.
  bool is_dense;
  hd_box box;
  hd_region *out;
  hd_arena *arena;
} cutter;

bool hd_same_section(const hd_section *a, const hd_section *b) {
  return a->pointer == b->pointer && a->origin == b->origin && a->first == b->first &&
         a->last == b->last && a->stride_count == b->stride_count &&
         memcmp(a->strides, b->strides, a->stride_count * sizeof *a->strides) == 0;
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// Returns the last index along the axis, before any carry.
static int64_t add_strides(cutter *c, uint32_t axis, int64_t first, int64_t last) {
  for (uint32_t k = 0; k < c->section->stride_count; k++) {
    hd_stride stride = c->section->strides[k];
    if (stride.bytes % c->units[axis] || (axis && stride.bytes % c->units[axis - 1] == 0)) continue;
    c->is_dense &= stride.bytes / c->units[axis] <= last - first + 1;
    last += stride.bytes / c->units[axis] * (stride.count - 1);
  }
  return last;
}

// An end of the section limits an axis where the box is at that end along all the outer ones.
static void add_clipped(const cutter *c, hd_box box) {
  bool is_first = true, is_last = true;
  int64_t first = c->first, last = c->last;
  for (uint32_t axis = 0; axis < c->shape->rank; axis++) {
    int64_t unit = c->units[axis] / c->units[c->shape->rank - 1];
    if (is_first) box.lo[axis] = HD_MAX(box.lo[axis], first / unit);
    if (is_last) box.hi[axis] = HD_MIN(box.hi[axis], last / unit + 1);
    if (box.lo[axis] >= box.hi[axis]) return;
    is_first &= box.hi[axis] == first / unit + 1;
    is_last &= box.lo[axis] == last / unit;
    first %= unit, last %= unit;
  }
  HD_PUSH(c->arena, *c->out, box);
}

static void cut_axis(cutter *c, uint32_t axis, int64_t first, int64_t last);

static void cut_piece(cutter *c, uint32_t axis, int64_t lo, int64_t hi, int64_t first_carry,
                      int64_t last_carry) {
  c->box.lo[axis] = lo;
  c->box.hi[axis] = hi;
  if (first_carry <= last_carry) cut_axis(c, axis - 1, first_carry, last_carry);
}

static void cut_axis(cutter *c, uint32_t axis, int64_t first, int64_t last) {
  last = add_strides(c, axis, first, last);
  if (!axis) {
    c->box.lo[0] = first;
    c->box.hi[0] = last + 1;
    add_clipped(c, c->box);
    return;
  }
  int64_t extent = c->shape->extents[axis], head = floor_divide(first, extent),
          tail = floor_divide(last, extent), lo = first - head * extent,
          hi = last + 1 - tail * extent;
  if (head == tail) {
    cut_piece(c, axis, lo, hi, head, tail);
    return;
  }
  if (lo) cut_piece(c, axis, lo, extent, head, head);
  cut_piece(c, axis, 0, extent, head + (lo > 0), tail - (hi < extent));
  if (hi < extent) cut_piece(c, axis, 0, hi, tail, tail);
}

bool hd_section_boxes(const hd_section *section, const hd_pointee *pointee, hd_arena *arena,
                      hd_region *out) {
  static const heddle_shape ONE = {1, {1}};
  const heddle_shape *shape = pointee->shape->rank ? pointee->shape : &ONE;
  cutter c = {section,    shape, .is_dense = true, .box.rank = pointee->shape->rank,
              .out = out, arena};
  int64_t size = pointee->element_bytes, offset = pointee->offset_bytes, unit = size;
  c.units[shape->rank] = 1;
  for (uint32_t axis = shape->rank; axis-- > 0; unit *= shape->extents[axis]) c.units[axis] = unit;
  c.first = HD_MAX(offset + section->first, 0) / size;
  c.last = floor_divide(HD_MIN(offset + section->last, unit - 1), size);
  if (c.first > c.last) return false;
  int64_t first = offset + section->origin, last = add_strides(&c, shape->rank, first, first);
  c.is_dense &= first % size == 0 && (last + 1) % size == 0;
  cut_axis(&c, shape->rank - 1, floor_divide(first, size), floor_divide(last, size));
  return c.is_dense;
}

// ---- Covering

static hd_section section_of_box(const hd_pointee *pointee, const hd_box *box) {
  hd_section section = {.origin = -pointee->offset_bytes,
                        .stride_count = 1,
                        .strides = {{1, pointee->element_bytes}}};
  int64_t unit = pointee->element_bytes;
  for (uint32_t axis = box->rank; axis-- > 0; unit *= pointee->shape->extents[axis]) {
    hd_stride *inner = &section.strides[section.stride_count - 1];
    int64_t count = box->hi[axis] - box->lo[axis];
    section.origin += box->lo[axis] * unit;
    if (inner->bytes * inner->count == unit)
      inner->count *= count;
    else if (count > 1)
      section.strides[section.stride_count++] = (hd_stride){unit, count};
  }
  section.first = section.origin;
  section.last = unit - 1 - pointee->offset_bytes;
  return section;
}

// The least stride that is a larger multiple of `unit`, if that is below `least`.
static int64_t next_stride(const hd_section *section, int64_t unit, int64_t least) {
  for (uint32_t k = 0; k < section->stride_count; k++)
    if (section->strides[k].bytes > unit && section->strides[k].bytes % unit == 0)
      return HD_MIN(least, section->strides[k].bytes);
  return least;
}

// A shape for the buffer's bytes with an axis for each stride, so that the sections are boxes in
// it.
static heddle_shape shape_for(const hd_section *const *sections, uint32_t count,
                              const hd_section *wanted) {
  int64_t extents[HEDDLE_MAX_RANK], unit = 1, bytes = wanted->last - wanted->first + 1;
  heddle_shape shape = {0};
  for (int64_t next; shape.rank + 1 < HEDDLE_MAX_RANK; unit = next) {
    next = next_stride(wanted, unit, bytes);
    for (uint32_t s = 0; s < count; s++)
      if (sections[s]->is_exact) next = next_stride(sections[s], unit, next);
    if (next == bytes) break;
    extents[shape.rank++] = next / unit;
  }
  extents[shape.rank++] = hd_divide_up(bytes, unit);
  for (uint32_t axis = 0; axis < shape.rank; axis++)
    shape.extents[axis] = extents[shape.rank - 1 - axis];
  return shape;
}

bool hd_sections_cover(const hd_section *const *sections, uint32_t count, const hd_pointee *pointee,
                       const hd_box *box, hd_arena *arena) {
  hd_section wanted = section_of_box(pointee, box);
  heddle_shape shape = shape_for(sections, count, &wanted);
  hd_pointee bytes = {&shape, 1, -wanted.origin};
  hd_region left = {0}, pieces = {0};
  hd_section_boxes(&wanted, &bytes, arena, &left);
  for (uint32_t s = 0; s < count && left.count && left.count < MOST_PIECES; s++) {
    pieces.count = 0;
    if (!sections[s]->is_exact || !hd_section_boxes(sections[s], &bytes, arena, &pieces)) continue;
    for (uint32_t p = 0; p < pieces.count; p++) hd_region_subtract(&left, &pieces.items[p], arena);
  }
  return !left.count;
}

// ---- Elements

// One of the section's bytes, as little past `wanted` as is easily found.
static int64_t byte_near(const hd_section *section, int64_t wanted) {
  int64_t byte = section->origin, reach = section->last - section->first;
  for (uint32_t k = section->stride_count; k-- > 0;) {
    hd_stride stride = section->strides[k];
    reach -= stride.bytes * (stride.count - 1);
    int64_t steps = -floor_divide(byte + reach - wanted, stride.bytes);
    byte += stride.bytes * HD_MIN(HD_MAX(steps, 0), stride.count - 1);
  }
  return byte;
}

static bool holds_element(const heddle_shape *shape, const hd_box *box, int64_t element) {
  for (uint32_t axis = shape->rank; axis-- > 0; element /= shape->extents[axis])
    if (element % shape->extents[axis] < box->lo[axis] ||
        element % shape->extents[axis] >= box->hi[axis])
      return false;
  return !element;
}

hd_verdict hd_section_element_in(const hd_section *section, const hd_pointee *pointee,
                                 const hd_box *box, hd_arena *arena, int64_t *out) {
  hd_region boxes = {0};
  hd_verdict verdict = HD_CANNOT;
  hd_section_boxes(section, pointee, arena, &boxes);
  for (uint32_t b = 0; b < boxes.count; b++) {
    if (!hd_box_overlaps(&boxes.items[b], box)) continue;
    verdict = HD_MIGHT;
    if (!section->is_exact) break;
    hd_box both = hd_box_meet(&boxes.items[b], box);
    int64_t byte = byte_near(section, section_of_box(pointee, &both).origin);
    *out = floor_divide(pointee->offset_bytes + byte, pointee->element_bytes);
    if (holds_element(pointee->shape, box, *out)) return HD_DOES;
  }
  return verdict;
}
