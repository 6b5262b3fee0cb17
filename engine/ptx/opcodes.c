// The instructions that can be decoded, each with the types, the modifiers and the operands that it
// may have.
#include <string.h>

#include "engine/ptx/decoder.h"

typedef struct {
  const char *name;  // An opcode, or its start up to the modifier that tells it from another.
  hd_ptx_op op;
  // Its operands. Results come before the '=', and those after a '?' are optional.
  //   T  of its type             S  of its second type        W  of its type, or twice that with
  //   .wide u  a u32                   p  a predicate               a  an address V  a vector of
  //   its type    D  one result, or two as in `a|b` _  one that means nothing here, such as a cache
  //   policy
  const char *operands;
  // The kinds of its types: b bits, i integers, 8 of 8 bits, x pairs of integers, f f32 and f64, h
  // f16 and bf16, p predicates. A 2 says that it names two.
  const char *types;
  const char *modifiers;
} form;

#define ROUNDINGS " .rn .rz .rm .rp"
#define COMPARISONS                                                                            \
  " .eq .ne .lt .le .gt .ge .lo .ls .hi .hs .equ .neu .ltu .leu .gtu .geu .num .nan .and .or " \
  ".xor .ftz"
#define SPACES \
  " .global .const .local .param .param::entry .param::func .shared .shared::cta .shared::cluster"
#define ORDERS \
  " .weak .volatile .mmio .relaxed .acquire .release .acq_rel .sc .cta .cluster .gpu .gl .sys"
#define CACHING                                                                               \
  " .nc .ca .cg .cs .lu .cv .wb .wt .L1::evict_normal .L1::evict_unchanged .L1::evict_first " \
  ".L1::evict_last .L1::no_allocate"                                                          \
  " .L2::evict_normal .L2::evict_first .L2::evict_last .L2::64B .L2::128B .L2::256B "         \
  ".L2::cache_hint"
#define ATOMICS \
  " .and .or .xor .add .min .max .inc .dec .exch .cas .noftz .v2 .v4" SPACES ORDERS CACHING

