// A fatbin is a header and a row of images, each with a header of its own. NVIDIA does not document
// those; the tests hold this reading against files that nvcc makes.
#include <lz4.h>
#include <string.h>
#include <zstd.h>

#include "engine/toolchain/inspect.h"

static const uint32_t MAGIC = 0xba55ed50;
enum { KIND_PTX = 1, KIND_CUBIN = 2 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000 };
enum { MAX_IMAGE_BYTES = 1 << 30 };

typedef struct {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;
} file_header;

typedef struct {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t bytes;
  uint32_t packed_bytes, unused[2], arch, more_unused[2];
  uint64_t flags, reserved, unpacked_bytes;
} image_header;

typedef struct {
  image_header header;
  const char *data;
} image;

// A NUL follows the result.
static bool unpack(const image *from, hd_arena *arena, hd_bytes *out) {
  const image_header *h = &from->header;
  bool is_packed = h->flags & (FLAG_LZ4 | FLAG_ZSTD);
  uint64_t size = is_packed ? h->unpacked_bytes : h->bytes;
  if (size > MAX_IMAGE_BYTES || h->packed_bytes > HD_MIN(h->bytes, MAX_IMAGE_BYTES)) return false;
  char *data = HD_NEW_ARRAY(arena, char, size + 1);
  *out = (hd_bytes){data, size};
  if (h->flags & FLAG_ZSTD) return ZSTD_decompress(data, size, from->data, h->packed_bytes) == size;
  if (h->flags & FLAG_LZ4)
    return LZ4_decompress_safe(from->data, data, (int)h->packed_bytes, (int)size) == (int)size;
  memcpy(data, from->data, size);
  return true;
}

// Empty for a damaged file.
static hd_bytes images_of(hd_bytes fatbin) {
  file_header h = {0};
  memcpy(&h, fatbin.data, HD_MIN(sizeof h, fatbin.size));
  if (h.magic != MAGIC || h.header_bytes > fatbin.size || h.bytes > fatbin.size - h.header_bytes)
    return (hd_bytes){"", 0};
  return (hd_bytes){fatbin.data + h.header_bytes, h.bytes};
}

// False at the end, and at an image that is not whole.
static bool take_image(hd_bytes *rest, image *out) {
  image_header h = {0};
  memcpy(&h, rest->data, HD_MIN(sizeof h, rest->size));
  if (h.header_bytes < sizeof h || h.header_bytes > rest->size ||
      h.bytes > rest->size - h.header_bytes)
    return false;
  *out = (image){h, rest->data + h.header_bytes};
  *rest = (hd_bytes){out->data + h.bytes, rest->size - h.header_bytes - h.bytes};
  return true;
}

// PTX says more than a cubin. The driver is given no length, so every image must be whole.
static bool choose_image(hd_bytes rest, image *chosen) {
  for (image next; take_image(&rest, &next);)
    if (next.header.kind == KIND_PTX ||
        (next.header.kind == KIND_CUBIN && chosen->header.kind != KIND_PTX))
      *chosen = next;
  return !rest.size && chosen->data != NULL;
}

bool hd_fatbin_runs_on(hd_bytes fatbin, uint32_t arch) {
  hd_bytes rest = images_of(fatbin);
  for (image next; take_image(&rest, &next);)
    if (next.header.kind == KIND_CUBIN ? hd_is_of_family(next.header.arch, arch)
                                       : next.header.arch <= arch)
      return true;
  return false;
}

bool hd_inspect_fatbin(hd_bytes fatbin, hd_arena *arena, hd_module_info *info) {
  image chosen = {0};
  hd_bytes code;
  hd_arena *scratch = hd_arena_child(arena);
  bool is_read = choose_image(images_of(fatbin), &chosen) && unpack(&chosen, scratch, &code);
  const hd_ptx *ptx =
      is_read && chosen.header.kind == KIND_PTX ? hd_ptx_parse(code.data, scratch) : NULL;
  if (ptx) hd_ptx_inspect(ptx, arena, info);
  is_read = ptx || (is_read && hd_inspect_cubin(code, arena, info));
  hd_arena_clear(scratch);
  return is_read;
}
