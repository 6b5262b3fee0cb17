// Turns the address of a load, a store or an atomic into sections.
#include <stdlib.h>

#include "engine/footprint/machine.h"

enum { MOST_SECTIONS = 8192, MOST_STORES_LOOKED_AT = 16, LINE_BYTES = 128, WARP_THREADS = 32 };
// No buffer is nearly this large.
static const int64_t REACH_BYTES = INT64_C(1) << 56;

static uint32_t bytes_of(const hd_ptx_instruction *i) {
  return i->op == HD_PTX_COPY_ASYNC ? (uint32_t)i->sources[2].value : hd_ptx_access_bytes(i);
}

static void set_strides(hd_section *section, const hd_lattice *lattice, hd_range range) {
  hd_wide last = lattice->first;
  for (uint32_t k = 0; k < lattice->count; k++)
    last += lattice->steps[k].size * lattice->steps[k].last;
  hd_range reach = {-REACH_BYTES, REACH_BYTES}, hull = {lattice->first, last};
  if (lattice->count > HD_MOST_STRIDES || !hd_range_is_within(hull, reach)) {
    // An address wraps around, so one that is out of reach may be anywhere.
    section->is_unknown |= !hd_range_is_within(range, reach);
    if (!hd_range_is_within(range, reach)) range = reach;
    section->is_exact = false;
    section->strides[section->stride_count++] = (hd_stride){1, (int64_t)(range.hi - range.lo + 1)};
    hull = range;
  } else {
    for (uint32_t k = 0; k < lattice->count; k++)
      section->strides[section->stride_count++] =
          (hd_stride){(int64_t)lattice->steps[k].size, (int64_t)lattice->steps[k].last + 1};
  }
  section->origin = (int64_t)hull.lo;
  hull = hd_range_meet(hull, range);
  section->first = (int64_t)hull.lo;
  section->last = (int64_t)hull.hi;
}

// A repeat is of an access that has sections already, so it is wanted only if it is exact.
static void add_sections(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                         const hd_symbolic *address, bool is_repeat) {
  const hd_condition *condition = &m->path->condition;
  hd_affine form = hd_substitute(&m->symbols, condition, &address->form);
  hd_lattice lattice = hd_lattice_of(&m->symbols, condition, &form);
  hd_range range = hd_range_by(&m->symbols, condition, &form, 0);
  uint64_t pointers = address->pointers;
  m->fuel -= 4;
  if (lattice.is_empty || range.lo > range.hi) return;
  hd_lattice_add(&lattice, 1, (hd_range){0, bytes_of(i) - 1});
  range.hi += bytes_of(i) - 1;
  hd_section section = {.instruction = i,
                        .mode = hd_access_mode(i),
                        .is_exact = lattice.is_exact && !(pointers & (pointers - 1)) &&
                                    !(i->op == HD_PTX_COPY_ASYNC && i->source_count > 3),
                        .is_unknown = hd_kind_of(&m->symbols, &form) == HD_DATA};
  set_strides(&section, &lattice, range);
  section.is_update =
      i->op == HD_PTX_ST &&
      (is_repeat || hd_has_accessed(m->path->loads, NULL, &(hd_made_access){NULL, i, *address}));
  section.depends_on_data =
      !section.is_exact && hd_condition_kind(&m->symbols, condition) == HD_DATA;
  section.is_reached =
      section.is_exact ||
      (section.mode & HD_WRITE && !section.depends_on_data && !(pointers & (pointers - 1)) &&
       hd_lattice_of(&m->symbols, condition, &(hd_affine){0}).is_exact);
  if ((is_repeat && !section.is_exact) || section.first > section.last) return;
  for (pointers &= ~HD_OTHER_POINTER; pointers; pointers &= pointers - 1) {
    section.pointer = (uint32_t)__builtin_ctzll(pointers);
    HD_PUSH(m->arena, m->found.sections, section);
  }
  m->symbols.is_overwhelmed |= m->found.sections.count > MOST_SECTIONS;
}

bool hd_has_accessed(const hd_made_access *stores, const hd_made_access *end,
                     const hd_made_access *wanted) {
  for (uint32_t left = MOST_STORES_LOOKED_AT; stores && stores != end && left--;
       stores = stores->earlier)
    if (hd_same_value(&stores->address, &wanted->address) &&
        bytes_of(stores->instruction) >= bytes_of(wanted->instruction))
      return true;
  return false;
}

// Two addresses that may each be from one of several pointers need not be the same.
static void remember(hd_symbolic_machine *m, hd_made_access store) {
  if (store.address.pointers & (store.address.pointers - 1)) return;
  const hd_made_access **list =
      store.instruction->op == HD_PTX_ST ? &m->path->stores : &m->path->loads;
  store.earlier = *list;
  *list = HD_COPY_ARRAY(m->arena, hd_made_access, &store, 1);
}

void hd_note_store(hd_symbolic_machine *m, const hd_made_access *store) {
  add_sections(m, store->instruction, &store->address, true);
  remember(m, *store);
}

// How many lines of the cache a warp's access is in. The threads of a warp differ most in x.
static double count_lines(const hd_symbolic_machine *m, const hd_affine *address) {
  double lines = 1, threads = WARP_THREADS;
  if (hd_kind_of(&m->symbols, address) == HD_DATA) return WARP_THREADS / 2.0;
  for (uint32_t axis = 0; axis < 3; axis++) {
    double count = HD_MIN(m->query->sizes[axis], threads);
    int64_t step =
        m->indices[axis].count ? hd_affine_factor(address, m->indices[axis].symbols[0]) : 0;
    lines *= 1 + (count - 1) * (double)HD_MIN(labs(step), LINE_BYTES) / LINE_BYTES;
    threads /= count;
  }
  return lines;
}

// Whether an address that comes from no pointer may be of anything but the module's variables.
static bool is_foreign(hd_symbolic_machine *m, const hd_affine *address) {
  const hd_ptx_module *module = m->slice->kernel->module;
  for (uint32_t k = 0; k < address->count; k++)
    if (address->factors[k] == 1 && m->symbols.all.items[address->symbols[k]].range.hi == INT64_MAX)
      return true;
  return address->constant >> HD_REGION_BITS >= module->first_region + module->globals.count;
}

// A copy whose size is a register may read nothing, at an address that is not valid.
static bool copies_nothing(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  if (i->op != HD_PTX_COPY_ASYNC || i->source_count < 4) return false;
  const hd_symbolic *size = hd_operand(m, i->sources[3]);
  if (i->sources[3].bits == 1) return hd_holds(m, size);
  return !size->form.count && !size->form.constant;
}

void hd_note_access(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  uint32_t at = i->op == HD_PTX_COPY_ASYNC;
  if (copies_nothing(m, i)) return;
  hd_made_access access = {NULL, i, *hd_operand(m, i->sources[at])};
  hd_affine *form = &access.address.form;
  form->constant += (int64_t)i->offsets[at];
  m->found.work.lines += m->path->weight / WARP_THREADS * count_lines(m, form);
  m->found.work.bytes += m->path->weight * bytes_of(i);
  hd_note_function(m, i, &access.address);
  if (!access.address.pointers) {
    m->found.follows_other_pointer |= is_foreign(m, form);
    return;
  }
  if (i->op != HD_PTX_ATOM && hd_has_accessed(m->path->stores, NULL, &access)) return;
  add_sections(m, i, &access.address, false);
  if (i->op == HD_PTX_ST || i->op == HD_PTX_LD) remember(m, access);
}