// clang-format off
static const form FORMS[] = {
  {"mov", HD_PTX_MOV, "V=V", "bifp", ""},
  {"cvt", HD_PTX_CVT, "T=S?S", "i8fh2", ROUNDINGS " .rni .rzi .rmi .rpi .ftz .sat .relu .satfinite"},
  {"cvta", HD_PTX_CVTA, "T=T", "i", ".to" SPACES},
  {"isspacep", HD_PTX_ISSPACEP, "p=T", "", ".global .local .param .shared .shared::cta .shared::cluster"},
  {"add", HD_PTX_ADD, "T=TT", "ixfh", ROUNDINGS " .ftz .sat .cc"},
  {"sub", HD_PTX_SUB, "T=TT", "ifh", ROUNDINGS " .ftz .sat .cc"},
  {"mul", HD_PTX_MUL, "W=TT", "ifh", ROUNDINGS " .ftz .sat .lo .hi .wide"},
  {"mad", HD_PTX_MAD, "W=TTW", "if", ROUNDINGS " .ftz .sat .lo .hi .wide .cc"},
  {"fma", HD_PTX_MAD, "T=TTT", "fh", ROUNDINGS " .ftz .sat .relu"},
  {"addc", HD_PTX_ADD, "T=TT", "i", ".cc"},
  {"subc", HD_PTX_SUB, "T=TT", "i", ".cc"},
  {"madc", HD_PTX_MAD, "T=TTT", "i", ".lo .hi .cc"},
  {"mul24", HD_PTX_MUL24, "T=TT", "i", ".lo .hi"},
  {"mad24", HD_PTX_MAD24, "T=TTT", "i", ".lo .hi .sat"},
  {"sad", HD_PTX_SAD, "T=TTT", "i", ""},
  {"div", HD_PTX_DIV, "T=TT", "if", ROUNDINGS " .ftz .approx .full"},
  {"rem", HD_PTX_REM, "T=TT", "i", ""},
  {"abs", HD_PTX_ABS, "T=T", "ifh", ".ftz"},
  {"neg", HD_PTX_NEG, "T=T", "ifh", ".ftz"},
  {"min", HD_PTX_MIN, "T=TT", "ixfh", ".ftz .NaN .xorsign .abs .relu"},
  {"max", HD_PTX_MAX, "T=TT", "ixfh", ".ftz .NaN .xorsign .abs .relu"},
  {"dp4a", HD_PTX_DP4A, "u=uuu", "i2", ""},
  {"dp2a", HD_PTX_DP2A, "u=uuu", "i2", ".lo .hi"},
  {"popc", HD_PTX_POPC, "u=T", "b", ""},
  {"clz", HD_PTX_CLZ, "u=T", "b", ""},
  {"bfind", HD_PTX_BFIND, "u=T", "i", ".shiftamt"},
  {"fns", HD_PTX_FNS, "u=uuu", "b", ""},
  {"brev", HD_PTX_BREV, "T=T", "b", ""},
  {"bfe", HD_PTX_BFE, "T=Tuu", "i", ""},
  {"bfi", HD_PTX_BFI, "T=TTuu", "b", ""},
  {"bmsk", HD_PTX_BMSK, "u=uu", "b", ".clamp .wrap"},
  {"szext", HD_PTX_SZEXT, "T=Tu", "i", ".clamp .wrap"},
  {"and", HD_PTX_AND, "T=TT", "bp", ""},
  {"or", HD_PTX_OR, "T=TT", "bp", ""},
  {"xor", HD_PTX_XOR, "T=TT", "bp", ""},
  {"not", HD_PTX_NOT, "T=T", "bp", ""},
  {"cnot", HD_PTX_CNOT, "T=T", "b", ""},
  {"lop3", HD_PTX_LOP3, "u=uuuu", "b", ""},
  {"shf", HD_PTX_SHF, "u=uuu", "b", ".l .r .clamp .wrap"},
  {"shl", HD_PTX_SHL, "T=Tu", "b", ""},
  {"shr", HD_PTX_SHR, "T=Tu", "bi", ""},
  {"prmt", HD_PTX_PRMT, "u=uuu", "b", ".f4e .b4e .rc8 .ecl .ecr .rc16"},
  {"rcp", HD_PTX_RCP, "T=T", "f", ROUNDINGS " .ftz .approx"},
  {"sqrt", HD_PTX_SQRT, "T=T", "f", ROUNDINGS " .ftz .approx"},
  {"rsqrt", HD_PTX_RSQRT, "T=T", "f", ".ftz .approx"},
  {"sin", HD_PTX_SIN, "T=T", "f", ".ftz .approx"},
  {"cos", HD_PTX_COS, "T=T", "f", ".ftz .approx"},
  {"lg2", HD_PTX_LG2, "T=T", "f", ".ftz .approx"},
  {"ex2", HD_PTX_EX2, "T=T", "fh", ".ftz .approx"},
  {"tanh", HD_PTX_TANH, "T=T", "fh", ".approx"},
  {"testp", HD_PTX_TESTP, "p=T", "f", ".finite .infinite .number .notanumber .normal .subnormal"},
  {"copysign", HD_PTX_COPYSIGN, "T=TT", "f", ""},
  {"set", HD_PTX_SET, "T=SS?p", "bifh2", COMPARISONS},
  {"setp", HD_PTX_SETP, "D=TT?p", "bifh", COMPARISONS},
  {"selp", HD_PTX_SELP, "T=TTp", "bif", ""},
  {"slct", HD_PTX_SLCT, "T=TTS", "bif2", ".ftz"},
  {"ld", HD_PTX_LD, "V=a?_", "bi8f", ".v2 .v4" SPACES ORDERS CACHING},
  {"ldu", HD_PTX_LD, "V=a", "bi8f", ".v2 .v4 .global"},
  {"st", HD_PTX_ST, "=aV?_", "bi8f", ".v2 .v4" SPACES ORDERS CACHING},
  {"atom", HD_PTX_ATOM, "V=aV?T", "bifh", ATOMICS},
  {"red", HD_PTX_ATOM, "=aV?_", "bifh", ATOMICS},
  {"cp.async.commit_group", HD_PTX_NOTHING, "=", "", ""},
  {"cp.async.wait_group", HD_PTX_NOTHING, "=_", "", ""},
  {"cp.async.wait_all", HD_PTX_NOTHING, "=", "", ""},
  {"cp.async", HD_PTX_COPY_ASYNC, "=aau?u_", "", SPACES CACHING},
  {"membar", HD_PTX_FENCE, "=", "", ORDERS},
  {"fence", HD_PTX_FENCE, "=", "", ORDERS},
  {"prefetch", HD_PTX_NOTHING, "=_", "", ".L1 .L2" SPACES CACHING},
  {"prefetchu", HD_PTX_NOTHING, "=_", "", ".L1"},
  {"griddepcontrol", HD_PTX_NOTHING, "=", "", ".wait .launch_dependents"},
  {"pmevent", HD_PTX_NOTHING, "=_", "", ".mask"},
  {"mapa", HD_PTX_MAPA, "T=Tu", "i", SPACES},
  {"getctarank", HD_PTX_GETCTARANK, "u=T", "i", SPACES},
  {"activemask", HD_PTX_ACTIVEMASK, "u=", "b", ""},
  {"shfl.sync", HD_PTX_SHFL, "D=uuuu", "b", ".up .down .bfly .idx"},
  {"vote.sync", HD_PTX_VOTE, "T=pu", "bp", ".all .any .uni .ballot"},
  {"match", HD_PTX_MATCH, "D=Tu", "b", ".all .any .sync"},
  {"redux.sync", HD_PTX_REDUX, "T=Tu", "bi", ".add .min .max .and .or .xor"},
  {"elect.sync", HD_PTX_ELECT, "D=u", "", ""},
  {"bar.warp.sync", HD_PTX_SYNCWARP, "=u", "", ""},
  {"barrier.cluster", HD_PTX_CLUSTER_BARRIER, "=", "", ".arrive .wait .aligned" ORDERS},
  {"bar.red", HD_PTX_BARRIER, "T=uu?u", "ip", ".popc .and .or .aligned"},
  {"bar.cta.red", HD_PTX_BARRIER, "T=uu?u", "ip", ".popc .and .or .aligned"},
  {"barrier.red", HD_PTX_BARRIER, "T=uu?u", "ip", ".popc .and .or .aligned"},
  {"barrier.cta.red", HD_PTX_BARRIER, "T=uu?u", "ip", ".popc .and .or .aligned"},
  {"bar", HD_PTX_BARRIER, "=u?u", "", ".cta .sync .arrive"},
  {"barrier", HD_PTX_BARRIER, "=u?u", "", ".cta .sync .arrive .aligned"},
  {"nanosleep", HD_PTX_SLEEP, "=_", "i", ""},
  {"bra", HD_PTX_BRA, "=_", "", ".uni"},
  {"brx", HD_PTX_BRX, "=u_", "", ".idx .uni"},
  {"exit", HD_PTX_EXIT, "=", "", ""},
  {"trap", HD_PTX_TRAP, "=", "", ""},
  {"brkpt", HD_PTX_TRAP, "=", "", ""},
};

