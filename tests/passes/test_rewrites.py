"""Batches, chains, early launches and unrolled loops: when they are made, and their results."""

import json

import numpy as np
import pytest

KINDS = [
    "cube",
    "strides",
    "bounded",
    "cached",
    "leaves",
    "tiles",
    "counts",
    "helped",
    "placed",
    "tabled",
    "boxed",
    "staged",
    "remembers",
]


def awkward(heddle, **params):
    settings = [f"--set={name}={value}" for name, value in params.items()]
    return [heddle.root / "tests/passes/awkward.yaml", *settings]


def launches(heddle, *args):
    return heddle.plan(*args)["kernel_launches"]


def lanes(heddle, node, width=8, steps=4, code="out[threadIdx.x] = a[threadIdx.x] + 1;"):
    return heddle.graph(f"""
        state:
          u: f32[2, {width}, 256]
        kernels:
          k:
            code: |
              __global__ void k(float *out, const float *a) {{ {code} }}
            args: [out f32 out, in f32 a]
        nodes:
          - for: s in range({steps})
            nodes:
              - for: p in range({width})
                nodes:
                  - kernel: k
                    args: ["u[(s + 1) % 2, p]", "u[s % 2, {node.pop("reads", "p")}]"]
                    block: 256
                    <<: {node}
    """)


@pytest.mark.usefixtures("nvcc")
class TestPlansOnCpu:
    def test_independent_launches_share_one(self, heddle):
        graph = lanes(heddle, {"grid": "2 + p", "reads": "(p + 1) % 8"})
        assert launches(heddle, graph) == 4
        assert launches(heddle, graph, "-O0") == 32
        assert len(heddle.plan(graph)["nodes"]) == 32

    def test_chains_of_one_block_launches_are_one_launch(self, heddle):
        gather = "out[threadIdx.x] = a[(int)a[threadIdx.x] & 255] + 1;"
        graph = lanes(heddle, {"grid": 1}, steps=100, code=gather)
        assert launches(heddle, graph) == 1

    def test_kernels_with_large_local_arrays_share_no_launch(self, heddle):
        def count(words):
            body = f"unsigned t[{words}]; for (int i = 0; i < {words}; i++) t[i] = i * k;"
            body += f"y[0] = t[y[0] % {words}];"
            (heddle.folder / "k.cu").write_text(
                "".join(f"__global__ void {k}(unsigned *y, int k) {{ {body} }}\n" for k in "ab")
            )
            graph = heddle.graph("""
                state: {y: "u32[2]"}
                kernels: {a: {file: k.cu}, b: {file: k.cu}}
                nodes:
                  - {kernel: a, args: ["y[0]", 3], grid: 1, block: 1, cost: 1us}
                  - {kernel: b, args: ["y[1]", 3], grid: 1, block: 1, cost: 1us}
            """)
            return launches(heddle, graph)

        assert (count(64), count(1024)) == (1, 2)

    @pytest.mark.parametrize("n", [100000, 1 << 20])
    def test_grid_stride_loops_merge(self, heddle, n):
        graph = heddle.graph(f"""
            state: {{x: {{type: "i32[{n}]", init: index()}}, y: "i32[{n}]"}}
            kernels:
              k:
                code: |
                  __global__ void k(int *to, const int *from, int n) {{
                    int i = blockIdx.x * blockDim.x + threadIdx.x;
                    for (; i < n; i += gridDim.x * blockDim.x) to[i] = 3 * from[i] + 1;
                  }}
            nodes:
              - {{kernel: k, args: [y, x, {n}], grid: 264, block: 256}}
              - {{kernel: k, args: [x, y, {n}], grid: 264, block: 256}}
        """)
        assert launches(heddle, graph) == 1
        np.testing.assert_array_equal(heddle.compute(graph, {}, "x")[0], 9 * np.arange(n) + 4)

    def test_capture_none_runs_nodes_as_written(self, heddle):
        assert launches(heddle, lanes(heddle, {"grid": 1}), "--capture=none") == 32

    def test_long_launches_are_left_alone(self, heddle):
        graph = lanes(heddle, {"grid": 1, "cost": "1ms"})
        assert launches(heddle, graph) == 32
        assert "too long for its launch to matter" in heddle("plan", graph, "--format=steps").stdout

    def test_a_line_is_launched_early_but_branches_are_not(self, heddle):
        assert (
            heddle("plan", lanes(heddle, {"grid": 2}, width=1), "--format=steps").stdout.count(
                "early"
            )
            == 3
        )
        fork = heddle.graph("""
            outputs: {a: "f32[9999]", b: "f32[9999]", c: "f32[30000000]"}
            nodes:
              - map: a = 1
              - map: b = a[0]
              - map: c = a[0]
        """)
        assert "early" not in heddle("plan", fork).stdout

    def test_different_kernels_share_launches(self, heddle):
        graph = awkward(heddle, lanes=8, steps=1, rounds=1, blocks=2, uneven=1)
        # A kernel with blocks of three dimensions keeps to itself.
        assert launches(heddle, *graph) == 2

    @pytest.mark.parametrize(
        ("kind", "count", "reason"),
        [
            ("leaves", 6, "a thread might miss a barrier or a shuffle"),
            ("placed", 30, "a function that is not inlined reads its place in the grid"),
            ("staged", 30, "it uses the instruction 'cp'"),
            ("remembers", 30, "it uses the module's variable 'kept'"),
        ],
    )
    def test_the_plan_says_why_a_kernel_is_not_rewritten(self, heddle, kind, count, reason):
        graph = awkward(heddle, kind=KINDS.index(kind), rounds=1, cross=0)
        assert launches(heddle, *graph) == count
        assert reason in heddle("plan", *graph, "--format=steps").stdout

    @pytest.mark.parametrize(
        "kind", ["cube", "strides", "bounded", "cached", "tiles", "counts", "helped", "boxed"]
    )
    def test_other_awkward_kernels_are_chained(self, heddle, kind):
        assert launches(heddle, *awkward(heddle, kind=KINDS.index(kind), rounds=1, cross=0)) == 1


