"""Plans that follow what kernels touch: their results, their footprints and their refusals."""

import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("nvcc")


@pytest.fixture(params=["cpu:1", "cpu:4", "0", "split:4"])
def spec(request, heddle):
    return heddle.require(request.param)


def kernel(params, body, args=""):
    """It is in the graph's line 7."""
    code = f"__global__ void k({params}) {{ int t = threadIdx.x, i = blockIdx.x * blockDim.x + t; {body} }}"
    return f"kernels:\n  k:\n    {f'args: [{args}]' if args else '#'}\n    code: |\n      {code}\n"


def write(heddle, buffers, kernels, nodes):
    return heddle.graph(f"{buffers}\n{kernels}nodes: {nodes}")


# ---- Wrong declarations

X = np.arange(1, 17, dtype=np.int32)
SLIPS = {
    "reads past its view": ("y[i] = x[i - 1] + x[i + 1];", "in out", lambda y: X[:8] + X[2:10] + 2),
    "writes part of an out": (
        "if (t % 2) y[i] = x[i];",
        "in out",
        lambda y: np.where(X[:8] % 2, y, X[1:9] + 1),
    ),
    "data decides what it writes": (
        "if (x[i] > 6) y[i] = 0;",
        "in out",
        lambda y: np.where(X[1:9] > 5, 0, y),
    ),
    "reads an out": ("y[i] += x[i];", "in out", lambda y: y + X[1:9] + 1),
    "adds to an out at random": ("atomicAdd(y + x[i] % 2, 1);", "in out", lambda y: y + 1),
    "writes an in": ("y[i] = x[i];", "in in", lambda y: X[1:9] + 1),
    "has its modes swapped": ("y[i] = x[i];", "out in", lambda y: X[1:9] + 1),
}


@pytest.mark.parametrize("name", SLIPS)
def test_a_wrong_declaration_gives_the_result_of_file_order(heddle, spec, name):
    body, modes, answer = SLIPS[name]
    graph = write(
        heddle,
        'inputs: {x: "i32[16]"}\ntemps: {u: "i32[16]", v: "i32[8]"}\noutputs: {y: "i32[8]"}',
        kernel("int *x, int *y", body, "{} i32 x, {} i32 y".format(*modes.split())),
        """
          - {map: u = x + 1, split: devices}
          - {map: v = 100 + index(), device: 0}
          - for: p in range(4)
            device: p % devices
            nodes: [{kernel: k, args: ["u[2 * p + 1 : 2 * p + 3]", "v[2 * p : 2 * p + 2]"], grid: 1, block: 2}]
          - {map: y = v, device: 0}
        """,
    )
    (y,) = heddle.compute(graph, {"x": X}, ["y"], "--devices", spec, "--replays=2")
    assert y.tolist() == answer(100 + np.arange(8)).tolist()


def test_an_output_starts_each_replay_afresh(heddle, spec):
    code = kernel("int *y", "atomicAdd(y + y[4] + t % 4, 1);", "out i32 y")
    graph = write(
        heddle, 'outputs: {y: "i32[5]"}', code, "[{kernel: k, args: [y], grid: 1, block: 64}]"
    )
    assert heddle.compute(graph, {}, ["y"], "--devices", spec, "--replays=3")[0].tolist() == [
        16
    ] * 4 + [0]


def test_two_arguments_share_a_buffer_in_a_loop(heddle, spec):
    graph = write(
        heddle,
        'state: {u: {type: "i32[4, 32]", init: index()}}',
        kernel(
            "const int *from, int *to, int row",
            "to[row * 32 + t] = from[row * 32 + t] + from[(row + 3) % 4 * 32 + t];",
        ),
        "[{repeat: 3, nodes: [{for: p in range(4), device: p % devices, nodes: [{kernel: k, args: [u, u, p], grid: 1, block: 32}]}]}]",
    )
    u = np.arange(128).reshape(4, 32)
    for p in [0, 1, 2, 3] * 6:
        u[p] += u[p - 1]
    np.testing.assert_array_equal(
        heddle.compute(graph, {}, ["u"], "--devices", spec, "--replays=2")[0], u
    )


