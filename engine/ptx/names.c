// Declarations, and what a name stands for. A register of a family such as `%r<9>`, a function, and
// a variable in shared memory each get their place when they are first used.
#include <stdlib.h>
#include <string.h>

#include "engine/ptx/decoder.h"

// A GPU's limits.
enum { MOST_FRAME_BYTES = 512 << 10, MOST_STATIC_SHARED_BYTES = 256 << 10, MOST_ALIGNMENT = 4096 };

hd_ptx_value hd_ptx_new_register(hd_ptx_decoder *d, const char *name, uint32_t bits) {
  HD_PUSH(d->arena, d->kernel->registers, (hd_ptx_register){name, (uint8_t)bits});
  return hd_ptx_register_value(d, d->kernel->registers.count - 1);
}

static void define_in(hd_ptx_decoder *d, hd_ptx_scope *scope, const char *text, hd_ptx_name name) {
  *hd_table_name_slot(&scope->ids, text, d->scratch) = d->names.count;
  HD_PUSH(d->scratch, d->names, name);
}

void hd_ptx_define(hd_ptx_decoder *d, const char *text, hd_ptx_name name) {
  define_in(d, d->scope, text, name);
}

const hd_ptx_name *hd_ptx_look_up(const hd_ptx_decoder *d, const hd_ptx_scope *scope,
                                  const char *text) {
  for (; scope; scope = scope->outer) {
    uint32_t id = hd_table_get_name(&scope->ids, text);
    if (id != HD_NONE) return &d->names.items[id];
  }
  return NULL;
}

// A family is kept under its prefix and a '<'.
static void add_from_family(hd_ptx_decoder *d, hd_ptx_scope *scope, const char *text) {
  enum { MOST_DIGITS = 10 };
  size_t length = strlen(text);
  for (size_t end = length; end > 1 && length - end < MOST_DIGITS && hd_is_digit(text[--end]);) {
    char key[64];
    if (end >= sizeof key) return;
    memcpy(key, text, end);
    key[end] = '<';
    uint32_t id = hd_table_get(&scope->ids, key, end + 1);
    if (id == HD_NONE || strtoull(text + end, NULL, 10) >= d->names.items[id].number) continue;
    define_in(d, scope, text,
              (hd_ptx_name){.kind = HD_NAMES_REGISTER,
                            .number = hd_ptx_new_register(d, text, d->names.items[id].bytes).id});
    return;
  }
}

uint32_t hd_ptx_need_function(hd_ptx_decoder *d, const hd_ptx_item *item) {
  uint32_t *id = &d->function_ids[item - d->kernel->module->ptx->items.items];
  if (*id != HD_NONE) return *id;
  HD_PUSH(d->arena, d->kernel->functions, (hd_ptx_function){.item = item});
  return *id = d->kernel->functions.count - 1;
}

static hd_status place_shared(hd_ptx_decoder *d, uint64_t bytes, uint32_t alignment,
                              uint32_t *address) {
  uint64_t start = hd_round_up(d->shared_bytes, alignment);
  if (bytes > MOST_STATIC_SHARED_BYTES || start + bytes > MOST_STATIC_SHARED_BYTES)
    return HD_REFUSE(d, "it has more shared memory than a GPU");
  d->shared_bytes = (uint32_t)(start + bytes);
  *address = (uint32_t)start;
  return HEDDLE_OK;
}

static hd_status resolve_global(hd_ptx_decoder *d, uint32_t id, hd_ptx_name *out) {
  const hd_ptx_module *module = d->kernel->module;
  const hd_ptx_global *global = &module->globals.items[id];
  *out = (hd_ptx_name){HD_NAMES_ADDRESS, global->space,
                       hd_region_address((uint64_t)module->first_region + id), 0};
  if (global->space == HD_GENERIC)
    return HD_REFUSE(d, "it uses the texture or surface '%s'", global->name);
  if (global->space != HD_SHARED)
    return global->is_extern
               ? HD_REFUSE(d, "it uses '%s', which is defined elsewhere", global->name)
               : HEDDLE_OK;
  if (global->is_extern)
    out->kind = HD_NAMES_DYNAMIC_SHARED;
  else if (d->shared_addresses[id] == HD_NONE)
    HD_TRY(place_shared(d, global->bytes, global->alignment, &d->shared_addresses[id]));
  out->number = d->shared_addresses[id];
  return HEDDLE_OK;
}

