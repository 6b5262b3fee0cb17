// A table's memory holds a row of arguments for each member of a batch, and then its *patches*:
// the list of the places in rows that hold a value which can change.
//
// Those values are kept on the host, in pages of words. Each distinct formula over scalars has a
// word or two, and each of the caller's buffers has one for its address. A page that has changed
// goes to the GPU as the argument of a launch, which latches it, and each thread of that launch
// applies one patch.
#include "engine/backend/cuda/arg_tables.h"

#include <string.h>

#include "engine/backend/cuda/kernels.h"
#include "engine/base/table.h"

enum { PATCH_THREADS = 256 };

typedef struct {
  const hd_formula *formula;  // Or NULL, for an allocation.
  uint32_t allocation;
  uint32_t word;
} source;

typedef struct {
  uint64_t words[HD_PATCH_WORDS];
  uint32_t word_count;
  HD_VEC(source) sources;
  HD_VEC(hd_patch) patches;
  char *uploaded;  // Its patches, on the device.
} page;

struct hd_cuda_patches {
  HD_VEC(page *) pages;
  // By a formula's terms, or by an allocation: its page * HD_PATCH_WORDS + its first word.
  hd_table words;
};

static uint32_t formula_bytes(const hd_formula *formula) {
  return hd_type_size(formula->terms[formula->count - 1].type);
}

static uint32_t *entry_for(struct hd_cuda_patches *all, const hd_formula *formula,
                           hd_arena *arena) {
  hd_text key = hd_text_new(arena);
  for (const hd_term *t = formula->terms; t < formula->terms + formula->count; t++) {
    uint32_t fields[] = {t->kind, t->type, t->op, t->id, t->args[0], t->args[1], t->args[2]};
    hd_text_append(&key, (const char *)fields, sizeof fields);
    hd_text_append(&key, (const char *)&t->value, hd_type_size(t->type));
  }
  return hd_table_slot(&all->words, key.chars, key.length, arena);
}

static uint32_t word_for(struct hd_cuda_patches *all, source from, uint32_t count,
                         hd_arena *arena) {
  uint32_t *entry =
      from.formula ? entry_for(all, from.formula, arena)
                   : hd_table_slot(&all->words, &from.allocation, sizeof from.allocation, arena);
  if (*entry != HD_NONE) return *entry;
  if (!all->pages.count || HD_LAST(all->pages)->word_count + count > HD_PATCH_WORDS)
    HD_PUSH(arena, all->pages, HD_NEW(arena, page));
  page *last = HD_LAST(all->pages);
  from.word = last->word_count;
  HD_PUSH(arena, last->sources, from);
  *entry = (all->pages.count - 1) * HD_PATCH_WORDS + last->word_count;
  last->word_count += count;
  return *entry;
}

// Until they are uploaded, patches hold offsets in place of addresses.
static void add_patches(struct hd_cuda_patches *all, const hd_table_field *field, hd_arena *arena) {
  hd_address address = field->use ? field->use->address : (hd_address){HD_NONE, 0};
  uint32_t bytes = field->formula ? formula_bytes(field->formula) : sizeof(char *);
  uint32_t word =
      word_for(all, (source){field->formula, address.allocation, 0}, (bytes + 7) / 8, arena);
  page *own = all->pages.items[word / HD_PATCH_WORDS];
  for (uint32_t done = 0; done < bytes; done += 8)
    HD_PUSH(arena, own->patches,
            (hd_patch){field->offset + done, address.offset, word++ % HD_PATCH_WORDS,
                       HD_MIN(bytes, 8)});
}

static bool refresh_word(hd_cuda_player *p, const source *from, uint64_t *word) {
  if (from->formula) return hd_formula_update(from->formula, p->slot->scalars, &p->registers, word);
  uint64_t before = *word;
  *word = (uintptr_t)p->slot->bases[from->allocation];
  return *word != before;
}

static bool refresh(hd_cuda_player *p, page *own) {
  bool has_changed = false;
  for (const source *s = own->sources.items; s < own->sources.items + own->sources.count; s++)
    has_changed |= refresh_word(p, s, &own->words[s->word]);
  return has_changed;
}

