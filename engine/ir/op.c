#include "engine/ir/op.h"

#include "engine/base/text.h"

#define UNARY(name) [HD_OP_##name] = {#name, #name, 1, HD_CLASS_MATH},
#define BINARY(name) [HD_OP_##name] = {#name, #name, 2, HD_CLASS_MATH},

static const hd_op_info OPS[HD_OP_COUNT] = {[HD_OP_NEG] = {"-", "neg", 1, HD_CLASS_ARITHMETIC},
                                            [HD_OP_ADD] = {"+", "add", 2, HD_CLASS_ARITHMETIC},
                                            [HD_OP_SUB] = {"-", "sub", 2, HD_CLASS_ARITHMETIC},
                                            [HD_OP_MUL] = {"*", "mul", 2, HD_CLASS_ARITHMETIC},
                                            [HD_OP_DIV] = {"/", "div", 2, HD_CLASS_ARITHMETIC},
                                            [HD_OP_MIN] = {"min", "min", 2, HD_CLASS_ARITHMETIC},
                                            [HD_OP_MAX] = {"max", "max", 2, HD_CLASS_ARITHMETIC},
                                            [HD_OP_ABS] = {"abs", "abs", 1, HD_CLASS_ARITHMETIC},
                                            [HD_OP_MOD] = {"%", "mod", 2, HD_CLASS_INTEGER},
                                            [HD_OP_CDIV] = {"cdiv", "cdiv", 2, HD_CLASS_INTEGER},
                                            [HD_OP_INVERT] = {"~", "invert", 1, HD_CLASS_INTEGER},
                                            [HD_OP_BIT_AND] = {"&", "bit_and", 2, HD_CLASS_INTEGER},
                                            [HD_OP_BIT_OR] = {"|", "bit_or", 2, HD_CLASS_INTEGER},
                                            [HD_OP_BIT_XOR] = {"^", "bit_xor", 2, HD_CLASS_INTEGER},
                                            [HD_OP_SHL] = {"<<", "shl", 2, HD_CLASS_SHIFT},
                                            [HD_OP_SHR] = {">>", "shr", 2, HD_CLASS_SHIFT},
                                            [HD_OP_LT] = {"<", "lt", 2, HD_CLASS_COMPARE},
                                            [HD_OP_LE] = {"<=", "le", 2, HD_CLASS_COMPARE},
                                            [HD_OP_GT] = {">", "gt", 2, HD_CLASS_COMPARE},
                                            [HD_OP_GE] = {">=", "ge", 2, HD_CLASS_COMPARE},
                                            [HD_OP_EQ] = {"==", "eq", 2, HD_CLASS_COMPARE},
                                            [HD_OP_NE] = {"!=", "ne", 2, HD_CLASS_COMPARE},
                                            [HD_OP_ISNAN] = {"isnan", "isnan", 1, HD_CLASS_COMPARE},
                                            [HD_OP_ISINF] = {"isinf", "isinf", 1, HD_CLASS_COMPARE},
                                            [HD_OP_NOT] = {"!", "logic_not", 1, HD_CLASS_LOGIC},
                                            [HD_OP_AND] = {"&&", "logic_and", 2, HD_CLASS_LOGIC},
                                            [HD_OP_OR] = {"||", "logic_or", 2, HD_CLASS_LOGIC},
                                            [HD_OP_WHERE] = {"where", "where", 3, HD_CLASS_SELECT},
                                            [HD_OP_FMA] = {"fma", "fma", 3, HD_CLASS_MATH},
                                            HD_MATH_UNARY(UNARY) HD_MATH_BINARY(BINARY)};

const hd_op_info *hd_op_describe(hd_op op) { return &OPS[op]; }

bool hd_op_find_function(const char *name, hd_op *out) {
  for (int op = 0; op < HD_OP_COUNT; op++) {
    if (!hd_equal(name, OPS[op].spelling)) continue;
    *out = (hd_op)op;
    return true;
  }
  return false;
}