@pytest.mark.parametrize("control", ["repeat: 2", "if: go", "while: go, max: 2, on_max: continue"])
def test_a_temp_is_written_in_parts_that_are_not_known(heddle, spec, control):
    graph = write(
        heddle,
        'scalars: {go: {type: bool, init: true}}\ntemps: {t: "i32[64]", idle: "i32[64]"}\noutputs: {y: "i32[64]"}',
        kernel("int *to, int half", "to[2 * t + half] = 2 * t + half;"),
        f"""
          - {{map: idle = 5, device: 0}}
          - {{map: y = idle, device: 0}}
          - {{{control}, nodes: [
              {{kernel: k, args: [t, 0], grid: 1, block: 32, device: 0}},
              {{kernel: k, args: [t, 1], grid: 1, block: 32, device: devices - 1}},
              {{map: y = max(y, t), split: devices}}]}}
        """.replace("map: y = max(y, t)", 'map: "y = max(y, t)"'),
    )
    (y,) = heddle.compute(graph, {}, ["y"], "--devices", spec, "--replays=2")
    np.testing.assert_array_equal(y, np.maximum(np.arange(64), 5))


def test_a_temp_that_a_loop_may_write_keeps_its_memory_through_the_loop(heddle, spec):
    graph = write(
        heddle,
        'state: {y: "i32[8]"}\ntemps: {t: "i32[8]"}',
        kernel("int *u, int *y", "if (!y[t]) u[t] = 4; y[t] += *(volatile int *)&u[t];"),
        "[{repeat: 3, nodes: [{kernel: k, args: [t, y], grid: 1, block: 8}, {if: 'y[0] < 5', nodes: [{map: y = y + 1}]}]}]",
    )
    assert heddle.compute(graph, {}, ["y"], "--devices", spec)[0].tolist() == [13] * 8


def test_a_stream_is_not_replicated_if_it_may_write_an_input_for_all_items_on_cpu(heddle):
    graph = write(
        heddle,
        "inputs: {x: {type: i32, init: 1}, z: i32}\noutputs: {y: i32}",
        kernel("int *x, const int *z, int *y", "if (*x > 0) ++*x; *y = *x + *z;"),
        "[{kernel: k, args: [x, z, y], grid: 1, block: 1}]",
    )
    np.save(heddle.folder / "z.npy", np.zeros(12, np.int32))
    heddle("stream", graph, "--devices=cpu:4", "--in=z=z.npy", "--out=y=y.npy")
    assert np.load(heddle.folder / "y.npy").tolist() == list(range(2, 14))


def test_an_update_of_what_was_scratch_is_refused_on_cpu(heddle):
    code = (
        kernel("int *u", "u[t] += 1;")
        + "  s: {args: [scratch i32 u], code: '__global__ void s(int *u) { *u = 7; }'}\n"
    )
    nodes = "[{map: t = 1}, {kernel: s, args: [t], threads: 1}, {kernel: k, args: [t], threads: 8, block: 8}]"
    said = heddle("check", write(heddle, LINE, code, nodes), status=2).stderr
    assert "undefined after its use as scratch" in said


def test_a_write_to_an_input_that_data_decides_is_seen_on_every_device(heddle, spec):
    graph = write(
        heddle,
        'inputs: {x: "i32[16]"}\noutputs: {y: "i32[16]"}',
        kernel("int *x", "if (x[t] > 9) x[t] = 9;"),
        "[{kernel: k, args: [x], grid: 1, block: 16, device: 0}, {map: y = x, split: devices}]",
    )
    (y,) = heddle.compute(graph, {"x": X}, ["y"], "--devices", spec, "--replays=2")
    np.testing.assert_array_equal(y, np.minimum(X, 9))


def test_a_pointer_that_touches_nothing_is_not_null(heddle, spec):
    code = kernel("int *y, int *a, int *b", "*y = 10 * !!a + !!b;")
    buffers = 'outputs: {y: i32}\ntemps: {t: "i32[9]"}'
    graph = write(heddle, buffers, code, "[{kernel: k, args: [y, t, null], grid: 1, block: 1}]")
    assert heddle.compute(graph, {}, ["y"], "--devices", spec) == [10]