static size_t place_page(hd_cuda_player *p, page *own, char *image, char *base, size_t offset) {
  refresh(p, own);
  for (hd_patch *patch = own->patches.items; patch < own->patches.items + own->patches.count;
       patch++) {
    memcpy(image + patch->address, &own->words[patch->word], patch->bytes);
    patch->address += (uintptr_t)base;
  }
  own->uploaded = base + offset;
  memcpy(image + offset, own->patches.items, own->patches.count * sizeof(hd_patch));
  return offset + own->patches.count * sizeof(hd_patch);
}

static bool varies(const hd_cuda_player *p, const hd_table_field *field) {
  uint32_t allocation = field->use ? field->use->address.allocation : HD_NONE;
  return field->formula || (allocation != HD_NONE && p->layout->is_callers[allocation]);
}

static hd_status upload(hd_cuda_player *p, uint32_t d, hd_arena *arena, hd_error *err) {
  const hd_arg_table *table = &p->code->tables[d];
  hd_cuda_device *device = &p->devices[d];
  struct hd_cuda_patches *all = p->slot->patches[d] = HD_NEW(arena, struct hd_cuda_patches);
  const hd_table_field *first = table->fields.items, *end = first + table->fields.count;
  for (const hd_table_field *field = first; field < end; field++)
    if (varies(p, field)) add_patches(all, field, arena);
  size_t bytes = table->bytes.size, offset = bytes;
  for (uint32_t i = 0; i < all->pages.count; i++)
    bytes += all->pages.items[i]->patches.count * sizeof(hd_patch);
  char *image = HD_NEW_ARRAY(arena, char, bytes);
  memcpy(image, table->bytes.data, table->bytes.size);
  for (const hd_table_field *field = first; field < end; field++) {
    char *pointer = field->use ? hd_use_pointer(field->use, p->slot->bases) : NULL;
    if (pointer) memcpy(image + field->offset, &pointer, sizeof pointer);
  }
  HD_TRY(hd_cuda_use(p, d, err));
  // A chain prefetches past its last row.
  HD_CUDA(p->cuda, err, cudaMalloc, (void **)&p->slot->tables[d], bytes + HD_ALIGNMENT);
  for (uint32_t i = 0; i < all->pages.count; i++)
    offset = place_page(p, all->pages.items[i], image, p->slot->tables[d], offset);
  HD_CUDA(p->cuda, err, cudaMemcpyAsync, p->slot->tables[d], image, bytes, cudaMemcpyDefault,
          device->stream);
  return all->pages.count ? hd_cuda_load_function(p, d, table->patcher, err) : HEDDLE_OK;
}

hd_status hd_cuda_upload_arg_tables(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  for (uint32_t d = 0; d < p->plan->machine.device_count; d++)
    if (p->code->tables[d].bytes.size) HD_TRY(upload(p, d, arena, err));
  return HEDDLE_OK;
}

static hd_status send_page(hd_cuda_player *p, uint32_t d, page *own, hd_error *err) {
  void *args[] = {&own->uploaded, &own->patches.count, own->words};
  cudaLaunchConfig_t config = {
      .gridDim = {(own->patches.count + PATCH_THREADS - 1) / PATCH_THREADS, 1, 1},
      .blockDim = {PATCH_THREADS, 1, 1},
      .stream = p->devices[d].stream};
  HD_TRY(hd_cuda_use(p, d, err));
  HD_CUDA(p->cuda, err, cudaLaunchKernelExC, &config,
          p->devices[d].functions[p->code->tables[d].patcher], args);
  return HEDDLE_OK;
}

hd_status hd_cuda_patch_arg_tables(hd_cuda_player *p, hd_error *err) {
  for (uint32_t d = 0; d < p->plan->machine.device_count; d++) {
    const struct hd_cuda_patches *all = p->slot->patches[d];
    uint32_t launcher = hd_cuda_launcher(p, d);
    for (uint32_t i = 0; all && i < all->pages.count; i++) {
      if (!refresh(p, all->pages.items[i])) continue;
      HD_TRY(hd_cuda_tie(p, launcher, d, err));
      HD_TRY(send_page(p, d, all->pages.items[i], err));
      HD_TRY(hd_cuda_tie(p, d, launcher, err));
    }
  }
  return HEDDLE_OK;
}