// In the order of their enums.
static const char *const FLAGS[] = {
  ".ftz", ".sat", ".satfinite", ".relu", ".approx", ".full", ".cc", ".NaN", ".xorsign", ".abs",
  ".shiftamt", ".clamp", ".to", ".arrive", NULL};
static const char *const MODES[] = {
  "", ".eq", ".ne", ".lt", ".le", ".gt", ".ge", ".lo", ".ls", ".hi", ".hs", ".equ", ".neu", ".ltu",
  ".leu", ".gtu", ".geu", ".num", ".nan", ".wide", ".l", ".r", ".and", ".or", ".xor", ".add", ".min",
  ".max", ".inc", ".dec", ".exch", ".cas", ".popc", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16",
  ".finite", ".infinite", ".number", ".notanumber", ".normal", ".subnormal", ".up", ".down", ".bfly",
  ".idx", ".all", ".any", ".uni", ".ballot", NULL};
// clang-format on

// ---- Modifiers

// The token after the form's name, or 0 where the statement does not start with that.
static uint32_t after_name(const hd_ptx_statement *s, const char *name) {
  for (uint32_t i = s->opcode; i < s->operands && hd_starts_with(name, hd_ptx_text(s->tokens, i));
       i++) {
    name += strlen(hd_ptx_text(s->tokens, i));
    if (!*name) return i + 1;
    if (*name != '.') break;
  }
  return 0;
}

static bool lists(const char *words, const char *word) {
  size_t length = strlen(word);
  for (const char *at = words; (at = strstr(at, word)); at++)
    if (at[length] == ' ' || !at[length]) return true;
  return false;
}

static char class_of(hd_ptx_type type) {
  if (hd_ptx_is_real(type)) return type.bits == 16 ? 'h' : 'f';
  return (char)(type.bits == 1             ? 'p'
                : type.bits == 8           ? '8'
                : type.is_pair             ? 'x'
                : type.kind == HD_PTX_BITS ? 'b'
                                           : 'i');
}

