"""`run --checked`: what it finds, and the sound code that it must let pass. test_threads.py has more of that."""

import pytest
from one_kernel import fault, graph

pytestmark = pytest.mark.usefixtures("nvcc")

SHARED = "__shared__ int s[64]; "
FINDINGS = {
    "writes an in": (
        "y[i] = 1;\nx[i] = 2;",
        {},
        " at k.cu:5: thread 0 of block 0 writes element 0 of 'x', which the kernel declares 'in'",
    ),
    "reads an out": (
        "y[i] += x[i];",
        {},
        " at k.cu:4: thread 0 of block 0 reads element 0 of 'y', which nothing has written",
    ),
    "adds to an out": (
        "atomicAdd(y + i, 1);",
        {},
        " at k.cu:4: thread 0 of block 0 updates element 0 of 'y', which nothing has written",
    ),
    "reads scratch": (
        "x[i] = y[i];",
        {"modes": "out scratch"},
        " at k.cu:4: thread 0 of block 0 reads element 0 of 'y', which nothing has written",
    ),
    "writes part of an out": (
        "if (i != 77) y[i] = 0;",
        {},
        ": no thread writes element 77 of 'y', which the kernel declares 'out'",
    ),
    "leaves its view": (
        "y[i] = x[t - 1];",
        {"views": "'x[1:]', y"},
        " at k.cu:4: thread 0 of block 0 reads element 0 of 'x', which is in none of the node's views",
    ),
    "leaves a strided view": (
        "y[i] = x[t % 8];",
        {"views": "'m[:, :4]', y", "strided": True},
        " at k.cu:4: thread 4 of block 0 reads element [0, 4] of 'm', which is in none of the node's views",
    ),
    "unwritten shared": (
        SHARED + "if (t < 63) s[t] = x[i];\n__syncthreads();\ny[i] = s[63 - t];",
        {},
        " at k.cu:6: thread 0 of block 0 reads byte 252 of shared memory, which nothing has written",
    ),
    "shared of the block before": (
        SHARED + "if (!blockIdx.x) s[t] = 1;\n__syncthreads();\ny[i] = s[63 - t];",
        {},
        " at k.cu:6: thread 32 of block 1 reads byte 124 of shared memory, which nothing has written",
    ),
    "unwritten local": (
        "int a[8];\na[x[t] % 8] = x[i];\ny[i] = a[x[5]];",
        {},
        " at k.cu:6: thread 0 of block 0 reads byte 20 of local memory, which nothing has written",
    ),
    "no barrier": (
        SHARED + "s[t] = x[i];\ny[i] = s[t % 32];",
        {},
        " at k.cu:5: thread 32 of block 0 reads byte 0 of shared memory, in a race with thread 0 of block 0, which wrote it at k.cu:4",
    ),
    "no second barrier": (
        SHARED
        + "s[t] = x[i];\n__syncthreads();\ny[i] = s[63 - t];\ns[t] = -1;\n__syncthreads();\nx[i] = s[0];",
        {"modes": "inout out"},
        " at k.cu:6: thread 0 of block 0 reads byte 252 of shared memory, in a race with thread 63 of block 0, which wrote it at k.cu:7",
    ),
    "no syncwarp": (
        SHARED + "s[t] = x[i];\ny[i] = s[t ^ 1];",
        {},
        " at k.cu:5: thread 0 of block 0 reads byte 4 of shared memory, in a race with thread 1 of block 0, which wrote it at k.cu:4",
    ),
    "blocks write one element": (
        "y[t] = i;\n__syncthreads();",
        {"modes": "in inout"},
        " at k.cu:4: thread 0 of block 1 writes element 0 of 'y', in a race with thread 0 of block 0, which wrote it at k.cu:4",
    ),
    "a stencil in place": (
        "int v = x[(i + 1) % 128];\n__syncthreads();\ny[i] = x[i] = v;",
        {"modes": "inout out"},
        " at k.cu:4: thread 63 of block 1 reads element 0 of 'x', in a race with thread 0 of block 0, which wrote it at k.cu:6",
    ),
    "a sum with no atomic": (
        "if (!t) *y += x[i] + 1;",
        {"modes": "in inout"},
        " at k.cu:4: thread 0 of block 1 reads element 0 of 'y', in a race with thread 0 of block 0, which wrote it at k.cu:4",
    ),
    "zeroed among the atomics": (
        "if (!i) *y = 7;\n__syncthreads();\natomicAdd(y, x[i]);",
        {"modes": "in inout"},
        " at k.cu:6: thread 32 of block 1 updates element 0 of 'y', in a race",
    ),
    "a sum read too soon": (
        "atomicAdd(y, x[i]);\n__syncthreads();\nif (!i) y[1] = *y;",
        {"modes": "in inout"},
        " at k.cu:4: thread 0 of block 1 updates element 0 of 'y', in a race with thread 0 of block 0, which read it at k.cu:6",
    ),
    "one byte": (
        "((char *)y)[i / 2] = i + 1;",
        {"modes": "in inout"},
        " at k.cu:4: thread 1 of block 0 writes element 0 of 'y', in a race with thread 0 of block 0",
    ),
    "reads past a symbol's view": (
        "y[i] = table[t % 9];",
        {
            "head": "__constant__ int table[16];",
            "more": "symbols: [in i32 table]",
            "views": "x, y, 'm[0]'",
        },
        " at k.cu:4: thread 8 of block 0 reads byte 32 of 'table', which is in none of the node's views",
    ),
    "writes a symbol": (
        "y[i] = 1;\nif (!i) table[1] = 2;",
        {
            "head": "__device__ int table[8];",
            "more": "symbols: [in i32 table]",
            "views": "x, y, 'm[0]'",
        },
        " at k.cu:5: thread 0 of block 0 writes byte 4 of 'table', which the kernel declares 'in'",
    ),
}