# ---- Footprints

J = "int j = blockIdx.y * blockDim.y + threadIdx.y; "
PLANE = "grid: [4, 5], block: [32, 8]"
# Each has the rows from 10 to 50 of buffers with 100 columns. An unsure write is among the reads,
# and a read may be rounded up to a box.
FOOTPRINTS = {
    "stencil": (
        J
        + "if (i > 0 && i < n - 1) y[j * n + i] = x[j * n + i - 1] + x[j * n + i + 1] + x[(j - 1) * n + i] + x[(j + 1) * n + i];",
        PLANE,
        ["x[9:51, 0:100]"],
        ["y[10:50, 1:99]"],
    ),
    "flat index": (
        "int row = i / n, column = i % n; if (row < 40 && column >= 2) y[i] = x[row * n + column - 2];",
        "threads: 4000",
        ["x[10:50, 0:98]"],
        ["y[10:50, 2:100]"],
    ),
    "division by a constant": (
        "if (i < 280) y[i / 7 * n + i % 7] = x[i];",
        "threads: 280",
        ["x[10:13, 0:100]"],
        ["y[10:50, 0:7]"],
    ),
    **{
        f"division as {kind}": (
            f"{kind} k = i * n / 100; y[k / 7 * n + k % 7] = 1;",
            "grid: 5, block: 56",
            [],
            ["y[10:50, 0:7]"],
        )
        for kind in ["unsigned", "long", "size_t"]
    },
    "grid-stride loop": (
        "for (; i < 40 * n - 5; i += gridDim.x * blockDim.x) y[i] = x[i + 5];",
        "grid: 3, block: 96",
        ["x[10:50, 0:100]"],
        ["y[10:49, 0:100]", "y[49:50, 0:95]"],
    ),
    "clamped": (
        J + "if (i < n) y[j * n + i] = x[max(j - 1, 0) * n + min(i + 1, n - 1)];",
        PLANE,
        ["x[10:49, 1:100]"],
        ["y[10:50, 0:100]"],
    ),
    "periodic": (
        "if (i < n) y[i] = x[(blockIdx.y + 39) % 40 * n + (i + 1) % n];",
        "grid: [1, 2], block: 128",
        ["x[10:11, 0:100]", "x[49:50, 0:100]"],
        ["y[10:11, 0:100]"],
    ),
    "column": (
        "int sum = 0; for (int k = 0; k < n - 63; k++) sum += x[k * n + t]; y[t] = sum;",
        "grid: 1, block: 7",
        ["x[10:47, 0:7]"],
        ["y[10:11, 0:7]"],
    ),
    "interleaved": (
        "y[2 * t] = 1, y[2 * t + 1] = x[0];",
        "grid: 1, block: 9",
        ["x[10:11, 0:1]"],
        ["y[10:11, 0:18]"],
    ),
    "every other": ("y[2 * t] = 1;", "grid: 1, block: 9", ["y[10:11, 0:17]"], ["y[10:11, 0:17]"]),
    "both sides of an if": (
        "if (x[t]) y[t] = 1, __threadfence(); else __syncwarp(), y[t] = 2;",
        "grid: 1, block: 9",
        ["x[10:11, 0:9]"],
        ["y[10:11, 0:9]"],
    ),
    "after a loop on data": (
        "int v = x[t]; while (v > 1) v = v % 2 ? 3 * v + 1 : v / 2; y[t] = v;",
        "grid: 1, block: 9",
        ["x[10:11, 0:9]"],
        ["y[10:11, 0:9]"],
    ),
    "a table of bytes": (
        "y[t] = x[x[t] & 63];",
        "grid: 1, block: 9",
        ["x[10:11, 0:64]"],
        ["y[10:11, 0:9]"],
    ),
}
GRIDS = 'state: {x: "i32[60, 100]", y: "i32[60, 100]"}'


def only_node(heddle, graph):
    return heddle.plan(graph, "--devices=cpu:1")["nodes"][0]


def elements(parts):
    masks = {name: np.zeros((60, 100), bool) for name in "xy"}
    for part in parts:
        masks[part[0]][tuple(slice(*map(int, s.split(":"))) for s in part[2:-1].split(","))] = True
    return {name: np.flatnonzero(mask).tolist() for name, mask in masks.items()}


