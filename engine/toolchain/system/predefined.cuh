// What nvcc defines before the first line of a source: the host compiler's names for the platform,
// and the macros of the system headers that cuda_runtime.h includes.
#include <limits.h>

#define __linux__ 1
#define __linux 1
#define linux 1
#define __gnu_linux__ 1
#define __unix__ 1
#define __unix 1
#define unix 1
#define __ELF__ 1
#define __LP64__ 1
#define _LP64 1
#define __CHAR_BIT__ 8
#define __SIZEOF_SHORT__ 2
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_POINTER__ 8
#define __SIZEOF_SIZE_T__ 8
#define __SIZEOF_PTRDIFF_T__ 8
#define __SIZEOF_FLOAT__ 4
#define __SIZEOF_DOUBLE__ 8
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__

#define RAND_MAX 2147483647
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define EOF (-1)

#define INFINITY __builtin_bit_cast(float, 0x7f800000U)
#define NAN __builtin_bit_cast(float, 0x7fc00000U)
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define MAXFLOAT 0x1.fffffep127f

// In C++, a float and an integer make a double. NVRTC would convert the integer to a float.
#define __HEDDLE_MIXED(name)                                     \
  template <class I, class = decltype(I() % 1)>                  \
  __device__ inline double name(float a, I b) {                  \
    return name(static_cast<double>(a), static_cast<double>(b)); \
  }                                                              \
  template <class I, class = decltype(I() % 1)>                  \
  __device__ inline double name(I a, float b) {                  \
    return name(static_cast<double>(a), static_cast<double>(b)); \
  }
__HEDDLE_MIXED(atan2)
__HEDDLE_MIXED(fdim)
__HEDDLE_MIXED(fmax)
__HEDDLE_MIXED(fmin)
__HEDDLE_MIXED(fmod)
__HEDDLE_MIXED(hypot)
__HEDDLE_MIXED(nextafter)
__HEDDLE_MIXED(pow)
__HEDDLE_MIXED(remainder)
