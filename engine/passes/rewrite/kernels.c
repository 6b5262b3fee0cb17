// Describes a unit's merged kernel. Units with equal descriptions share one, so arguments stay
// parameters.
#include <string.h>

#include "engine/footprint/footprint.h"
#include "engine/passes/rewrite/merging.h"

// Assembling this much takes some seconds, once.
enum { MOST_STATEMENTS = 24000 };

// What an argument must have to share a parameter.
typedef struct {
  uint64_t words[2];
  uint32_t allocation, bytes;
} argument_key;

// The assembler then sees that members compute the same index or address. Other numbers are left
// apart, as their being equal by chance would make another kernel.
static bool find_key(const hd_unit_member *member, const hd_arg *arg, uint32_t offset,
                     argument_key *out) {
  *out = (argument_key){.allocation = HD_NONE, .bytes = arg->bytes};
  if (arg->kind == HD_ARG_VALUE) {
    memcpy(out->words, &arg->value, HD_MIN(arg->bytes, sizeof out->words));
    return hd_slice_reads(member->footprint->slice, offset);
  }
  if (arg->kind != HD_ARG_ADDRESS) return false;
  hd_address address = member->step->uses[arg->access].address;
  out->allocation = address.allocation;
  out->words[0] = address.offset + (uint64_t)arg->shift_bytes;
  return true;
}

// Two numbers of one member stay apart too, or the assembler could work out more of its code than
// it does alone.
static void assign_params(hd_merged_body *bodies, hd_arena *arena, hd_unit *unit) {
  hd_table known = {0};
  hd_ids takers = {0};  // By parameter: the latest member.
  for (uint32_t m = 0; m < unit->members.count; m++) {
    const hd_launch *launch = unit->members.items[m].step->launch;
    uint32_t *params = HD_NEW_ARRAY(arena, uint32_t, launch->arg_count), offset = 0;
    for (uint32_t a = 0; a < launch->arg_count; offset += hd_argument_stride(&launch->args[a++])) {
      argument_key key;
      uint32_t none = HD_NONE, *id = &none;
      if (unit->members.count > 1 &&
          find_key(&unit->members.items[m], &launch->args[a], offset, &key))
        id = hd_table_slot(&known, &key, sizeof key, arena);
      if (*id != HD_NONE && takers.items[*id] == m && launch->args[a].kind == HD_ARG_VALUE)
        *(id = &none) = HD_NONE;
      if (*id == HD_NONE) {
        *id = takers.count;
        HD_PUSH(arena, takers, m);
      }
      takers.items[params[a] = *id] = m;
    }
    bodies[m].params = params;
    bodies[m].arg_count = launch->arg_count;
  }
  unit->kernel.param_count = takers.count;
}

void hd_draft_kernel(const hd_merger *merger, hd_arena *arena, hd_unit *unit) {
  hd_merged_body *bodies = HD_NEW_ARRAY(arena, hd_merged_body, unit->members.count);
  unit->kernel = (hd_merged_kernel){
      .bodies = bodies, .body_count = unit->members.count, .coarsening = 1, .packing = 1};
  memcpy(unit->kernel.block, hd_unit_launch(unit)->block, sizeof unit->kernel.block);
  for (uint32_t m = 0; m < unit->members.count; m++) {
    const hd_unit_member *member = &unit->members.items[m];
    bodies[m] =
        (hd_merged_body){.function = member->step->launch->kernel,
                         .follows_barrier = member->follows_barrier,
                         .keeps_branches = !member->footprint || !member->legality->is_straight};
  }
  assign_params(bodies, arena, unit);
  hd_assign_cells(merger, bodies, arena, unit);
}

static uint32_t site_count(const hd_merger *merger, const hd_merged_body *body) {
  return body->accesses ? merger->lowered->legality[body->function].sites.count : 0;
}

static hd_text describe(const hd_merger *merger, const hd_merged_kernel *k, hd_arena *arena) {
  hd_text key = hd_text_new(arena);
  const uint64_t head[] = {k->block[0], k->block[1],   k->block[2], k->dead_cells,
                           k->axis,     k->coarsening, k->packing};
  hd_text_append(&key, (const char *)head, sizeof head);
  for (const hd_merged_body *body = k->bodies; body < k->bodies + k->body_count; body++) {
    const uint32_t own[] = {body->function, body->follows_barrier, body->keeps_branches,
                            site_count(merger, body)};
    hd_text_append(&key, (const char *)own, sizeof own);
    hd_text_append(&key, (const char *)body->params, body->arg_count * sizeof *body->params);
    if (body->accesses)
      hd_text_append(&key, (const char *)body->accesses, own[3] * sizeof *body->accesses);
  }
  return key;
}

const hd_merged_kernel *hd_keep_kernel(hd_merger *merger, const hd_merged_kernel *kernel,
                                       hd_arena *scratch) {
  hd_text key = describe(merger, kernel, scratch);
  uint32_t id = hd_table_get(&merger->kernel_ids, key.chars, key.length), added_count = 0;
  if (id != HD_NONE) return merger->kernels.items[id];
  for (uint32_t b = 0; b < kernel->body_count; b++)
    added_count += (kernel->coarsening - !b) *
                   merger->lowered->legality[kernel->bodies[b].function].statement_count;
  if (added_count > MOST_STATEMENTS - merger->statement_count) return NULL;
  merger->statement_count += added_count;
  hd_merged_kernel *kept = HD_COPY_ARRAY(merger->arena, hd_merged_kernel, kernel, 1);
  hd_merged_body *bodies =
      HD_COPY_ARRAY(merger->arena, hd_merged_body, kernel->bodies, kernel->body_count);
  for (hd_merged_body *body = bodies; body < bodies + kernel->body_count; body++) {
    body->params = HD_COPY_ARRAY(merger->arena, uint32_t, body->params, body->arg_count);
    if (body->accesses)
      body->accesses =
          HD_COPY_ARRAY(merger->arena, hd_merged_access, body->accesses, site_count(merger, body));
  }
  kept->bodies = bodies;
  *hd_table_slot(&merger->kernel_ids, key.chars, key.length, merger->arena) = merger->kernels.count;
  HD_PUSH(merger->arena, merger->kernels, kept);
  return kept;
}