@pytest.mark.parametrize("name", FOOTPRINTS)
def test_the_footprint_of_a_usual_kernel_is_tight_on_cpu(heddle, name):
    body, size, reads, writes = FOOTPRINTS[name]
    nodes = f'[{{kernel: k, args: ["x[10:]", "y[10:]", 100], {size}}}]'
    node = only_node(
        heddle, write(heddle, GRIDS, kernel("const int *x, int *y, int n", body), nodes)
    )
    assert node["footprint"] == "derived"
    assert elements(node["writes"]) == elements(writes)
    assert elements(node["reads"]) == elements(reads)


TRUSTED = {
    "its data decides where it touches 'x'": "y[t] = x[y[t]];",
    "it stores, compares or passes on its pointer to 'x'": "*(const int **)y = x;",
    "it follows a pointer that is none of its arguments": "y[2] = **(int **)y;",
    "it uses the instruction 'tex.1d.v4.s32.s32'": "y[t] = tex1Dfetch<int>(n, t);",
}


@pytest.mark.parametrize("why", TRUSTED)
def test_the_plan_says_why_a_view_is_trusted_on_cpu(heddle, why):
    nodes = '[{kernel: k, args: ["x[3:5]", y, 1], grid: 1, block: 8}]'
    graph = write(heddle, GRIDS, kernel("const int *x, int *y, int n", TRUSTED[why]), nodes)
    node = only_node(heddle, graph)
    assert (node["footprint"], node["trusted_since"]) == ("trusted", why)
    assert "x[3:5, 0:100]" in node["reads"]
    assert f"on trust, since {why}" in " ".join(
        heddle("plan", graph, "--devices=cpu").stdout.split()
    )


# ---- Bands


def bands(heddle, count, view="a"):
    return write(
        heddle,
        'params: {n: 8192}\nscalars: {rows: {type: i32, init: n / 4}}\nstate: {a: "f32[n, n]", b: "f32[n, n]"}',
        kernel(
            "float *a, const float *b, int lo, int count, int n",
            "int y = lo + blockIdx.y; if (blockIdx.y < count && y < n) a[y * n + i] = b[max(y - 1, 0) * n + i] + b[min(y + 1, n - 1) * n + i];",
        ),
        f"""
          - for: p in range(4)
            let: {{lo: p * n / 4}}
            device: p
            nodes: [{{name: k, kernel: k, args: [{view}, b, lo, {count}, n], grid: [n / 256, n / 4 + 1], block: 256}}]
          - {{map: b = a, split: 4}}
        """,
    )


def run_at_once(plan):
    return max(n["start_us"] for n in plan["nodes"][:4]) < min(
        n["end_us"] for n in plan["nodes"][:4]
    )


def test_bands_of_whole_buffers_run_at_once_and_move_only_halos_on_cpu(heddle):
    plan = heddle.plan(bands(heddle, "n / 4"), "--devices=cpu:4")
    assert run_at_once(plan)
    assert [t["bytes"] for t in plan["transfers"]] == [4 * 8192] * 6
    assert all(device["peak_bytes"] < 130 << 20 for device in plan["devices"])


def test_a_small_overlap_gets_advice_and_a_promise_ends_it_on_cpu(heddle):
    graph = bands(heddle, "rows")
    assert not run_at_once(heddle.plan(graph, "--devices=cpu:4"))
    advice = " ".join(heddle("plan", graph, "--devices=cpu:4").stdout.split())
    assert (
        "Devices take turns: 'k[1]' waits for 'k[0]', which may write a[2048:2049, 0:8192]"
        in advice
    )
    graph = bands(heddle, "rows", '{view: "a[lo : lo + n / 4]", base: a}')
    assert run_at_once(heddle.plan(graph, "--devices=cpu:4"))
    assert "take turns" not in heddle("plan", graph, "--devices=cpu:4").stdout


