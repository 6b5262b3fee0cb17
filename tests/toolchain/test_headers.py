"""A source means to Heddle what it does to nvcc, which is the answer here."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

STAND_INS = Path(__file__).parents[2] / "engine/toolchain"

INTEGERS = [f"{kind}{bits}" for kind in ["", "_LEAST", "_FAST"] for bits in [8, 16, 32, 64]]
INTEGERS += ["PTR", "MAX"]
TYPES = [f"{sign}int{name.lower()}_t" for name in INTEGERS for sign in ["", "u"]]
CONSTANTS = [f"{sign}INT{bits}_C(1)" for bits in [8, 16, 32, 64, "MAX"] for sign in ["", "U"]]


@functools.cache
def macros():
    """All that Heddle holds to be as in nvcc, and what C asks of the headers."""
    text = "".join(path.read_text() for path in STAND_INS.glob("system/*.cuh"))
    names = set(re.findall(r"#define (?!__HEDDLE|u?int)(\w+) ", text))
    names |= {"__CUDA_ARCH__", "__CUDACC__", "__CUDACC_VER_MAJOR__", "__CUDACC_VER_MINOR__"}
    names |= {"__cplusplus", "NDEBUG", "_WIN32", "_WIN64", "_MSC_VER", "__APPLE__", "__HIPCC__"}
    names |= {form.format(n) for n in INTEGERS for form in ["INT{}_MIN", "INT{}_MAX", "UINT{}_MAX"]}
    return sorted(names | {"CHAR_MIN", "DBL_MANT_DIG", "SIZE_MAX", "M_PI", "__linux__"})


KINDS = ["char", "signed char", "unsigned char", "float", "double"]
KINDS += [
    f"{sign} {size}" for sign in ["", "unsigned"] for size in ["short", "int", "long", "long long"]
]
HEAD = "template <class T> struct Kind { static const int id = 99; };\n" + "".join(
    f"template <> struct Kind<{kind}> {{ static const int id = {i}; }};\n"
    for i, kind in enumerate(KINDS)
)
HEAD += """
template <class T> constexpr __device__ unsigned long long bits(T x) { return x; }
constexpr __device__ unsigned long long bits(double x) {
  return __builtin_bit_cast(unsigned long long, x);
}
constexpr __device__ unsigned long long bits(float x) { return __builtin_bit_cast(unsigned, x); }
"""


def questions(types):
    """Each is a constant, and the macro that it needs."""
    asked = [(f"Kind<{name}>::id", "__CUDACC__") for name in types]
    for text in macros() + CONSTANTS:
        name = text.partition("(")[0]
        asked += [(f"Kind<decltype(+{text})>::id", name), (f"bits({text})", name)]
    return asked


def ask_nvcc(nvcc, folder, head, asked):
    lines = [
        f'#ifdef {macro}\nasm volatile("// answer {i} %0" :: "n"((long long)({text})));\n#endif\n'
        for i, (text, macro) in enumerate(asked)
    ]
    (folder / "ask.cu").write_text(f"{head}__global__ void k() {{\n{''.join(lines)}}}\n")
    subprocess.run([nvcc, "-w", "-arch=sm_90", "-ptx", "ask.cu"], cwd=folder, check=True)
    found = re.findall(r"// answer (\d+) (\S+)", (folder / "ask.ptx").read_text())
    return {int(i): int(value) for i, value in found}


def check(heddle, source, status=0):
    (heddle.folder / "k.cu").write_text(source + "\n__global__ void k() {}\n")
    graph = heddle.graph("kernels: {k: {file: k.cu, options: -arch=sm_90}}\nnodes: []")
    return heddle("check", graph, status=status).stderr


WITH_STD = TYPES + [f"std::{name}" for name in TYPES]


@pytest.mark.parametrize(
    ("headers", "types"),
    [
        ("", []),
        ("stdint.h limits.h float.h math.h stdio.h stdlib.h string.h assert.h", TYPES),
        ("cstdint climits cfloat cmath cstddef", WITH_STD),
        ("cstdint cuda/std/cstdint", WITH_STD + [f"cuda::std::{name}" for name in TYPES]),
        ("cuda/std/climits cuda/std/cfloat cuda/std/limits cooperative_groups.h stdint.h", TYPES),
    ],
    ids=["none", "C", "C++", "libcu++", "others first"],
)
def test_types_and_macros_are_nvccs_without_nvcc(heddle, nvcc, headers, types):
    head = "".join(f"#include <{name}>\n" for name in headers.split()) + HEAD
    asked = questions([*types, "size_t", "ptrdiff_t"])
    answers = ask_nvcc(nvcc, heddle.folder, head, asked)
    assert len(answers) > 100
    lines = [
        f'static_assert((long long)({text}) == (long long){answers[i] % 2**64}ULL, "{text}");'
        if i in answers
        else f"#ifdef {macro}\n#error {macro} is defined\n#endif"
        for i, (text, macro) in enumerate(asked)
    ]
    heddle.env["CUDACXX"] = "/none"
    check(heddle, head + "\n".join(lines))


@pytest.mark.parametrize(
    "test",
    [
        "#if __GNUC__ < 5",
        "#ifndef PATH_MAX",
        "#ifdef __CUDACC_RTC__",
        "#if 0\n#elif !defined(CLOCKS_PER_SEC)",
        "#define OLD (__GLIBC__ < 2)\n#if OLD",
        "#include <float.h>\n#if LDBL_MANT_DIG < 53",
        "#if !__has_include(<vector>)",
    ],
)
def test_a_macro_that_only_the_host_compiler_has_is_asked_of_it(heddle, nvcc, test):
    heddle.env["CUDACXX"] = nvcc
    check(
        heddle, f"{test}\n#define WRONG 1\n#else\n#define WRONG 0\n#endif\nstatic_assert(!WRONG);"
    )


def test_a_source_for_nvrtc_alone_still_compiles(heddle, nvcc):
    heddle.env["CUDACXX"] = nvcc
    check(heddle, "#ifndef __CUDACC_RTC__\n#error only for NVRTC\n#endif")


def test_guards_and_known_macros_start_no_nvcc(heddle, nvcc):
    script = heddle.folder / "nvcc"
    script.write_text(f'#!/bin/sh\ntouch "{heddle.folder}/ran"\nexit 1\n')
    script.chmod(0o755)
    heddle.env["CUDACXX"] = str(script)
    source = (
        "#ifndef K_H\n#define K_H\n#define N 4\n#if N > 2 && __CUDA_ARCH__ // DEBUG\n#endif\n#endif"
    )
    check(heddle, source)
    assert not (heddle.folder / "ran").exists()
    check(heddle, source.replace("//", "&&"))
    assert (heddle.folder / "ran").exists()


def test_a_users_header_with_the_name_of_a_systems(heddle, nvcc):
    (heddle.folder / "float.h").write_text("#define MINE 1\n")
    heddle.env["CUDACXX"] = "/none"
    check(heddle, '#include "float.h"\n#ifndef MINE\n#error hidden\n#endif')


def test_a_kernel_that_asks_the_headers_computes_as_with_nvcc(heddle, device):
    (heddle.folder / "k.cu").write_text("""
        #include <float.h>
        #include <limits.h>
        #include <stdint.h>
        __device__ int is_long(long *) { return 1; }
        __device__ int is_long(void *) { return 0; }
        __global__ void k(long long *y) {
        #if UINTPTR_MAX > UINT32_MAX && DBL_MANT_DIG == 53 && defined __linux__
          y[0] = uintptr_t{3000000000} * 4;
        #endif
          y[1] = is_long(static_cast<int64_t *>(nullptr));
        }
    """)
    graph = heddle.graph("""
        outputs: {y: "i64[2]"}
        kernels: {k: {args: [out i64 y], file: k.cu}}
        nodes: [{kernel: k, args: [y], grid: 1, block: 1}]
    """)
    assert heddle.compute(graph, {}, ["y"], f"--devices={device}")[0].tolist() == [
        12_000_000_000,
        1,
    ]


MIXED = ["atan2", "fdim", "fmax", "fmin", "fmod", "hypot", "nextafter", "remainder"]


@pytest.mark.parametrize(
    ("calls", "needs_nvcc"),
    [
        ([f"{f}({args})" for f in MIXED for args in ["1.f, 1", "1u, 1.f", "1.f, 1.f"]], False),
        (["pow(1.f, 2)", "pow(2, 1.f)"], True),
        (["isnan(1.f)", "signbit(1.0)"], True),
    ],
    ids=["mixed", "pow", "tests"],
)
def test_math_functions_have_nvccs_types(heddle, nvcc, calls, needs_nvcc):
    heddle.env["CUDACXX"] = nvcc if needs_nvcc else "/none"
    # A failed assertion would send the source to nvcc in any case.
    fields = "".join(f"char f{i}[sizeof({call})];" for i, call in enumerate(calls))
    (heddle.folder / "k.cu").write_text(f"struct S {{ {fields} }}; __global__ void k(S) {{}}")
    graph = heddle.graph("kernels: {k: {file: k.cu, args: [i8 a]}}\nnodes: []")
    subprocess.run([nvcc, "-ptx", "k.cu"], cwd=heddle.folder, check=True)
    size = re.search(r"param_0\[(\d+)\]", (heddle.folder / "k.ptx").read_text())[1]
    assert f" {size}-byte" in heddle("check", graph, status=2).stderr


def test_a_passing_failure_of_nvcc_is_not_remembered(heddle, nvcc):
    script = heddle.folder / "nvcc"
    script.write_text(f'#!/bin/sh\n[ -z "$BROKEN" ] && exec {nvcc} "$@"\n')
    script.chmod(0o755)
    heddle.env.update(CUDACXX=str(script), BROKEN="1")
    source = (
        "#ifdef __GNUC__\n__global__ void k(double) {}\n#else\n__global__ void k(float) {}\n#endif"
    )
    (heddle.folder / "k.cu").write_text(source)
    graph = heddle.graph("kernels: {k: {file: k.cu, args: [f64 a]}}\nnodes: []")
    heddle("check", graph, status=2)
    del heddle.env["BROKEN"]
    heddle("check", graph)