static void apply_modifier(const char *text, hd_ptx_instruction *to) {
  static const char *const ROUNDING[] = {".rn",  ".rz",  ".rm",  ".rp", ".rni",
                                         ".rzi", ".rmi", ".rpi", NULL};
  static const char *const SPACE[] = {".global", ".const", ".shared",
                                      ".local",  ".param", ".shared::cluster"};
  uint32_t flag = hd_find_word(FLAGS, text), rounding = hd_find_word(ROUNDING, text),
           mode = hd_find_word(MODES, text);
  if (flag != HD_NONE) to->flags |= 1U << flag;
  if (lists(".volatile .mmio .relaxed .acquire .release .cv", text))
    to->flags |= 1U << HD_DOT_STRONG;
  if (lists(".release .acq_rel", text)) to->flags |= 1U << HD_DOT_RELEASE;
  if (rounding != HD_NONE) {
    to->rounding = (hd_ptx_rounding)(rounding % 4);
    to->flags |= rounding / 4 << HD_DOT_INTEGRAL;
  }
  if (mode != HD_NONE) *(to->mode ? &to->second_mode : &to->mode) = (hd_ptx_mode)mode;
  if (lists(".v2 .v4", text)) to->length = (uint8_t)(text[2] - '0');
  for (uint32_t i = 0; i < HD_COUNT(SPACE); i++)
    if (hd_starts_with(text, SPACE[i])) to->space = (hd_ptx_space)(HD_GLOBAL + i);
}

static bool read_modifiers(const hd_ptx_statement *s, const form *f, hd_ptx_instruction *to) {
  uint32_t type_count = 0;
  for (uint32_t i = after_name(s, f->name); i < s->operands; i++) {
    const char *text = s->tokens.items[i].text;
    hd_ptx_type type = hd_ptx_find_type(text);
    if (type.bits ? !strchr(f->types, class_of(type)) : !lists(f->modifiers, text)) return false;
    if (!type.bits) apply_modifier(text, to);
    if (type.bits) to->source_type = type;
    if (type.bits && !type_count++) to->type = type;
  }
  bool is_too_wide = to->mode == HD_DOT_WIDE && to->type.bits > 32;
  bool packs_oddly = to->op == HD_PTX_CVT && to->source_type.is_pair;
  return type_count == (strchr(f->types, '2') ? 2U : *f->types != 0) && !is_too_wide &&
         !packs_oddly;
}

// ---- Operands

static hd_status read_one(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_type type, bool is_result,
                          hd_ptx_instruction *to) {
  if (is_result ? to->result_count == HD_MOST_RESULTS : to->source_count == HD_MOST_SOURCES)
    return HD_REFUSE(d, "it has too long a vector in '%s'", d->token->text);
  return is_result ? hd_ptx_read_result(d, tokens, &to->results[to->result_count++])
                   : hd_ptx_read_value(d, tokens, type, &to->sources[to->source_count++]);
}

static hd_status read_list(hd_ptx_decoder *d, hd_ptx_tokens tokens, char separator,
                           hd_ptx_type type, bool is_result, hd_ptx_instruction *to) {
  for (uint32_t first = 0, end = 0; end <= tokens.count; end++) {
    if (end < tokens.count && *tokens.items[end].text != separator) continue;
    HD_TRY(read_one(d, hd_ptx_slice(tokens, first, end), type, is_result, to));
    first = end + 1;
  }
  return HEDDLE_OK;
}

static hd_status read_operand(hd_ptx_decoder *d, hd_ptx_tokens tokens, char letter, bool is_result,
                              hd_ptx_instruction *to) {
  hd_ptx_type type = letter == 'S' ? to->source_type : to->type;
  if (letter == 'W' && to->mode == HD_DOT_WIDE) type.bits *= 2;
  if (letter == 'u') type = (hd_ptx_type){HD_PTX_UNSIGNED, 32, false};
  if (letter == 'p') type = (hd_ptx_type){HD_PTX_PREDICATE, 1, false};
  if (letter == '_') return HEDDLE_OK;
  if (letter == 'a') return hd_ptx_read_address(d, tokens, to);
  if (letter == 'V' && *tokens.items[0].text == '{')
    return read_list(d, hd_ptx_slice(tokens, 1, tokens.count - 1), ',', type, is_result, to);
  return letter == 'D' ? read_list(d, tokens, '|', type, true, to)
                       : read_one(d, tokens, type, is_result, to);
}

// Sets *fits unless it has more or fewer than the form.
static hd_status read_operands(hd_ptx_decoder *d, const hd_ptx_statement *s, const char *letters,
                               hd_ptx_instruction *to, bool *fits) {
  bool is_result = true, is_optional = false;
  for (uint32_t index = 0;; letters++) {
    hd_ptx_tokens tokens = hd_ptx_operand(s, index);
    is_result &= *letters != '=';
    is_optional |= *letters == '?';
    if (*letters == '=' || *letters == '?') continue;
    *fits = !tokens.count && (is_optional || !*letters);
    if (!tokens.count || !*letters) return HEDDLE_OK;
    HD_TRY(read_operand(d, tokens, *letters, is_result, to));
    index++;
  }
}