@pytest.mark.parametrize("form", ["cu", "cubin"])
def test_a_gather_needs_only_the_view_that_it_promises(heddle, nvcc, spec, form):
    (heddle.folder / "k.cu").write_text(
        "__global__ void k(const int *table, const int *keys, int *y) { y[threadIdx.x] = table[keys[threadIdx.x]]; }"
    )
    graph = heddle.graph(f"""
        inputs: {{table: {{type: "i32[4096]", init: 3 * index()}}, keys: {{type: "i32[4, 8]", init: 1024 * index(0) + 99 * index(1)}}}}
        outputs: {{y: "i32[4, 8]"}}
        kernels: {{k: {{file: k.{form}}}}}
        nodes:
          - for: p in range(4)
            device: p % devices
            nodes: [{{kernel: k, args: [{{view: "table[1024 * p : 1024 * p + 1024]", base: table}}, "keys[p]", "y[p]"], grid: 1, block: 8}}]
    """)
    if form == "cubin":
        subprocess.run([nvcc, "-cubin", "-arch=sm_90", "k.cu"], cwd=heddle.folder, check=True)
    node = heddle.plan(graph, "--devices", spec)["nodes"][2]
    assert node["footprint"] == "trusted" and "table[2048:3072]" in node["reads"]
    if form == "cu" or "cpu" not in spec:
        (y,) = heddle.compute(graph, {}, ["y"], "--devices", spec)
        np.testing.assert_array_equal(y, 3 * np.add.outer(1024 * np.arange(4), 99 * np.arange(8)))


def test_a_small_lookup_in_a_large_table_is_quick_and_a_long_loop_is_not_on_cpu(heddle):
    def estimate_us(body):
        code = kernel("const int *table, int *y", body)
        buffers = 'state: {table: "i32[1 << 30]", y: "i32[768]"}'
        node = only_node(
            heddle, write(heddle, buffers, code, "[{kernel: k, args: [table, y], threads: 768}]")
        )
        return node["end_us"] - node["start_us"]

    assert estimate_us("y[i] = table[y[i]];") < 5
    # A million dependent steps take some cycles each.
    assert (
        1000
        < estimate_us("int v = y[i]; for (int k = 0; k < 1000000; k++) v = v * v + k; y[i] = v;")
        < 20000
    )


# ---- Refusals

REFUSALS = {
    "past the end": (
        "y[i] = x[i + 1];",
        "x, y",
        "thread 63 of block 1 reads element 128 of 'x', which has 128",
    ),
    "before the start": (
        "y[i - 3] = 1;",
        "x, y",
        "thread 0 of block 0 writes element -3 of 'y', which has 128",
    ),
    "in a loop": (
        "for (int k = i; k < 300; k += 128) if (i == 70) atomicAdd(y + k, 1);",
        "x, y",
        "thread 6 of block 1 updates element 198 of 'y', which has 128",
    ),
    "an input": (
        "if (i > 4) x[i] = 0;",
        "x, y",
        "thread 5 of block 0 writes element 5 of 'x', which is an input, so nothing may write it",
    ),
    "an input at random": (
        "x[y[i]] = 0;",
        "x, y",
        "thread 0 of block 0 writes an element of 'x', which is an input",
    ),
    "a promise": (
        "y[i] = x[i];",
        "{view: 'x[:100]', base: x}, y",
        "thread 36 of block 1 reads element 100 of 'x', which is outside its view, x[0:100]",
    ),
}
LINE = 'inputs: {x: {type: "i32[128]", init: 0}}\noutputs: {y: "i32[128]"}\ntemps: {t: "i32[128]", f: "f32[4]"}'


def refusal(heddle, params, body, args, spec="cpu:1", declared="", before=""):
    nodes = f"[{before}{{name: work, kernel: k, args: [{args}], grid: 2, block: 64}}]"
    graph = write(heddle, LINE, kernel(params, body, declared), nodes)
    return (
        heddle("run", graph, "--devices", spec, status=2)
        .stderr.splitlines()[0]
        .partition("error: ")[2]
    )


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_thread_the_element_and_the_line(heddle, device, name):
    body, args, words = REFUSALS[name]
    said = refusal(heddle, "int *x, int *y", body, args, device)
    assert said.startswith(f"node 'work' would fail at g.yaml:9: {words}")


