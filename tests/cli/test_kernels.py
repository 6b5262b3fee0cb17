"""Kernels from source, PTX and cubin, and the compile cache."""

import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("nvcc")

SOURCE = """
#include "factor.h"
namespace ops {
__global__ void mix(double *out, const float *in, bool flag, signed char tiny, short half_word,
                    unsigned word, long long wide, float narrow, double real) {
  int i = threadIdx.x;
  out[i] = FACTOR * in[i] + flag + tiny + half_word + word + wide + narrow + real;
}
}
"""
ARGS = "out f64 out, in f32 in, bool flag, i8 tiny, i16 half_word, u32 word, i64 wide, "
ARGS += "f32 narrow, f64 real"


def make_graph(heddle, file, args=ARGS, more=""):
    (heddle.folder / "k.cu").write_text(SOURCE)
    if not (heddle.folder / "factor.h").exists():
        (heddle.folder / "factor.h").write_text("#define FACTOR 2\n")
    return heddle.graph(f"""
        params: {{n: 4}}
        scalars: {{s: {{type: i32, init: 3}}}}
        inputs: {{x: {{type: "f32[n]", init: index()}}}}
        outputs: {{y: "f64[n]"}}
        kernels:
          mix: {{file: {file}, entry: "ops::mix", args: [{args}]{more}}}
        nodes:
          - kernel: mix
            args: [y, x, true, -s, -300, 4000000000, 1 << 40, s * 0.5, 0.25]
            grid: 1
            block: n
    """)


def build(heddle, nvcc, kind, arch="sm_90"):
    make_graph(heddle, "k.cu")
    if kind != "cu":
        subprocess.run([nvcc, f"-arch={arch}", f"-{kind}", "k.cu"], cwd=heddle.folder, check=True)
    return f"k.{kind}"


@pytest.mark.parametrize("kind", ["cu", "ptx", "cubin"])
def test_arguments_of_every_size_arrive(heddle, nvcc, kind):
    heddle.require("0")
    graph = make_graph(heddle, build(heddle, nvcc, kind, "native"))
    (y,) = heddle.compute(graph, {}, ["y"], "--devices=0", "--set=s=5")
    x = np.arange(4, dtype=np.float32)
    small = 2 * x + np.float32(1 - 5 - 300)
    expected = (small + np.float32(4000000000) + np.float32(1 << 40) + np.float32(2.5)).astype(
        np.float64
    ) + 0.25
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("kind", ["cu", "ptx", "cubin"])
def test_declaration_is_checked_against_compiled_code(heddle, nvcc, kind):
    file = build(heddle, nvcc, kind)
    heddle("check", make_graph(heddle, file))
    for right, wrong in [
        ("i8 tiny", "i32 tiny"),
        ("f64 real", "f32 real"),
        ("i64 wide", "f32 wide"),
    ]:
        error = heddle(
            "check", make_graph(heddle, file, ARGS.replace(right, wrong)), status=2
        ).stderr
        assert f"argument '{wrong.split()[1]}'" in error


@pytest.mark.parametrize("kind", ["ptx", "cubin"])
def test_file_that_is_cut_short(heddle, nvcc, kind):
    path = heddle.folder / build(heddle, nvcc, kind)
    path.write_bytes(path.read_bytes()[:-40])
    assert "is damaged" in heddle("check", make_graph(heddle, path.name), status=2).stderr


def test_cubin_for_another_gpu(heddle, nvcc):
    heddle.require("0")
    graph = make_graph(heddle, build(heddle, nvcc, "cubin", "sm_75"))
    assert "cannot run on device 0" in heddle("run", graph, "--devices=0", status=2).stderr


@pytest.mark.parametrize("kind", ["cu", "ptx", "cubin"])
@pytest.mark.parametrize(("statement", "device_count"), [("++count", 1), ("sinf(*y)", 2)])
def test_a_mutable_global_keeps_its_kernels_on_one_device(
    heddle, nvcc, kind, statement, device_count
):
    globals_ = "__device__ int count;" if "count" in statement else ""
    (heddle.folder / "k.cu").write_text(
        f"{globals_} __global__ void k(float *y) {{ *y = {statement}; }}"
    )
    if kind != "cu":
        subprocess.run([nvcc, f"-{kind}", "k.cu"], cwd=heddle.folder, check=True)
    graph = heddle.graph(f"""
        outputs: {{y: "f32[2]"}}
        kernels: {{k: {{file: k.{kind}, args: [inout f32 y]}}}}
        nodes:
          - {{for: i in range(2), nodes: [{{kernel: k, args: ["y[i]"], threads: 1, cost: 1ms}}]}}
    """)
    assert (
        len({node["device"] for node in heddle.plan(graph, "--devices=cpu:2")["nodes"]})
        == device_count
    )


