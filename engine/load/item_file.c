#include "engine/load/item_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/ir/region.h"
#include "engine/load/array_format.h"

enum { BLOCK_BYTES = 16 << 20 };

static void release(void *object) {
  hd_item_file *r = object;
  close(r->fd);
  free(r->item);
  free(r->block);
}

static hd_status cannot_read(hd_status status, const char *path, const char *cause, hd_error *err) {
  return HD_FAIL(err, status, HD_NOWHERE, "cannot read '%s': %s", path, cause);
}

static hd_status read_at(const hd_item_file *r, uint64_t offset, char *into, size_t bytes,
                         hd_error *err) {
  int cause = hd_file_read_at(r->fd, r->data_offset + offset, into, bytes);
  return cause ? cannot_read(HEDDLE_IO, r->array.path, hd_read_failure(cause), err) : HEDDLE_OK;
}

hd_status hd_item_file_open(const char *path, hd_arena *arena, hd_item_file *r, hd_error *err) {
  struct stat found;
  *r = (hd_item_file){.array.path = path};
  HD_TRY(hd_array_refuse_container(path, err));
  r->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (r->fd < 0) return cannot_read(HEDDLE_INVALID, path, strerror(errno), err);
  hd_arena_defer(arena, release, r);
  if (fstat(r->fd, &found) != 0 || !S_ISREG(found.st_mode))
    return cannot_read(HEDDLE_INVALID, path, "it is not a regular file", err);
  size_t size = (size_t)found.st_size;
  HD_TRY(hd_array_read_header(path, r->fd, size, arena, &r->array, err));
  r->data_offset = size - r->array.data.size;
  (void)posix_fadvise(r->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
  return HEDDLE_OK;
}

// The file without its first axis. It has no data yet.
static hd_array item_of(const hd_array *whole) {
  hd_array item = *whole;
  item.data.size = item.item_bytes;
  item.shape.rank -= item.shape.rank > 0;
  for (uint32_t axis = 0; axis < item.shape.rank; axis++)
    item.data.size *= (size_t)(item.shape.extents[axis] = whole->shape.extents[axis + 1]);
  return item;
}

// False if the file is no run of such items.
static bool count_items(const hd_array *file, const heddle_buffer_info *buffer, uint64_t *count) {
  if (file->is_raw) {
    *count = buffer->bytes ? file->data.size / buffer->bytes : 0;
    return *count * buffer->bytes == file->data.size;
  }
  hd_array item = item_of(file);
  *count = (uint64_t)file->shape.extents[0];
  return file->shape.rank && hd_shape_equal(&item.shape, &buffer->shape) &&
         (file->kind != 'V' || buffer->type == HEDDLE_BF16);
}

hd_status hd_item_file_count(const hd_item_file *r, const heddle_buffer_info *buffer,
                             hd_arena *arena, uint64_t *count, hd_error *err) {
  const hd_array *file = &r->array, item = item_of(file);
  const char *type = hd_type_name(buffer->type), *shape = hd_shape_format(&buffer->shape, arena);
  HD_TRY(hd_array_check_raw(file, buffer->type, err));
  if (count_items(file, buffer, count)) return HEDDLE_OK;
  if (file->is_raw)
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' has %zu bytes, which is no whole number of items: '%s' is %s%s, which "
                      "takes %zu",
                      file->path, file->data.size, buffer->name, type, shape, buffer->bytes);
  if (file->kind == 'V') HD_TRY(hd_array_check(&item, buffer, arena, err));
  return HD_INVALID(err, HD_NOWHERE,
                    "'%s' has the shape %s, but '%s' is %s%s, and its items take one more axis in "
                    "front",
                    file->path, hd_shape_format(&file->shape, arena), buffer->name, type, shape);
}

static hd_status take(char **memory, size_t bytes, hd_error *err) {
  if (!*memory) *memory = malloc(bytes);
  return *memory ? HEDDLE_OK : HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
}

static hd_status gather_item(hd_item_file *r, uint64_t index, size_t bytes, hd_error *err) {
  uint64_t count = (uint64_t)r->array.shape.extents[0], most = HD_MAX(BLOCK_BYTES / bytes, 1);
  size_t size = r->array.item_bytes;
  HD_TRY(take(&r->block, most * bytes, err));
  if (index < r->first || index >= r->end) {
    uint64_t length = HD_MIN(most, count - index);
    r->first = r->end = index;
    for (size_t e = 0; e < bytes / size; e++)
      HD_TRY(
          read_at(r, (e * count + index) * size, r->block + e * most * size, length * size, err));
    r->end += length;
  }
  for (size_t e = 0; e < bytes / size; e++)
    memcpy(r->item + e * size, r->block + (e * most + index - r->first) * size, size);
  return HEDDLE_OK;
}

hd_status hd_item_file_read(hd_item_file *r, const heddle_buffer_info *buffer, uint64_t index,
                            void *data, size_t *changed, hd_error *err) {
  uint64_t count;
  *changed = 0;
  HD_TRY(hd_array_check_raw(&r->array, buffer->type, err));
  if (!count_items(&r->array, buffer, &count) || index >= count)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has no item %" PRIu64 " for '%s'", r->array.path,
                      index, buffer->name);
  if (!buffer->bytes || hd_array_is_verbatim(&r->array, buffer->type))
    return read_at(r, index * buffer->bytes, data, buffer->bytes, err);
  hd_array item = item_of(&r->array);
  HD_TRY(take(&r->item, item.data.size, err));
  HD_TRY(item.is_column_major ? gather_item(r, index, item.data.size, err)
                              : read_at(r, index * item.data.size, r->item, item.data.size, err));
  item.data.data = r->item;
  if (hd_array_convert(&item, buffer, data, changed, err) == HEDDLE_OK) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "in item %" PRIu64 ", %s", index, hd_error_message(err));
}