def write(heddle, body, strided=False, **parts):
    path = heddle.folder / graph(heddle, body, **parts)
    path.write_text(
        path.read_text().replace("in i32 x", "in strided i32 x" if strided else "in i32 x")
    )
    return path.name


@pytest.mark.parametrize("name", FINDINGS)
def test_it_finds_what_a_plain_run_lets_pass_on_cpu(heddle, name):
    body, parts, words = FINDINGS[name]
    path = write(heddle, body, **parts)
    heddle("run", path, "--devices=cpu:1")
    assert fault(heddle, path, "--checked").startswith("node 'work' failed" + words)


SOUND = {
    "reads back its out": "y[i] = 1; __syncthreads(); int v = y[i ^ 33]; __syncthreads(); y[i] += v;",
    "bytes of one word": "for (int k = 0; k < 4; k++) ((char *)y)[k * 128 + i] = 1;",
    "many raise one flag": "y[i] = 0; if (i > 3) x[0] = -1;",
    "syncwarp": SHARED + "s[t] = x[i]; __syncwarp(); y[i] = s[t ^ 1];",
    "volatile": SHARED
    + "s[t] = 1; __syncthreads(); volatile int *v = s; if (t < 16) v[t] += v[t + 16], v[t] += v[t + 8]; y[i] = 0;",
    "compare and swap": "y[i] = 0; for (int old = *x, seen; (seen = atomicCAS(x, old, old + 2)) != old;) old = seen;",
    "the last block sums": """
        __shared__ bool is_last;
        y[i] = i;
        __threadfence();
        __syncthreads();
        if (!t) is_last = atomicAdd(x, 1) == gridDim.x - 1;
        __syncthreads();
        if (is_last) x[1 + t] = y[t] + y[64 + t];
    """,
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_passes_on_cpu(heddle, name):
    heddle("run", write(heddle, SOUND[name], modes="inout out"), "--checked")


def test_it_takes_cpu_devices_unless_others_are_named(heddle):
    path = write(heddle, "y[i] = 1;")
    assert "on cpu" in heddle("run", path, "--checked").stdout
    said = heddle("run", path, "--checked", "--devices", heddle.require("0"), status=2).stderr
    assert "only cpu devices can check" in said
