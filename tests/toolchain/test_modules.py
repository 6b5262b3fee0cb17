"""Which kernels share code, what its variables need, and params in its templates."""

import os
import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("nvcc")

TOTAL = """
#include "bias.h"
__device__ float total;
__global__ void put(const float *x) { total = x[0]; }
__global__ void get(float *y) { y[0] = total + BIAS; }
"""


def put_and_get(heddle, keys):
    folder = heddle.folder
    (folder / "sub").mkdir()
    (folder / "two.cu").write_text(TOTAL)
    (folder / "bias.h").write_text("#define BIAS 0\n")
    (folder / "link.cu").symlink_to("two.cu")
    (folder / "here").symlink_to(".")
    (folder / "sub/far.cu").symlink_to("../two.cu")
    os.link(folder / "two.cu", folder / "hard.cu")
    return heddle.graph(f"""
        inputs: {{x: {{type: f32, init: 5}}}}
        outputs: {{y: f32}}
        kernels:
          put: {{file: two.cu, args: [in f32 x]}}
          get: {{{keys}, args: [out f32 y]}}
        nodes:
          - {{kernel: put, args: [x], threads: 1, device: 0}}
          - {{kernel: get, args: [y], threads: 1, device: devices - 1}}
    """)


PATHS = ["./two.cu", "sub/../two.cu", "link.cu", "hard.cu", "here/two.cu", "sub/far.cu, include: ."]


@pytest.mark.parametrize("path", [*PATHS, "{}/two.cu"])
def test_two_paths_to_one_file_share_its_variables(heddle, path):
    graph = put_and_get(heddle, f"file: {path.format(heddle.folder)}")
    error = heddle("check", graph, "--devices=cpu:2", status=2).stderr
    assert "share the global variable 'total'" in error


def test_a_value_passes_through_a_variable_by_two_paths(heddle, device):
    graph = put_and_get(heddle, "file: ./two.cu")
    assert heddle.compute(graph, {}, ["y"], "--devices", device) == [5]


def test_a_link_with_other_headers_beside_it_is_other_code(heddle):
    graph = put_and_get(heddle, "file: sub/far.cu")
    (heddle.folder / "sub/bias.h").write_text("#error the far one\n")
    assert "the far one" in heddle("check", graph, status=2).stderr


def check(heddle, source, file="k.cu", status=0):
    if source:
        (heddle.folder / file).write_text(source)
    graph = heddle.graph(f"""
        outputs: {{y: f32}}
        kernels: {{k: {{file: {file}, args: [inout f32 y]}}}}
        nodes: [{{kernel: k, args: [y], threads: 1}}]
    """)
    return heddle("check", graph, status=status).stderr


READS = "__global__ void k(float *y) { *y = c[int(*y)]; }"


@pytest.mark.parametrize(
    "source",
    [
        "__constant__ float c[2];" + READS,
        "__constant__ float d = 1, c[2]; // c = 0\n" + READS,
        "namespace { __constant__ float c[2]; }" + READS,
        "__constant__ float c[2]; __device__ __noinline__ float f(int i) { return c[i]; }"
        "__global__ void k(float *y) { *y = f(*y); }",
        "__constant__ float c[2];" + READS + "void fill() { float c[2] = {1, 2}; }",
    ],
    ids=range(5),
)
def test_a_constant_that_nothing_sets_is_an_error(heddle, source):
    error = check(heddle, source, status=2)
    assert error.startswith("g.yaml:3:11: error: kernel 'k' reads __constant__ 'c', which nothing")


@pytest.mark.parametrize(
    "source",
    [
        "__constant__ float c[2] = {1, 2};" + READS,
        "__constant__ float c[2] = {0};" + READS,
        "__constant__ float d, c[1 + 1]{};" + READS,
        "namespace n { __constant__ float c[2] = {}; } using n::c;" + READS,
        "__constant__ float c[2]; __global__ void k(float *y) {}" + READS.replace(" k(", " other("),
    ],
    ids=range(5),
)
def test_a_constant_with_a_value_or_with_no_reader_is_none(heddle, source):
    assert not check(heddle, source)