def siblings(heddle, source, block=32):
    """Eight independent launches of `k(float *y, float p, int n)`."""
    return heddle.graph(f"""
        state: {{u: "f32[8, 256]"}}
        kernels:
          k: {json.dumps({**source, "args": ["inout f32 y", "f32 p", "i32 n"]})}
        nodes:
          - for: i in range(8)
            nodes: [{{kernel: k, args: ["u[i]", 0.1, 200], grid: 2, block: {block}}}]
    """)


HELPERS = """
#define EACH for (int i = threadIdx.x; i < n; i += 32)
__device__ __noinline__ int peek(volatile int *flag) { return *flag; }
"""
WAITS = "its blocks may wait for each other"
HALVES = "__half *h = (__half *)y; h[0] = h[1] * h[2] + h[3];"


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize(
    ("code", "options", "reason"),
    [
        ("while (*(volatile float *)y < n) {}", [], WAITS),
        ("while (atomicAdd(y, 0) < n) {}", [], WAITS),
        ("while (!peek((int *)y)) {}", [], WAITS),
        ("EACH atomicAdd(y + i, p);", [], None),
        ("y[1 + threadIdx.x] = atomicAdd(y, p);", [], None),
        ("float t = p * y[255]; EACH y[i] -= t;", [], None),
        ("float t = p * y[0]; y[3] = y[1] / y[2] - t;", [], None),
        ("float t = p * y[255]; EACH y[i] -= t;", ["--fmad=false"], None),
        ("float t = y[254] * y[255]; EACH y[i] -= t;", [], None),
        ("EACH y[i] = y[i + 1] - p * y[i];", [], None),
        (HALVES, ["--fmad=false"], None),
        (HALVES, [], None),
        ("*y = p;", ["-Xptxas=-dlcm=cg"], "it has options for the assembler"),
        ("*y = p;", ["-arch=sm_90a"], "its PTX is for the target 'sm_90a'"),
        ("*(void **)y = (void *)peek;", [], "it takes the address of the function"),
        ('asm(".pragma \\"enable_smem_spilling\\";"); *y = p;', [], "it uses the pragma"),
    ],
)
def test_what_a_wrapper_could_change_is_left_alone_on_cpu(heddle, code, options, reason):
    helpers = "#include <cuda_fp16.h>\n" if code == HALVES else HELPERS
    source = f"{helpers} __global__ void k(float *y, float p, int n) {{ {code} }}"
    graph = siblings(heddle, {"code": source, "options": options})
    assert launches(heddle, graph) == (8 if reason else 1)
    assert (reason or "batch") in heddle("plan", graph, "--format=steps").stdout


PARAMS = "(.param .u64 y, .param .f32 p, .param .u32 n)"


def ptx_siblings(heddle, before="", head=PARAMS, body="", block=32):
    target = "" if ".target" in before else ".target sm_80 .address_size 64"
    text = f".version 8.0 {target} {before} .visible .entry k{head} {{ .reg .b64 a; {body} ret; }}"
    (heddle.folder / "k.ptx").write_bytes(text.encode("latin-1"))
    return siblings(heddle, {"file": "k.ptx"}, block)


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"body": "mov.u64 a, %gridid;"}, "it reads the register '%gridid'"),
        ({"body": "mov.u64 a, y;"}, "it takes the address of an argument"),
        ({"body": "{ .reg .b32 n; }"}, "it declares another 'n'"),
        ({"body": ".reg .b32 $hd_a;"}, "it uses the name '$hd_a'"),
        ({"body": '.pragma "caf\xe9";'}, """it uses the pragma '"caf?"'"""),
        ({"head": PARAMS + " .maxclusterrank 2"}, "it uses the directive '.maxclusterrank'"),
        (
            {"head": PARAMS.replace(".u32 n", ".align 32 .b8 n[4]")},
            "an argument has an unusual type or alignment",
        ),
        ({"before": ".extern .func f();", "body": "call f;"}, "it calls 'f'"),
        ({"before": ".target sm_80, debug .address_size 64"}, "it is built for debugging"),
    ],
)
def test_what_is_off_the_allow_list_is_left_alone_on_cpu(heddle, parts, reason):
    (told,) = heddle.plan(ptx_siblings(heddle, **parts))["rewrites"]
    assert (told["what"], told["why"], len(told["names"])) == ("left alone", reason, 8)