@pytest.mark.parametrize("body", ["y[i] = x[i];", "x[i] += 1;", "atomicAdd(x + i, 1);"])
def test_a_read_of_an_unwritten_part_of_a_temp_is_refused(heddle, device, body):
    said = refusal(heddle, "int *x, int *y", body, "t, y", device, before='{map: "t[:70] = 1"}, ')
    assert said == (
        "node 'work' reads t[70:128] of the temp 't', which nothing has written "
        "(thread 6 of block 1 reads element 70 at g.yaml:9)"
    )


@pytest.mark.parametrize(
    "body",
    [
        "if (x[i] > 99) y[i + 1] = 1;",
        "if (i * i < 100) y[i * 12] = 1;",
        "if ((i ^ t) < 64) y[i + 64] = 1;",
        "for (int r = 0; r < 9; r++) { int v = r ? u[i] : 0; __syncthreads(); u[i] = v + 1; __syncthreads(); }",
        "if (i < 64) y[i] += y[i + 64];",
        "u[i] = i; __syncthreads(); y[i] = u[i ^ 1];",
    ],
)
def test_what_no_thread_does_is_not_refused_on_cpu(heddle, body):
    nodes = "[{kernel: k, args: [x, y, t], grid: 2, block: 64}]"
    heddle("run", write(heddle, LINE, kernel("int *x, int *y, int *u", body), nodes), "--checked")


@pytest.mark.parametrize(
    ("params", "args", "declared", "words"),
    [
        (
            "double *p",
            "f",
            "in f32 p",
            "is declared as a pointer to f32, but its code takes 'double*'; declare it 'void'",
        ),
        ("const uint4 *p", "y", "in i32 p", "but its code takes 'uint4 const*'"),
        ("size_t p", "y", "in i32 p", "but its code takes 'unsigned long'"),
        (
            "const float *p",
            "y",
            "",
            "argument #1 of kernel 'k' is 'y', which holds i32, but its code takes 'float const*'",
        ),
        ("int *p", "3", "", "argument #1 of kernel 'k' is a number, but its code takes 'int*'"),
        ("long n", "y", "", "is a number, but this has the shape"),
        ("int2 n", "1", "", "is a number, but its code takes 'int2'"),
        (
            "int2 n",
            "[1, 2]",
            "",
            "kernel 'k' declares no 'args', so it takes a list of numbers and views",
        ),
        ("unsigned char n", "256", "", "argument '#1' (u8)"),
        ("int n, int *p", "1", "", "the code of kernel 'k' takes 2 arguments, not 1"),
        ("int4 *p", "'y[1:]'", "", "is not aligned to 16 bytes"),
        ("int *p", "{view: y}", "", "needs both 'view' and 'base'"),
        ("int *p", "{view: y, base: t}", "", "'base' must be a view of 'y', as 'view' is"),
    ],
)
def test_an_argument_that_its_code_does_not_take_is_refused_on_cpu(
    heddle, params, args, declared, words
):
    assert words in refusal(heddle, params, "", args, declared=declared)


@pytest.mark.parametrize("linkage", ["", 'extern "C"'])
def test_types_come_from_the_code(heddle, device, linkage):
    graph = heddle.graph(f"""
        scalars: {{gain: {{type: f32, init: 1.5}}}}
        inputs: {{z: {{type: "c64[2]", init: 1 + 2j}}, taps: {{type: "f32[2]", init: 7}}}}
        outputs: {{y: "f64[7]"}}
        kernels:
          k:
            symbols: [in f32 taps]
            code: |
              __constant__ float taps[2];
              {linkage} __global__ void k(double *y, short a, long long b, float c, double d, const float2 *z, int *none) {{
                y[0] = a, y[1] = b, y[2] = c, y[3] = d, y[4] = z[1].y, y[5] = !none, y[6] = taps[1];
              }}
        nodes: [{{kernel: k, args: [y, -3, 1 << 40, 2 * gain, 0.1, z, null, taps], grid: 1, block: 1}}]
    """)
    assert heddle.compute(graph, {}, ["y"], "--devices", device)[0].tolist() == [
        -3,
        2**40,
        3,
        0.1,
        2,
        1,
        7,
    ]
