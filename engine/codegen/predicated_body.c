// The copies of a body are interleaved, as blocks may be on a GPU, so all their loads are under way
// at once. That needs no proof that their stores do not meet.
#include "engine/codegen/merged_kernel.h"
#include "engine/ptx/analyses.h"
#include "engine/ptx/predication.h"

#define WRITE(w, ...) hd_text_printf(&(w)->module->text, __VA_ARGS__)

// One copy of the body.
typedef struct {
  hd_copier copier;
  uint32_t number;
  const char *guard;          // A register for a predicate that is used at once.
  const char **block_guards;  // By basic block that leads; NULL until an edge reaches it.
} copy;

typedef struct {
  hd_merged_writer *w;
  uint32_t member;
  hd_ptx_predicated code;
  const hd_merged_access *next_access;
  uint32_t *guards;  // By basic block that leads: the value number of its predicate.
  copy *copies, *end;
} body_writer;

// A cpu device tells the member and the block of a fault by these.
static void note_place(const hd_merged_writer *w, uint32_t member, uint32_t number) {
  char axis = "xyz"[w->kernel->axis];
  if (w->module->has_lines)
    WRITE(w, " mov.u64 $hd_row, %u;\n mov.u32 $hd_ctaid_%c, $hd%u_ctaid_%c;\n", member, axis,
          number, axis);
}

// ---- Predicates

// Where `outer` holds, and the statement's own guard does, or with `is_negated` does not.
static const char *combine(const body_writer *b, const copy *c, const char *outer,
                           const hd_ptx_statement *s, bool is_negated) {
  if (!s || !s->opcode) return outer;
  WRITE(b->w, " %s.pred %s, ", is_negated != (s->opcode == 3) ? "not" : "mov", c->guard);
  hd_copy_tokens(&c->copier, (hd_ptx_tokens){&s->tokens.items[s->opcode - 1], 1});
  WRITE(b->w, ";\n and.pred %s, %s, %s;\n", c->guard, c->guard, outer);
  return c->guard;
}

static void follow_edge(const body_writer *b, const hd_ptx_block *from, bool is_jump) {
  hd_value_numbers *values = &b->w->values;
  uint32_t to = is_jump ? from->target : from->next;
  if (to >= b->code.blocks.count || b->code.blocks.items[to].leader != to) return;
  uint32_t number = hd_number_guard(values, b->guards[from->leader], from->jump, !is_jump);
  b->guards[to] =
      b->copies->block_guards[to] ? hd_number_either(values, b->guards[to], number) : number;
  for (const copy *c = b->copies; c < b->end; c++) {
    const char *edge = combine(b, c, c->block_guards[from->leader], from->jump, !is_jump),
               *name = c->block_guards[to];
    if (name) {
      WRITE(b->w, " or.pred %s, %s, %s;\n", name, name, edge);
      continue;
    }
    name = c->block_guards[to] =
        hd_format(b->w->scratch, "$hd%u_in%u_%u", c->number, b->member, to);
    WRITE(b->w, " .reg .pred %s;\n mov.pred %s, %s;\n", name, name, edge);
  }
}

// A load under a predicate must not be the first to set its registers. ptxas 13.0 then takes them
// to be set in all threads, and uses them for a later load that has the same address but another
// guard.
static void clear_results(const body_writer *b, const copy *c, const hd_ptx_statement *load) {
  const hd_ptx_item *entry = c->copier.body->entry;
  hd_ptx_tokens results = hd_ptx_operand(load, 0);
  for (uint32_t i = 0; !b->code.overwrites[load - entry->body.items] && i < results.count; i++) {
    if (*results.items[i].text != '%') continue;
    WRITE(b->w, " mov.b%u ", hd_ptx_register_bits(entry, results.items[i].text));
    hd_copy_tokens(&c->copier, (hd_ptx_tokens){results.items + i, 1});
    WRITE(b->w, ", 0;\n");
  }
}

// ---- Cells

void hd_flush_cells(hd_merged_writer *w, uint64_t cells) {
  for (uint64_t left = cells & w->open_cells; left; left &= left - 1) {
    uint32_t id = (uint32_t)__builtin_ctzll(left), count = w->cells[id].lane_count;
    hd_copy_line(&w->cells[id].copier, w->cells[id].store);
    for (uint32_t c = 0; c < w->kernel->coarsening; c++) {
      note_place(w, w->cells[id].member, c);
      WRITE(w, " setp.ne.u32 $hd_p, $hd%u_set%u, 0;\n @$hd_p st.global%s.b%u [$hd%u_at%u], %s", c,
            id,
            count == 4   ? ".v4"
            : count == 2 ? ".v2"
                         : "",
            w->cells[id].bits, c, id, count > 1 ? "{" : "");
      for (uint32_t lane = 0; lane < count; lane++)
        WRITE(w, "%s$hd%u_cell%u_%u", lane ? ", " : "", c, id, lane);
      WRITE(w, "%s;\n", count > 1 ? "}" : "");
    }
  }
  w->open_cells &= ~cells;
}

