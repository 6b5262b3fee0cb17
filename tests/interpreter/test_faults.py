"""What cpu devices always stop, and what they refuse to start."""

import signal
import subprocess
import time

import pytest
from one_kernel import fault, graph

pytestmark = pytest.mark.usefixtures("nvcc")

FAULTS = {
    "past the end": (
        "y[i] = x[x[i] + 1];",
        "4: thread 63 of block 1 reads element 128 of 'x', which has 128",
    ),
    "before the start": (
        "y[i] = 1;\ny[x[i] - 2] = 2;",
        "5: thread 0 of block 0 writes element -2 of 'y', which has 128",
    ),
    "far away": (
        "y[i] = x[(long)x[i] << 30];",
        "4: thread 1 of block 0 reads element 1073741824 of 'x', which has 128",
    ),
    "in an intrinsic": (
        "y[i] = 0;\natomicAdd(y + 2 * x[i], 1);",
        "5: thread 0 of block 1 updates element 128 of 'y', which has 128",
    ),
    "null": (
        "y[i] = *(int *)(4L * x[t]);",
        "4: thread 0 of block 0 reads address 0x0, as through a null pointer",
    ),
    "misaligned": (
        "y[i] = ((int2 *)(x + t))->x + ((int2 *)(x + t))->y;",
        "4: thread 1 of block 0 reads element 1 of 'x', but an access of 8 bytes is misaligned there",
    ),
    "shared": (
        "__shared__ int s[60];\ns[t] = 1;\n__syncthreads();\ny[i] = s[x[t] % 60];",
        "5: thread 60 of block 0 writes byte 240 of shared memory, which has 240",
    ),
    "dynamic shared": (
        "extern __shared__ int s[];\ny[i] = s[t];",
        "5: thread 0 of block 0 reads byte 0 of shared memory, which has 0",
    ),
    "local": (
        "int a[8];\nfor (int k = 0; k < 8; k++) a[k] = x[k];\ny[i] = a[x[t]];",
        "6: thread 8 of block 0 reads byte 32 of local memory, which has 32",
    ),
    "variable": (
        "y[i] = TABLE[t];",
        "4: thread 4 of block 0 reads byte 16 of 'TABLE', which has 16",
    ),
    "assert": (
        "y[i] = 0;\nassert(x[i] != 70);",
        "5: thread 6 of block 1 fails the assertion `x[i] != 70`",
    ),
    "trap": ("if (i == 5) __trap();", "4: thread 5 of block 0 traps"),
    "recursion": ("y[i] = deep(x + t);", "1: thread 0 of block 0 overflows its stack"),
    "no function": (
        "y[i] = ((int (*)(int *))x)(y) + deep(x);",
        "4: thread 0 of block 0 calls through a pointer that is to no function",
    ),
    "barrier with a count": (
        'if (t < 32) asm volatile("bar.sync 1, 64;");',
        "4: thread 0 of block 0 waits at a barrier that can never complete",
    ),
    "two barriers": (
        'if (t < 32) asm volatile("bar.sync 1;");\nelse __syncthreads();',
        "4: thread 0 of block 0 waits at a barrier that can never complete",
    ),
    "mask": (
        "if (t % 2) y[i] = __shfl_sync(~0U, i, 1);\n__syncthreads();",
        "4: thread 1 of block 0 waits for the other threads in its mask",
    ),
}
HEAD = "__constant__ int TABLE[4] = {1}; __device__ __noinline__ int deep(volatile int *p) { return *p < 0 ? 0 : deep(p) * *p + 1; }"


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_the_node_the_line_the_block_and_the_thread_on_cpu(heddle, name):
    body, words = FAULTS[name]
    path = graph(heddle, body, head="#include <assert.h>" if name == "assert" else HEAD)
    assert fault(heddle, path, "--out=y=y.npy").startswith(f"node 'work' failed at k.cu:{words}")
    assert not (heddle.folder / "y.npy").exists()


