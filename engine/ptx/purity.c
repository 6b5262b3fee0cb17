// Which instructions have no effect but on their thread's registers.
#include <string.h>

#include "engine/ptx/analyses.h"

static const char ARITHMETIC[] =
    " abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma"
    " fns isspacep lg2 lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt"
    " sad selp set setp shf shl shr sin slct sqrt sub subc szext tanh testp xor vabsdiff vabsdiff2"
    " vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2"
    " vset4 vshl vshr vsub vsub2 vsub4 ";
static const char CLOCKS[] = " %clock %clock64 %globaltimer ";

bool hd_ptx_is_listed(const char *list, const char *word) {
  size_t length = strlen(word);
  for (const char *at = list; length && (at = strstr(at + 1, word));)
    if (at[-1] == ' ' && at[length] == ' ') return true;
  return false;
}

bool hd_ptx_is_arithmetic(const char *opcode) { return hd_ptx_is_listed(ARITHMETIC, opcode); }
bool hd_ptx_is_clock(const char *name) { return hd_ptx_is_listed(CLOCKS, name); }

bool hd_ptx_loads_param(const hd_ptx_statement *s) {
  return hd_equal(hd_ptx_opcode(s), "ld") &&
         (hd_ptx_has(s->tokens, ".param") || hd_ptx_has(s->tokens, ".param::entry"));
}

bool hd_ptx_is_private(const hd_ptx_statement *instruction) {
  for (uint32_t i = instruction->operands; i < instruction->tokens.count; i++)
    if (hd_ptx_is_clock(instruction->tokens.items[i].text)) return false;
  return hd_ptx_loads_param(instruction) || hd_ptx_is_arithmetic(hd_ptx_opcode(instruction));
}