// Of `{a, b}`, or of an operand that is no vector. None past the last.
static hd_ptx_tokens lane_of(hd_ptx_tokens operand, uint32_t lane) {
  uint32_t is_vector = *operand.items->text == '{';
  hd_ptx_statement list = {.tokens = {operand.items + is_vector, operand.count - 2 * is_vector}};
  return hd_ptx_operand(&list, lane);
}

static const char *type_of(const hd_ptx_statement *s) {
  uint32_t i = s->operands - 1;
  while (!hd_ends_with(s->tokens.items[i].text, "32") &&
         !hd_ends_with(s->tokens.items[i].text, "64"))
    i--;
  return s->tokens.items[i].text;
}

// Whether it is set is a number, which loads compare with a zero that the assembler cannot see. As
// a predicate, it would meet the same guard twice in one expression, and ptxas 13.0 has been seen
// to reduce `(a || b) && b` to false there.
static void open_cell(hd_merged_writer *w, uint32_t id, const hd_ptx_statement *store) {
  w->cells[id].bits = hd_ends_with(type_of(store), "64") ? 64 : 32;
  while (lane_of(hd_ptx_operand(store, 1), w->cells[id].lane_count).count)
    w->cells[id].lane_count++;
  for (uint32_t c = 0; c < w->kernel->coarsening; c++)
    WRITE(w, " .reg .b32 $hd%u_set%u;\n .reg .b64 $hd%u_at%u;\n .reg .b%u $hd%u_cell%u_<%u>;\n", c,
          id, c, id, w->cells[id].bits, c, id, w->cells[id].lane_count);
}

// Until it is set, a cell may hold anything. So a store that `is_certain` to be made wherever the
// cell is set needs no guard.
static void store_in_cell(const body_writer *b, const copy *c, const hd_ptx_statement *s,
                          const char *guard, uint32_t id, bool is_certain) {
  hd_merged_writer *w = b->w;
  const char *start = !is_certain ? hd_format(w->scratch, " @%s", guard) : "";
  hd_ptx_tokens address = hd_ptx_operand(s, 0);
  uint32_t offset = 2 + (*address.items[2].text == '+');
  WRITE(w, "%s add.s64 $hd%u_at%u, ", start, c->number, id);
  hd_copy_tokens(&c->copier, (hd_ptx_tokens){address.items + 1, 1});
  WRITE(w, address.count == 3 ? ", 0" : ", ");
  hd_copy_tokens(&c->copier, (hd_ptx_tokens){address.items + offset, address.count - 1 - offset});
  for (uint32_t lane = 0; lane < w->cells[id].lane_count; lane++) {
    WRITE(w, ";\n%s mov%s $hd%u_cell%u_%u, ", start, type_of(s), c->number, id, lane);
    hd_copy_tokens(&c->copier, lane_of(hd_ptx_operand(s, 1), lane));
  }
  if (!is_certain)
    WRITE(w, ";\n%s add.u32 $hd%u_set%u, $hd_zero32, 1;\n", start, c->number, id);
  else
    WRITE(w, ";\n selp.u32 $hd%u_set%u, 1, 0, %s;\n", c->number, id, guard);
}

// The assembler must not see where the value is from. It could work out an approximate function of
// a constant, or combine the two members' arithmetic, with other bits. The load itself is left out
// if the cell `is_certain` to be set.
static void load_from_cell(const body_writer *b, const copy *c, const hd_ptx_statement *s,
                           const char *guard, uint32_t id, bool is_certain) {
  const hd_merged_writer *w = b->w;
  const char *start =
      is_certain && !s->opcode && !b->code.overwrites[s - c->copier.body->entry->body.items]
          ? ""
          : " @$hd_p";
  if (is_certain) {
    WRITE(w, " mov.pred $hd_p, %s;\n", guard);
  } else {
    WRITE(w, " setp.eq.and.u32 $hd_p, $hd%u_set%u, $hd_zero32, %s;\n", c->number, id, guard);
    hd_copy_statement(&c->copier, s, "$hd_p");
    WRITE(w, " setp.ne.and.u32 $hd_p, $hd%u_set%u, $hd_zero32, %s;\n", c->number, id, guard);
  }
  for (uint32_t lane = 0; lane < w->cells[id].lane_count; lane++) {
    WRITE(w, "%s xor.b%u ", start, w->cells[id].bits);
    hd_copy_tokens(&c->copier, lane_of(hd_ptx_operand(s, 0), lane));
    WRITE(w, ", $hd%u_cell%u_%u, $hd_zero%u;\n", c->number, id, lane, w->cells[id].bits);
  }
}

// ---- Statements