def test_rows_that_are_on_another_device_are_out_of_reach_on_cpu(heddle):
    path = heddle.graph("""
        temps: {u: "i32[2, 64]"}
        scalars: {shift: i32}
        kernels:
          k:
            args: [out i32 row, i32 shift]
            code: |
              __global__ void k(int *row, int shift) {
                row[threadIdx.y * 32 + threadIdx.x + 1 + shift] = 1;
              }
        nodes: [{name: k, kernel: k, args: ["u[0]", shift], grid: 1, block: [32, 2]}]
    """)
    assert fault(heddle, path) == (
        "node 'k' failed at g.yaml:9: thread (31, 1, 0) of block 0 writes element [1, 0] of 'u', "
        "which is outside the node's views, and so not on its device"
    )


@pytest.mark.parametrize("grid", ["1", "2", "1 + p % 3", "[2, 1 + p % 2]"])
@pytest.mark.parametrize("step", [0, 2])
def test_a_fault_in_a_batch_is_its_members_on_cpu(heddle, grid, step):
    path = heddle.graph(f"""
        state: {{u: "i32[6, 32]"}}
        kernels:
          k:
            args: [inout i32 row, i32 is_bad]
            code: |
              __global__ void k(int *row, int is_bad) {{
                if (blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y)
                  row[threadIdx.x + (threadIdx.x == 3) * is_bad * (999 + row[0])]++;
              }}
        nodes:
          - for: s in range(3)
            nodes:
              - for: p in range(6)
                nodes: [{{name: k, kernel: k, args: ["u[p]", "s == {step} && p == 5"], grid: {grid}, block: 32}}]
    """)
    assert heddle.plan(path, "--devices=cpu")["kernel_launches"] <= 3
    assert fault(heddle, path) == fault(heddle, path, "-O0")
    assert fault(heddle, path).startswith(
        f"node 'k[{step},5]' failed at g.yaml:9: thread 3 of block"
    )


@pytest.mark.parametrize("first", ["large", "dynamic"])
def test_a_batch_does_not_lend_one_member_the_shared_memory_of_another_on_cpu(heddle, first):
    (heddle.folder / "k.cu").write_text("""
        __device__ void use(int *s, int *y) { s[threadIdx.x] = 1; __syncthreads(); y[threadIdx.x] = s[31 - threadIdx.x]; }
        __global__ void large(int *y) { __shared__ int s[32]; use(s, y); }
        __global__ void small(int *y) { __shared__ int s[8]; use(s, y); }
        __global__ void dynamic(int *y) { extern __shared__ int d[]; use(d, y); }
    """)
    second, sizes = ("small", [0, 0]) if first == "large" else (first, [128, 32])
    path = heddle.graph(f"""
        outputs: {{y: "i32[8, 32]"}}
        kernels: {{large: &k {{file: k.cu, args: [out i32 y]}}, small: *k, dynamic: *k}}
        nodes:
          - {{name: bad, kernel: {second}, args: ["y[7]"], threads: 32, block: 32, shared: {sizes[1]}}}
          - {{for: p in range(7), nodes: [{{kernel: {first}, args: ["y[p]"], threads: 32, block: 32, shared: {sizes[0]}}}]}}
    """)
    assert heddle.plan(path, "--devices=cpu")["kernel_launches"] == 1
    assert "thread 8 of block 0 writes byte 32 of shared memory" in fault(heddle, path)


def test_a_fault_in_ptx_has_the_line_of_the_ptx_on_cpu(heddle):
    (heddle.folder / "k.ptx").write_text(
        ".version 8.0 .target sm_90 .address_size 64\n.entry k() {\n\n trap; }"
    )
    path = heddle.graph(
        "kernels: {k: {file: k.ptx}}\nnodes: [{repeat: 2, nodes: [{name: k, kernel: k, threads: 1}]}]"
    )
    assert fault(heddle, path) == "node 'k' failed at k.ptx:4: thread 0 of block 0 traps"


