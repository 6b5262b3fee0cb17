"""A seeded family of CUDA kernels whose products and sums could be contracted in many ways."""

import random

ARGS = ["out f64 y", "in f64 x", "f32 p", "f32 q", "f64 r", "f64 s", "i32 n"]
INPUTS = 1024  # The length of x.

HEADER = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class T> __device__ __noinline__ T apart(T a, T b, T c) { return a * b - c; }
template <class T> __device__ T from(double v) { return T(v); }
template <> __device__ __half2 from(double v) { return __floats2half2_rn(v, 1 - v); }
template <class T> __device__ double real(T v) { return double(v); }
template <> __device__ double real(__half2 v) { return __low2float(v) + 4096.0 * __high2float(v); }
"""

# Each type, with the bits of its significand.
TYPES = {"float": 24, "double": 53, "__half": 11, "__nv_bfloat16": 8, "__half2": 11}


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.type = self.rng.choices(list(TYPES), [10, 4, 2, 1, 1])[0]
        self.is_native = self.type in ("float", "double")
        self.values = []

    def convert(self, text):
        return f"T({text})" if self.is_native else f"from<T>({text})"

    def leaf(self):
        arguments = ["r", "s"] if self.type == "double" else ["p", "q"]
        place = ["i", "threadIdx.x", "gridDim.z", "blockIdx.z + 3", "blockIdx.y + gridDim.y"]
        pick = self.rng.choices(
            [
                self.convert(self.rng.choice(arguments)),
                self.convert(f"x[(i + {self.rng.randrange(99)}) % {INPUTS}]"),
                self.convert(f"{self.rng.uniform(-2, 2):.3f}"),
                self.convert(self.rng.choice(place) if self.is_native else "i % 3"),
                self.rng.choice(self.values or [self.convert("x[0]")]),
            ],
            [4, 4, 1, 1, 4],
        )
        return pick[0]

    def expression(self, depth):
        if depth == 0:
            return self.leaf()
        a, b, c = (self.expression(self.rng.randrange(depth)) for _ in range(3))
        forms = [f"{a} * {b}"] * 4 + [f"({a} + {b})", f"({a} - {b})", f"(-({a}))"]
        forms += [f"({a} * {b} + {c})", f"({c} - {a} * {b})", f"({a} * {b} - {c})"] * 2
        forms += [f"apart<T>({a}, {b}, {c})"]
        if self.is_native:
            forms += [f"({a} / (2 + fabs({b})))", f"sqrt(fabs({a}))", f"fmax({a}, {b})"]
        if self.type == "float":
            forms += [f"__sinf({a})", f"__fdividef({a}, 2 + fabs({b}))", f"__expf(-fabs({a}))"]
        return self.rng.choice(forms)

    def statement(self):
        value, sign = self.expression(2), self.rng.choice("+-")
        if not self.values or self.rng.random() < 0.4:
            self.values.append(f"v{len(self.values)}")
            return f"T {self.values[-1]} = {value};"
        target = self.rng.choice(self.values)
        update = f"{target} = {target} {sign} {value};"
        return self.rng.choice(
            [
                update,
                f"if (x[i % {INPUTS}] > {self.rng.uniform(-1, 1):.2f}) {update}",
                f"for (int j = i % 2; j < n; j++) {{ {update} y[i] = real({target}); }}",
                f"if (i % 3) {update} else {target} = {self.expression(1)};",
            ]
        )

    def kernel(self, name):
        body = "\n  ".join(self.statement() for _ in range(self.rng.randint(1, 6)))
        total = " - ".join([*self.values, self.expression(1)])
        return f"""
__global__ void {name}(double *y, const double *x, float p, float q, double r, double s, int n) {{
  using T = {self.type};
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  {body}
  y[i] = real({total});
}}"""


def family(seeds):
    """Gives the source of a kernel `k<seed>` for each seed, and each one's bits of significand."""
    writers = [Writer(seed) for seed in seeds]
    source = HEADER + "".join(w.kernel(f"k{seed}") for seed, w in zip(seeds, writers, strict=True))
    return source, [TYPES[w.type] for w in writers]
