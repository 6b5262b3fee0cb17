"""Kernels in PTX, cubins and fatbins, beside the source that they were made from."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("nvcc")

# Compiling source is nvcc's slow part, so every file here is made from this one's PTX.
SOURCE = """
namespace ops {
__global__ void mix(double *out, const float *in, bool flag, signed char tiny, short half_word,
                    unsigned word, long long wide, float narrow, double real) {
  int i = threadIdx.x;
  out[i] = 2 * in[i] + flag + tiny + half_word + word + wide + narrow + real;
}
static __constant__ float gain = 1;
template <typename T, unsigned N> __global__ void scale(T *y) { y[threadIdx.x] *= gain * N; }
template __global__ void scale<float, 3>(float *);
template __global__ void scale<double, 1>(double *);
namespace { __global__ void hidden(float *y) { y[threadIdx.x] += 0.5f; } }
}
static __global__ void fill(float *y) { y[threadIdx.x] = threadIdx.x; }
__global__ void wave(float *y) { *y = sinf(*y); }
"""
ARGS = "out f64 out, in f32 in, bool flag, i8 tiny, i16 half_word, u32 word, i64 wide, "
ARGS += "f32 narrow, f64 real"


@functools.cache
def run_nvcc(nvcc, name, contents, kind, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(contents)
        subprocess.run([nvcc, "-w", f"-{kind}", *flags, name], cwd=folder, check=True)
        return Path(folder, f"k.{kind}").read_bytes()


def build(heddle, nvcc, kind, *flags, more_ptx=b""):
    """Writes SOURCE as a file of that kind, and returns its path."""
    contents = SOURCE.encode()
    if kind != "cu":
        contents = run_nvcc(nvcc, "k.cu", contents, "ptx") + more_ptx
    if kind in ("cubin", "fatbin"):
        contents = run_nvcc(nvcc, "k.ptx", contents, kind, *flags)
    path = heddle.folder / f"k.{kind}"
    path.write_bytes(contents)
    return path


def mix_graph(heddle, path, args=ARGS):
    return heddle.graph(f"""
        params: {{n: 4}}
        scalars: {{s: {{type: i32, init: 3}}}}
        inputs: {{x: {{type: "f32[n]", init: index()}}}}
        outputs: {{y: "f64[n]"}}
        kernels:
          mix: {{file: {path.name}, entry: "ops::mix", args: [{args}]}}
        nodes:
          - kernel: mix
            args: [y, x, true, -s, -300, 4000000000, 1 << 40, s * 0.5, 0.25]
            grid: 1
            block: n
    """)


def names_graph(heddle, path, scale="ops::scale<float,3>"):
    return heddle.graph(f"""
        inputs: {{g: {{type: f32, init: 2}}}}
        outputs: {{y: "f32[4]"}}
        kernels:
          fill: {{file: {path.name}, args: [out f32 y]}}
          hidden: {{file: {path.name}, entry: "ops::hidden", args: [inout f32 y]}}
          scale: {{file: {path.name}, entry: "{scale}", args: [inout f32 y],
                   symbols: ["in f32 ops::gain"]}}
        nodes:
          - {{kernel: fill, args: [y], grid: 1, block: 4}}
          - {{kernel: scale, args: [y, g], grid: 1, block: 4}}
          - {{kernel: hidden, args: [y], grid: 1, block: 4}}
    """)


# ---- Arguments


@pytest.mark.parametrize(
    ("kind", "spec"), [("cu", "0"), ("ptx", "0"), ("cubin", "0"), ("cu", "cpu:1"), ("ptx", "cpu:1")]
)
def test_arguments_of_every_size_arrive(heddle, nvcc, kind, spec):
    heddle.require(spec)
    graph = mix_graph(heddle, build(heddle, nvcc, kind, "-arch=native"))
    (y,) = heddle.compute(graph, {}, ["y"], f"--devices={spec}", "--set=s=5")
    x = np.arange(4, dtype=np.float32)
    small = 2 * x + np.float32(1 - 5 - 300)
    expected = (small + np.float32(4000000000) + np.float32(1 << 40) + np.float32(2.5)).astype(
        np.float64
    ) + 0.25
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("kind", ["cu", "ptx", "cubin"])
def test_declaration_is_checked_against_compiled_code(heddle, nvcc, kind):
    path = build(heddle, nvcc, kind)
    heddle("check", mix_graph(heddle, path))
    for right, wrong in [
        ("i8 tiny", "i32 tiny"),
        ("f64 real", "f32 real"),
        ("i64 wide", "f32 wide"),
    ]:
        error = heddle(
            "check", mix_graph(heddle, path, ARGS.replace(right, wrong)), status=2
        ).stderr
        assert f"argument '{wrong.split()[1]}'" in error


# ---- Names and variables


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("ptx", []),
        ("cubin", []),
        ("fatbin", ["--compress-mode=none"]),
        ("fatbin", ["--compress-mode=speed"]),
        ("fatbin", ["-gencode=arch=compute_90,code=sm_90", "-Xfatbin=-compress-all"]),
    ],
)
def test_cxx_names_are_found(heddle, nvcc, kind, flags):
    path = build(heddle, nvcc, kind, *flags)
    heddle("check", names_graph(heddle, path))
    error = heddle("check", names_graph(heddle, path, "ops::scale"), status=2).stderr
    assert "more than one" in error
    assert "ops::scale<double, 1u>" in error


@pytest.mark.parametrize(
    ("kind", "spec"), [("ptx", "0"), ("cubin", "0"), ("fatbin", "0"), ("ptx", "cpu:1")]
)
def test_kernels_with_cxx_names_run(heddle, nvcc, kind, spec):
    heddle.require(spec)
    graph = names_graph(heddle, build(heddle, nvcc, kind, "-arch=native"))
    (y,) = heddle.compute(graph, {}, ["y"], f"--devices={spec}")
    np.testing.assert_array_equal(y, np.arange(4) * 6 + 0.5)


COUNTER = b".global .u32 count; .visible .entry bump() { red.global.add.u32 [count], 1; ret; }\n"


@pytest.mark.parametrize("kind", ["ptx", "cubin"])
@pytest.mark.parametrize(("more_ptx", "device_count"), [(COUNTER, 1), (b"", 2)], ids=["own", "sin"])
def test_a_mutable_global_keeps_its_kernels_on_one_device(
    heddle, nvcc, kind, more_ptx, device_count
):
    """The table that sinf brings is the compiler's, and does not count."""
    build(heddle, nvcc, kind, more_ptx=more_ptx)
    graph = heddle.graph(f"""
        outputs: {{y: "f32[2]"}}
        kernels: {{wave: {{file: k.{kind}, args: [inout f32 y]}}}}
        nodes:
          - {{for: i in range(2), nodes: [{{kernel: wave, args: ["y[i]"], threads: 1, cost: 1ms}}]}}
    """)
    nodes = heddle.plan(graph, "--devices=cpu:2")["nodes"]
    assert len({node["device"] for node in nodes}) == device_count