hd_status hd_ptx_resolve(hd_ptx_decoder *d, const char *text, hd_ptx_name *out) {
  for (hd_ptx_scope *scope = d->scope; scope; scope = scope->outer) {
    if (hd_table_get_name(&scope->ids, text) == HD_NONE) add_from_family(d, scope, text);
    uint32_t id = hd_table_get_name(&scope->ids, text);
    if (id == HD_NONE) continue;
    *out = d->names.items[id];
    return HEDDLE_OK;
  }
  const hd_ptx_module *module = d->kernel->module;
  uint32_t id = hd_table_get_name(&module->ids, text);
  if (id != HD_NONE) return resolve_global(d, id, out);
  const hd_ptx_item *item = hd_ptx_find(module->ptx, text);
  if (!item)
    return HD_REFUSE(d, "it uses the %s '%s'", *text == '%' ? "register" : "unknown name", text);
  *out = (hd_ptx_name){
      HD_NAMES_ADDRESS, HD_GLOBAL,
      hd_region_address(HD_REGION_CODE) + (uint64_t)(item - module->ptx->items.items), 0};
  return HEDDLE_OK;
}

hd_status hd_ptx_reserve(hd_ptx_decoder *d, uint64_t bytes, uint32_t alignment, uint32_t *offset) {
  uint64_t start = hd_round_up(d->frame_bytes, alignment);
  if (alignment > MOST_ALIGNMENT || alignment & (alignment - 1))
    return HD_REFUSE(d, "it asks for an alignment of %u bytes", alignment);
  if (bytes > MOST_FRAME_BYTES || start + bytes > MOST_FRAME_BYTES)
    return HD_REFUSE(d, "it has more local memory than a GPU");
  hd_ptx_function *function = &d->kernel->functions.items[d->function];
  *offset = (uint32_t)start;
  d->frame_bytes = (uint32_t)(start + bytes);
  function->frame_bytes = HD_MAX(function->frame_bytes, d->frame_bytes);
  d->kernel->frame_alignment = HD_MAX(d->kernel->frame_alignment, alignment);
  return HEDDLE_OK;
}

static hd_status declare_registers(hd_ptx_decoder *d, hd_ptx_tokens specifiers,
                                   hd_ptx_tokens declarator) {
  const char *name = hd_ptx_text(declarator, 0),
             *last = hd_ptx_text(specifiers, specifiers.count - 1);
  uint32_t bits = hd_ptx_type_bits(hd_ptx_find_type(last));
  if (!bits || specifiers.count != 2)
    return HD_REFUSE(d, "it has registers of the type '%s%s'",
                     specifiers.count > 2 ? specifiers.items[1].text : "", last);
  if (hd_equal(hd_ptx_text(declarator, 1), "<"))
    hd_ptx_define(d, hd_format(d->scratch, "%s<", name),
                  (hd_ptx_name){.kind = HD_NAMES_REGISTERS,
                                .number = strtoull(hd_ptx_text(declarator, 2), NULL, 0),
                                .bytes = bits});
  else
    hd_ptx_define(
        d, name,
        (hd_ptx_name){.kind = HD_NAMES_REGISTER, .number = hd_ptx_new_register(d, name, bits).id});
  return HEDDLE_OK;
}

static hd_status declare_variable(hd_ptx_decoder *d, hd_ptx_tokens specifiers,
                                  hd_ptx_tokens declarator) {
  hd_ptx_variable element = hd_ptx_declared(specifiers), array = hd_ptx_declared(declarator);
  uint64_t bytes = element.bytes * array.bytes;
  uint32_t place = 0;
  hd_ptx_name name = {HD_NAMES_FRAME_SLOT, HD_LOCAL, 0, (uint32_t)bytes};
  if (hd_ptx_has(specifiers, ".shared")) {
    name = (hd_ptx_name){
        hd_ptx_has(specifiers, ".extern") ? HD_NAMES_DYNAMIC_SHARED : HD_NAMES_ADDRESS, HD_SHARED,
        0, 0};
    if (name.kind == HD_NAMES_ADDRESS) HD_TRY(place_shared(d, bytes, element.alignment, &place));
  } else if (hd_ptx_has(specifiers, ".local") || hd_ptx_has(specifiers, ".param")) {
    HD_TRY(hd_ptx_reserve(d, bytes, element.alignment, &place));
  } else {
    return HD_REFUSE(d, "it has '%s' inside a function", hd_ptx_text(specifiers, 0));
  }
  name.number = place;
  hd_ptx_define(d, array.name, name);
  return HEDDLE_OK;
}

hd_status hd_ptx_declare(hd_ptx_decoder *d, hd_ptx_tokens declaration) {
  hd_ptx_tokens specifiers = hd_ptx_specifiers(declaration);
  for (uint32_t first = specifiers.count; first < declaration.count;) {
    hd_ptx_tokens declarator = hd_ptx_declarator(declaration, first);
    HD_TRY((hd_ptx_has(specifiers, ".reg") ? declare_registers : declare_variable)(d, specifiers,
                                                                                   declarator));
    first += declarator.count + 1;
  }
  return HEDDLE_OK;
}