@pytest.mark.parametrize(
    ("statement", "count"), [("membar.cta", 1), ("bar.sync 0", 3), ("exit", 3)]
)
def test_a_function_that_synchronises_or_exits_breaks_a_chain_on_cpu(heddle, statement, count):
    ptx_siblings(
        heddle,
        before=f".func f() {{ {statement}; ret; }}",
        body=".reg .b64 at; call f; ld.param.u64 at, [y]; red.global.add.f32 [at], 1.0;",
    )
    graph = heddle.graph("""
        state: {u: f32}
        kernels: {k: {file: k.ptx, args: [inout f32 y, f32 p, i32 n]}}
        nodes: [{for: i in range(3), nodes: [{kernel: k, args: [u, 0, i], grid: 1, block: 32}]}]
    """)
    assert launches(heddle, graph) == count


def test_a_block_must_be_the_one_that_ptx_requires_on_cpu(heddle):
    head = PARAMS + " .reqntid 32, 2"
    assert launches(heddle, ptx_siblings(heddle, head=head, block=[32, 2])) == 1
    for block in (32, 64):
        refusal = heddle("check", ptx_siblings(heddle, head=head, block=block), status=2).stderr
        assert "its kernel's PTX requires [32, 2, 1]" in refusal


@pytest.mark.usefixtures("nvcc")
def test_compiling_does_not_load_the_driver_on_cpu(heddle):
    heddle.env |= {"LD_DEBUG": "libs", "HEDDLE_CACHE_DIR": str(heddle.folder / "empty")}
    graph = siblings(heddle, {"code": "__global__ void k(float *y, float p, int n) {}"})
    loaded = heddle("check", graph).stderr
    assert "libnvrtc" in loaded and "libcuda.so" not in loaded


def test_a_short_loop_is_one_graph_with_its_neighbours_on_cpu(heddle):
    graph = heddle.graph("""
        params: {rounds: 50}
        outputs: {u: "f32[9999]", v: "f32[9999]"}
        nodes:
          - map: u = index()
          - repeat: rounds
            nodes: [{map: "v[1:] = u[:-1]"}, {map: "u[1:] = v[:-1] + 1"}]
    """)
    assert heddle.plan(graph)["devices"][0]["graphs"] == 1
    assert heddle.plan(graph, "-O0")["devices"][0]["graphs"] == 2
    assert heddle.plan(graph, "--set=rounds=1000000000")["devices"][0]["graphs"] <= 3


def test_heavy_lines_are_not_batched_on_cpu(heddle):
    graph = heddle.graph("""
        params: {n: 1048576}
        state: {u: "f32[2, 8, n]"}
        nodes:
          - for: s in range(4)
            nodes:
              - for: p in range(8)
                nodes: [{map: "u[(s + 1) % 2, p, 1:] = u[s % 2, p, :-1] + u[s % 2, p, 1:]"}]
    """)
    assert launches(heddle, graph) == 32
    assert launches(heddle, graph, "--set=n=4096") <= 4


@pytest.mark.parametrize("rounds", [1, 7, 512, 1300])
def test_unrolled_loops_run_every_round(heddle, devices, rounds):
    graph = heddle.graph(f"""
        outputs: {{u: "u32[700]", v: "u32[700]"}}
        nodes:
          - repeat: 3
            nodes:
              - repeat: {rounds}
                nodes: [{{map: "v[1:] = u[:-1] * 3 + 1"}}, {{map: "u[1:] = u[1:] + v[:-1]"}}]
              - map: u = u ^ index()
    """)
    u, v = np.zeros(700, np.uint32), np.zeros(700, np.uint32)
    for _ in range(3):
        for _ in range(rounds):
            v[1:] = u[:-1] * 3 + 1
            u[1:] += v[:-1]
        u ^= np.arange(700, dtype=np.uint32)
    assert np.array_equal(heddle.compute(graph, {}, ["u"], "--devices", devices)[0], u)


@pytest.mark.parametrize("length", [3, 1024, 400000])
@pytest.mark.parametrize("memory", ["device", "host"])
def test_neighbouring_copies_arrive(heddle, devices, length, memory):
    graph = heddle.graph(f"""
        inputs:
          a: {{type: "f32[6, {length}]", memory: {memory}}}
        outputs:
          b: f32[6, {length}]
          c: {{type: "f32[6, {length}]", memory: {memory}}}
        nodes:
          - for: p in range(6)
            nodes:
              - copy: {{from: "a[p]", to: "b[(p + 2) % 6]"}}
              - copy: {{from: "b[(p + 2) % 6, 1:]", to: "c[p, :-1]"}}
    """)
    a = np.random.default_rng(length).random((6, length), np.float32)
    b, c = heddle.compute(graph, {"a": a}, ["b", "c"], "--devices", devices)
    assert np.array_equal(b, np.roll(a, 2, axis=0))
    assert np.array_equal(c[:, :-1], a[:, 1:])