# ---- Files that will not do


@pytest.mark.parametrize("kind", ["ptx", "cubin", "fatbin"])
def test_a_file_that_is_cut_short(heddle, nvcc, kind):
    path = build(heddle, nvcc, kind)
    whole = path.read_bytes()
    for size in [0, 4, len(whole) - 8] + [40] * (kind != "ptx"):
        path.write_bytes(whole[:size])
        assert "is damaged" in heddle("check", mix_graph(heddle, path), status=2).stderr


def number_at(contents, offset, size):
    return int.from_bytes(contents[offset : offset + size], "little")


def test_a_cubin_that_points_outside_itself(heddle, nvcc):
    path = build(heddle, nvcc, "cubin")
    whole = path.read_bytes()
    program_headers, sections = 32, range(number_at(whole, 40, 8), len(whole), 64)
    code = next(at for at in sections if number_at(whole, at + 4, 4) == 1)
    for at in [program_headers, code + 24, code + 32]:  # A section's offset, and its size.
        path.write_bytes(whole[:at] + b"\xff" * 8 + whole[at + 8 :])
        assert "is damaged" in heddle("check", mix_graph(heddle, path), status=2).stderr


def test_a_cubin_that_lacks_some_of_its_sections(heddle, nvcc):
    path = build(heddle, nvcc, "cubin")
    whole = path.read_bytes()
    section_count, titles = 60, 62
    for at in [section_count, titles]:
        path.write_bytes(whole[:at] + b"\xff\x0f" + whole[at + 2 :])
        assert "is damaged" in heddle("check", mix_graph(heddle, path), status=2).stderr


def test_a_damaged_fatbin_is_refused_or_read(heddle, nvcc):
    path = build(heddle, nvcc, "fatbin")
    whole, command = path.read_bytes(), [heddle.binary, "check", mix_graph(heddle, path)]
    second = 16 + number_at(whole, 20, 4) + number_at(whole, 24, 8)
    for at in [*range(4, 32), *range(second, second + 96)]:
        path.write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        done = subprocess.run(command, cwd=heddle.folder, capture_output=True, check=False)
        assert done.returncode in (0, 2), at


def test_a_cubin_for_another_gpu(heddle, nvcc):
    heddle.require("0")
    graph = mix_graph(heddle, build(heddle, nvcc, "cubin", "-arch=sm_75"))
    assert "cannot run on device 0" in heddle("run", graph, "--devices=0", status=2).stderr


def test_faulting_kernel_exits_1_and_writes_nothing(heddle, device):
    graph = heddle.graph("""
        outputs: {y: i32}
        kernels: {k: {code: "__global__ void k(int *y) { y[(1LL << 36) + *y] = 1; }"}}
        nodes: [{kernel: k, args: [y], threads: 1}]
    """)
    done = heddle("run", graph, "--devices", device, "--out=y=y.npy", status=1)
    assert ("illegal memory access" if device == "0" else "of 'y', which has 1") in done.stderr
    assert not (heddle.folder / "y.npy").exists()
