// The values are those of 64-bit Linux. A header of the toolkit may define one of the macros again.
// That is only a warning, and warnings are off.
#include "engine/toolchain/headers.h"

static const char INTEGERS[] =
    "#ifndef HEDDLE_STDINT_H\n"
    "#define HEDDLE_STDINT_H\n"
    "typedef signed char int8_t; typedef short int16_t; typedef int int32_t;\n"
    "typedef unsigned char uint8_t; typedef unsigned short uint16_t;\n"
    "typedef unsigned uint32_t; typedef long long int64_t; typedef unsigned long long uint64_t;\n"
    "typedef int64_t intptr_t; typedef uint64_t uintptr_t;\n"
    "namespace std {\n"
    "using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;\n"
    "using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t;\n"
    "}\n"
    "#define INT8_MAX 127\n"
    "#define INT8_MIN (-INT8_MAX - 1)\n"
    "#define UINT8_MAX 255\n"
    "#define INT16_MAX 32767\n"
    "#define INT16_MIN (-INT16_MAX - 1)\n"
    "#define UINT16_MAX 65535\n"
    "#define INT32_MAX 2147483647\n"
    "#define INT32_MIN (-INT32_MAX - 1)\n"
    "#define UINT32_MAX 4294967295U\n"
    "#define INT64_MAX 9223372036854775807LL\n"
    "#define INT64_MIN (-INT64_MAX - 1)\n"
    "#define UINT64_MAX 18446744073709551615ULL\n"
    "#define SIZE_MAX UINT64_MAX\n"
    "#define INT32_C(x) x\n"
    "#define UINT32_C(x) x##U\n"
    "#define INT64_C(x) x##LL\n"
    "#define UINT64_C(x) x##ULL\n"
    "#endif\n";

static const char LIMITS[] =
    "#define CHAR_BIT 8\n"
    "#define SCHAR_MAX 127\n"
    "#define SCHAR_MIN (-SCHAR_MAX - 1)\n"
    "#define UCHAR_MAX 255\n"
    "#define SHRT_MAX 32767\n"
    "#define SHRT_MIN (-SHRT_MAX - 1)\n"
    "#define USHRT_MAX 65535\n"
    "#define INT_MAX 2147483647\n"
    "#define INT_MIN (-INT_MAX - 1)\n"
    "#define UINT_MAX 4294967295U\n"
    "#define LONG_MAX 9223372036854775807L\n"
    "#define LONG_MIN (-LONG_MAX - 1)\n"
    "#define ULONG_MAX 18446744073709551615UL\n"
    "#define LLONG_MAX 9223372036854775807LL\n"
    "#define LLONG_MIN (-LLONG_MAX - 1)\n"
    "#define ULLONG_MAX 18446744073709551615ULL\n";

static const char FLOATS[] =
    "#define FLT_MAX 0x1.fffffep127f\n"
    "#define FLT_MIN 0x1p-126f\n"
    "#define FLT_EPSILON 0x1p-23f\n"
    "#define DBL_MAX 0x1.fffffffffffffp1023\n"
    "#define DBL_MIN 0x1p-1022\n"
    "#define DBL_EPSILON 0x1p-52\n";

static const char MATH[] =
    "#define INFINITY __builtin_bit_cast(float, 0x7f800000U)\n"
    "#define NAN __builtin_bit_cast(float, 0x7fc00000U)\n"
    "#define HUGE_VAL ((double)INFINITY)\n"
    "#define HUGE_VALF INFINITY\n"
    "#define M_E 2.7182818284590452354\n"
    "#define M_LOG2E 1.4426950408889634074\n"
    "#define M_LOG10E 0.43429448190325182765\n"
    "#define M_LN2 0.69314718055994530942\n"
    "#define M_LN10 2.30258509299404568402\n"
    "#define M_PI 3.14159265358979323846\n"
    "#define M_PI_2 1.57079632679489661923\n"
    "#define M_PI_4 0.78539816339744830962\n"
    "#define M_1_PI 0.31830988618379067154\n"
    "#define M_2_PI 0.63661977236758134308\n"
    "#define M_2_SQRTPI 1.12837916709551257390\n"
    "#define M_SQRT2 1.41421356237309504880\n"
    "#define M_SQRT1_2 0.70710678118654752440\n";

// clang-format off
const char *const HD_HEADER_NAMES[] = {
    "stdint.h", "cstdint", "limits.h", "climits", "float.h", "cfloat", "math.h", "cmath",
    "stddef.h", "cstddef", "stdio.h", "cstdio", "assert.h", "cassert", "stdlib.h", "cstdlib",
    "string.h", "cstring"};
const char *const HD_HEADER_TEXTS[] = {
    INTEGERS, INTEGERS, LIMITS, LIMITS, FLOATS, FLOATS, MATH, MATH,
    "", "", "", "", "", "", "", "",
    "", ""};
// clang-format on