@pytest.mark.parametrize("kind", ["ptx", "cubin", "fatbin"])
def test_an_unset_constant_in_a_compiled_file(heddle, nvcc, kind):
    for value, status in [("", 2), (" = {0, 2}", 0)]:
        (heddle.folder / "k.cu").write_text(f"__constant__ float c[2]{value};" + READS)
        subprocess.run([nvcc, f"-{kind}", "-arch=sm_90", "k.cu"], cwd=heddle.folder, check=True)
        assert ("__constant__ 'c'" in check(heddle, None, f"k.{kind}", status)) == bool(status)


@pytest.mark.parametrize("space", ["__constant__", "__device__"])
def test_a_variable_that_one_kernel_declares_and_another_only_uses(heddle, space):
    source = f"{space} float c[2] = {{1, 2}};" + READS + READS.replace(" k(", " other(")
    (heddle.folder / "k.cu").write_text(source)
    graph = heddle.graph("""
        outputs: {y: f32}
        kernels:
          k: {file: k.cu, args: [inout f32 y]}
          other: {file: k.cu, args: [inout f32 y], symbols: [in f32 c]}
        nodes: [{kernel: k, args: [y], threads: 1}]
    """)
    assert "only kernel 'other' has it in 'symbols'" in heddle("check", graph, status=2).stderr


def template(heddle, entry, more=""):
    (heddle.folder / "k.cu").write_text("""
        template <int N> struct Size { static const int value = N; };
        template <int N, class T = float> __global__ void k(T *y) {
          static_assert(N != 13, "thirteen");
          *y = N;
        }
        template <class S> __global__ void of_type(float *y) {
          static_assert(S::value != 13, "thirteen");
          *y = S::value;
        }
    """)
    return heddle.graph(f"""
        params: {{B: 32, sizes: [1, 3], rate: 0.5}}
        outputs: {{y: f32}}
        kernels: {{k: {{file: k.cu, entry: "{entry}", args: [out f32 y]{more}}}}}
        nodes: [{{kernel: k, args: [y], threads: 1}}]
    """)


@pytest.mark.parametrize(
    ("entry", "more", "unlucky"),
    [
        ("k<B>", "", 13),
        ("k< B + 1, float >", "", 12),
        ("k<max(B, 2) + (1 << sizes[1])>", "", 5),
        ("of_type<Size<cdiv(B, 2)>>", "", 25),
        ("k<B * sizeof(char) + 2u>", "", 11),
        ("k<B>", ", defines: {B: B + 2}", 11),
    ],
)
def test_a_templates_argument_may_be_a_param(heddle, entry, more, unlucky):
    graph = template(heddle, entry, more)
    heddle("check", graph)
    assert "thirteen" in heddle("check", graph, f"--set=B={unlucky}", status=2).stderr


def test_a_templates_argument_is_an_integer(heddle):
    error = heddle("check", template(heddle, "k<rate>"), status=2).stderr
    assert error.startswith("g.yaml:4:")
    assert "a template's argument" in error


def test_the_instance_that_a_param_names_runs(heddle, device):
    (y,) = heddle.compute(template(heddle, "k<B>"), {}, ["y"], "--devices", device)
    np.testing.assert_array_equal(y, 32)


@pytest.mark.parametrize(
    "source",
    [
        "#ifdef BAKED\n__constant__ float c[2] = {1};\n#else\n__constant__ float c[2];\n#endif\n",
        "namespace a { __constant__ float c[2] = {1}; } __constant__ float c[2];",
    ],
    ids=range(2),
)
def test_the_value_of_a_namesake_does_not_set_a_constant(heddle, source):
    assert "which nothing sets" in check(heddle, source + READS, status=2)


def test_an_unset_constant_that_only_one_kind_of_gpu_reads(heddle):
    (heddle.folder / "m.yaml").write_text("heddle_machine: 1\ndevices: [{arch: 80}, {arch: 90}]")
    source = "__constant__ float c;__global__ void k(float *y) {\n"
    source += "#if __CUDA_ARCH__ >= 900\n*y = c;\n#endif\n}"
    check(heddle, source, status=2)
    assert "nothing sets" in heddle("check", "g.yaml", "--topology=m.yaml", status=2).stderr