REFUSED = {
    "the instruction 'wmma.load": "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, int> c;\nload_matrix_sync(c, x, 16, nvcuda::wmma::mem_row_major); y[i] = c.x[0];",
    "the instruction 'tex.1d": "\ny[i] = tex1Dfetch<int>(x[0], i);",
    "the instruction 'cvt.rn.satfinite.e4m3x2.f32'": '\nasm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(*(short *)y) : "f"(*(float *)x));',
    "the register '%pm0'": '\nasm("mov.u32 %0, %%pm0;" : "=r"(y[i]));',
    "it calls 'malloc'": "\n*(void **)y = malloc(4);",
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_not_supported_is_refused_by_name_before_the_run_on_cpu(heddle, words):
    path = graph(
        heddle, 'printf("started"); ' + REFUSED[words], head="#include <mma.h>" * ("wmma" in words)
    )
    done = heddle("run", path, "--devices=cpu:1", status=2)
    assert "kernel 'k' needs a GPU" in done.stderr and "at k.cu:5, " in done.stderr
    assert words in done.stderr and not done.stdout
    heddle("check", path)


def test_a_cubin_is_refused_on_cpu(heddle, nvcc):
    path = graph(heddle, "y[i] = 1;")
    subprocess.run([nvcc, "-cubin", "k.cu"], cwd=heddle.folder, check=True)
    (heddle.folder / path).write_text((heddle.folder / path).read_text().replace("k.cu", "k.cubin"))
    assert "it is in a cubin" in heddle("run", path, "--devices=cpu:1", status=2).stderr


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        ("grid: 265, block: 1024, cooperative: true", "a cpu device holds 264"),
        ("threads: 1, shared: 233000", "shared bytes"),
    ],
)
def test_a_launch_that_no_gpu_would_take_is_refused_on_cpu(heddle, launch, words):
    assert (
        words in heddle("run", graph(heddle, "", launch=launch), "--devices=cpu:1", status=2).stderr
    )


ENDLESS = "while (*(volatile int *)x >= 0) continue;"


def test_a_time_out_ends_an_endless_kernel_on_cpu(heddle):
    said = heddle(
        "run", graph(heddle, ENDLESS), "--devices=cpu:1", "--timeout=0.05", status=1
    ).stderr
    assert "after 0.05 s, replay 1 of 1 has not finished" in said and "work" in said
    heddle("run", graph(heddle, "y[i] = 1;"), "--devices=cpu:1", "--timeout=99")
    assert "above 0" in heddle("run", "g.yaml", "--timeout=soon", status=2).stderr


def test_ctrl_c_ends_an_endless_kernel_on_cpu(heddle):
    path = graph(heddle, ENDLESS)
    heddle("check", path)
    with subprocess.Popen(
        [heddle.binary, "run", path, "--devices=cpu:1"], cwd=heddle.folder, env=heddle.env
    ) as process:
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


def test_a_fault_on_one_device_ends_an_endless_kernel_on_another_cpu(heddle):
    path = heddle.graph("""
        state: {a: i32, b: i32}
        kernels:
          k: {args: [in i32 x, i32 at], code: "__global__ void k(volatile int *x, int at) { while (!x[at]) continue; }"}
        nodes:
          - {kernel: k, args: [a, 0], threads: 1, device: 0}
          - {name: bad, kernel: k, args: [b, 1], threads: 1, device: 1}
    """)
    assert "node 'bad' failed" in heddle("run", path, "--devices=cpu:2", status=1).stderr


@pytest.mark.parametrize("folder", ["d\u00e9j\u00e0 vu", 'a"b', "a\\b"])
@pytest.mark.parametrize("head", ["", "int main() {}"], ids=["nvrtc", "nvcc"])
def test_a_kernel_runs_from_any_folder_on_cpu(heddle, folder, head):
    heddle.folder /= folder
    heddle.folder.mkdir()
    said = fault(heddle, graph(heddle, "y[x[i] + 1] = 0;", head=head))
    assert "thread 63 of block 1 writes element 128" in said
    assert "k.cu:4:" in said or "vu" not in folder