// Settles what depends on the operands. False if they do not go with the modifiers.
static bool finish(hd_ptx_decoder *d, const form *f, const hd_ptx_statement *s,
                   hd_ptx_instruction *to) {
  bool has_hint = hd_ptx_has_modifier(s, ".L2::cache_hint");
  if (hd_find_word((const char *const[]){"addc", "subc", "madc", NULL}, f->name) != HD_NONE) {
    to->flags |= 1U << HD_DOT_CARRY_IN;
    to->sources[to->source_count++] = hd_ptx_register_value(d, HD_CARRY);
  }
  if (hd_ptx_with(to, HD_DOT_CC))
    to->results[to->result_count++] = hd_ptx_register_value(d, HD_CARRY);
  switch (to->op) {
    case HD_PTX_MOV:
      to->length = HD_MAX(to->result_count, to->source_count);
      if (to->length > 1) to->op = to->result_count > 1 ? HD_PTX_UNPACK : HD_PTX_PACK;
      return to->length == 1 || (HD_MIN(to->result_count, to->source_count) == 1 &&
                                 to->length != 3 && to->type.bits >= 8 * to->length);
    case HD_PTX_CVT: return to->source_count == 1 + to->type.is_pair;
    case HD_PTX_SET:
    case HD_PTX_SETP:
      return to->mode && to->source_count == 2 + (to->second_mode != 0) && to->result_count <= 2;
    case HD_PTX_LD: return to->result_count == to->length;
    case HD_PTX_ST: return to->source_count == 1 + to->length;
    case HD_PTX_ATOM:
      if (has_hint && to->result_count) to->source_count--;
      return to->mode && (!to->result_count || to->result_count == to->length) &&
             to->source_count == 1 + to->length + (to->mode == HD_DOT_CAS) &&
             (to->mode != HD_DOT_CAS || to->length == 1);
    case HD_PTX_COPY_ASYNC:
      if (has_hint && !hd_ptx_operand(s, 4).count) to->source_count--;
      return to->source_count >= 3 && to->sources[2].id == HD_NONE &&
             (to->sources[2].value == 4 || to->sources[2].value == 8 || to->sources[2].value == 16);
    case HD_PTX_BRA:
    case HD_PTX_BRX:
      HD_PUSH(d->scratch, d->jumps,
              (hd_ptx_jump){d->scope, hd_ptx_operand(s, to->op == HD_PTX_BRX).items, HD_NONE,
                            d->kernel->code.count});
      return true;
    default: return to->result_count <= 2;
  }
}

// The move of a value that was computed for it alone is that computation.
static void add(hd_ptx_decoder *d, uint32_t first, const hd_ptx_instruction *made) {
  hd_ptx_instruction *last = d->kernel->code.count > first ? &HD_LAST(d->kernel->code) : NULL;
  if (!last || made->op != HD_PTX_MOV || last->results[0].bits != made->results[0].bits) {
    HD_PUSH(d->arena, d->kernel->code, *made);
    return;
  }
  last->results[0] = made->results[0];
  last->guard = made->guard;
}

static hd_status refuse(hd_ptx_decoder *d, const hd_ptx_statement *s, const char *remark) {
  hd_text text = hd_text_new(d->scratch);
  for (uint32_t i = s->opcode; i < s->operands; i++)
    hd_text_printf(&text, "%s", hd_ptx_text(s->tokens, i));
  return HD_REFUSE(d, "it uses the instruction '%.120s'%s", text.chars, remark);
}

hd_status hd_ptx_decode_instruction(hd_ptx_decoder *d, const hd_ptx_statement *s,
                                    hd_ptx_value guard) {
  const form *f = FORMS;
  while (f < FORMS + HD_COUNT(FORMS) && (*f->name != *hd_ptx_opcode(s) || !after_name(s, f->name)))
    f++;
  if (f == FORMS + HD_COUNT(FORMS)) return refuse(d, s, "");
  hd_ptx_instruction made = hd_ptx_blank(d, f->op, (hd_ptx_type){HD_PTX_UNSIGNED, 64, false});
  uint32_t first = d->kernel->code.count;
  bool fits;
  made.guard = guard;
  if (!read_modifiers(s, f, &made)) return refuse(d, s, "");
  HD_TRY(read_operands(d, s, f->operands, &made, &fits));
  if (!fits || !finish(d, f, s, &made)) return refuse(d, s, " with such operands");
  add(d, first, &made);
  return HEDDLE_OK;
}