def test_compile_error_names_both_files(heddle):
    graph = make_graph(heddle, "k.cu")
    (heddle.folder / "k.cu").write_text("\n\n__global__ void mix() { nope; }\n")
    error = heddle("check", graph, status=2).stderr
    assert error.startswith("g.yaml:7:15: error: 'k.cu' does not compile")
    assert 'k.cu(3): error: identifier "nope" is undefined' in error


def test_defines_include_options_and_templates(heddle):
    (heddle.folder / "inc").mkdir()
    (heddle.folder / "inc/limit.h").write_text("constexpr int limit = 8;\n")
    graph = heddle.graph("""
        params: {n: 4}
        kernels:
          k:
            entry: k<T>
            args: [f64 x]
            defines: {SIZE: 2 * n, T: double, THREE: 1 + 2}
            include: inc
            options: [-DEXTRA, --use_fast_math]
            code: |
              #include <limit.h>
              static_assert(SIZE == limit && EXTRA && 2 * THREE == 6, "wrong size");
              template <typename U> __global__ void k(U x) {}
        nodes: []
    """)
    heddle("check", graph)
    assert "wrong size" in heddle("check", graph, "--set=n=5", status=2).stderr


def test_the_usual_headers_and_no_global_from_them(heddle):
    headers = "cuda_runtime.h stdint.h cstdint stdio.h math.h cuda_fp16.h cooperative_groups.h"
    source = "".join(f"#include <{header}>\n" for header in headers.split())
    source += '__global__ void k(uint8_t *p, std::int64_t n) { printf("%f", sinf(*p + n)); }'
    (heddle.folder / "k.cu").write_text(source)
    graph = heddle.graph("""
        outputs: {y: u8}
        kernels: {k: {file: k.cu, args: [inout u8 p, i64 n]}}
        nodes: [{kernel: k, args: [y, 1], threads: 1}]
    """)
    assert "global" not in heddle.plan(graph, "--devices=cpu:2")["nodes"][0]["reason"]


class TestCache:
    @pytest.fixture(autouse=True)
    def own_cache(self, heddle):
        heddle.env["HEDDLE_CACHE_DIR"] = str(heddle.folder / "deep/cache")
        heddle("check", make_graph(heddle, "k.cu"))
        (self.entry,) = (heddle.folder / "deep/cache").iterdir()

    def test_second_compile_uses_the_entry(self, heddle):
        before = self.entry.stat().st_ino
        heddle("check", "g.yaml")
        assert self.entry.stat().st_ino == before

    def test_changed_header_is_noticed(self, heddle):
        (heddle.folder / "factor.h").write_text("#error changed\n")
        assert "changed" in heddle("check", "g.yaml", status=2).stderr

    def test_changed_option_is_noticed(self, heddle):
        heddle("check", make_graph(heddle, "k.cu", more=", options: -Dflag=+"), status=2)

    def test_damaged_entry_is_replaced(self, heddle):
        whole = self.entry.read_bytes()
        for damaged in [b"", whole[:100], whole.replace(b".f64", b".f32")]:
            self.entry.write_bytes(damaged)
            heddle("check", "g.yaml")
            assert self.entry.read_bytes() == whole

    def test_cache_that_cannot_be_written(self, heddle):
        heddle.env["HEDDLE_CACHE_DIR"] = str(heddle.folder / "g.yaml/cache")
        assert heddle("check", "g.yaml").stderr == ""


def test_faulting_kernel_exits_1_and_writes_nothing(heddle):
    graph = heddle.graph("""
        outputs: {y: i32}
        kernels: {k: {args: [out i32 y], code: "__global__ void k(int *y) { y[1LL << 36] = 1; }"}}
        nodes: [{kernel: k, args: [y], threads: 1}]
    """)
    done = heddle("run", graph, "--devices", heddle.require("0"), "--out=y=y.npy", status=1)
    assert "illegal memory access" in done.stderr
    assert not (heddle.folder / "y.npy").exists()