static void write_access(body_writer *b, const hd_ptx_block *block, const hd_ptx_statement *s) {
  hd_merged_writer *w = b->w;
  const hd_merged_access *access = b->next_access && hd_ptx_is_site(s) ? b->next_access++ : NULL;
  uint32_t cell = access ? access->cell : HD_NONE;
  bool fills_cell = cell != HD_NONE && hd_ptx_is(s, "st");
  WRITE(w, "%s", w->prologue);
  w->prologue = "";
  if (access) hd_flush_cells(w, access->flushed);
  uint32_t number = hd_number_guard(&w->values, b->guards[block->leader], s, false);
  if (fills_cell && !(w->open_cells >> cell & 1)) {
    open_cell(w, cell, s);
    w->cells[cell].guard = number;
  }
  bool is_certain =
      cell != HD_NONE && (fills_cell ? hd_guard_implies(&w->values, w->cells[cell].guard, number)
                                     : hd_guard_implies(&w->values, number, w->cells[cell].guard));
  for (const copy *c = b->copies; c < b->end; c++) {
    const char *guard = combine(b, c, c->block_guards[block->leader], s, false);
    note_place(w, b->member, c->number);
    if (hd_ptx_is(s, "ld") && !is_certain) clear_results(b, c, s);
    if (cell == HD_NONE)
      hd_copy_statement(&c->copier, s, guard);
    else
      (fills_cell ? store_in_cell : load_from_cell)(b, c, s, guard, cell, is_certain);
  }
  if (hd_ptx_is(s, "ld")) hd_number_results(&w->values, &b->copies->copier, s, false);
  if (!fills_cell) return;
  w->open_cells |= UINT64_C(1) << cell;
  w->cells[cell].copier = b->copies->copier;
  w->cells[cell].store = s;
  w->cells[cell].guard = hd_number_either(&w->values, w->cells[cell].guard, number);
  w->cells[cell].member = b->member;
}

// One statement, or all that are in a pair of braces. Returns the next.
static uint32_t write_private(const body_writer *b, const hd_ptx_block *block, uint32_t first) {
  const hd_ptx_statement *body = b->copies->copier.body->entry->body.items;
  uint32_t i = first;
  for (const copy *c = b->copies; c < b->end; c++) {
    i = first;
    for (uint32_t depth = 0; i == first || depth; i++) {
      depth += (body[i].kind == HD_PTX_OPEN) - (body[i].kind == HD_PTX_CLOSE);
      if (body[i].kind == HD_PTX_LABEL || (body[i].kind == HD_PTX_DECLARATION && !depth)) continue;
      hd_copy_statement(&c->copier, &body[i],
                        b->code.overwrites[i]
                            ? combine(b, c, c->block_guards[block->leader], &body[i], false)
                            : NULL);
    }
  }
  for (const hd_ptx_statement *s = body + first; s < body + i; s++)
    if (s->kind == HD_PTX_INSTRUCTION)
      hd_number_results(&b->w->values, &b->copies->copier, s,
                        i == first + 1 && !s->opcode && !b->code.overwrites[first]);
  return i;
}

static void write_block(body_writer *b, const hd_ptx_block *block) {
  const hd_ptx_statement *body = b->copies->copier.body->entry->body.items;
  for (uint32_t i = block->first; i < block->end;)
    if (hd_ptx_is_plain_barrier(&body[i]))
      hd_copy_statement(&b->copies->copier, &body[i++], NULL);
    else if (body[i].kind == HD_PTX_INSTRUCTION && !hd_ptx_is_private(&body[i]))
      write_access(b, block, &body[i++]);
    else
      i = write_private(b, block, i);
  follow_edge(b, block, true);
  follow_edge(b, block, false);
}

// Its registers are declared first, as their blocks may have moved.
static copy open_copy(const body_writer *b, const hd_copier *copier, uint32_t number) {
  hd_arena *scratch = b->w->scratch;
  const hd_ptx_item *entry = copier->body->entry;
  copy made = {*copier, number, hd_format(scratch, "$hd%u_p", number),
               HD_NEW_ARRAY(scratch, const char *, b->code.blocks.count)};
  made.copier.register_prefix = hd_format(scratch, "%%hd%u_%u_", b->member, number);
  made.copier.block_prefix = hd_format(scratch, "$hd%u_", number);
  made.block_guards[0] = hd_format(scratch, "$hd%u_valid", number);
  for (uint32_t i = 0, depth = 0; i < entry->body.count; i++) {
    const hd_ptx_statement *s = &entry->body.items[i];
    depth += (s->kind == HD_PTX_OPEN) - (s->kind == HD_PTX_CLOSE);
    if (s->kind == HD_PTX_DECLARATION && !depth) hd_copy_statement(&made.copier, s, NULL);
  }
  return made;
}

void hd_write_predicated(hd_merged_writer *w, uint32_t member, const hd_copier *copier) {
  body_writer b = {.w = w,
                   .member = member,
                   .next_access = w->kernel->bodies[member].accesses,
                   .copies = HD_NEW_ARRAY(w->scratch, copy, w->kernel->coarsening)};
  hd_ptx_predicate(copier->body->entry, w->scratch, &b.code);
  b.guards = HD_NEW_ARRAY(w->scratch, uint32_t, b.code.blocks.count);
  w->values.registers = (hd_table){0};
  b.end = b.copies + w->kernel->coarsening;
  for (uint32_t c = 0; c < w->kernel->coarsening; c++) b.copies[c] = open_copy(&b, copier, c);
  for (uint32_t i = 0; i < b.code.blocks.count; i++) write_block(&b, &b.code.blocks.items[i]);
}
