load("@local_mpi//:defs.bzl", "HAVE_MPI")
load("//tools/build:defs.bzl", "c_binary")

STREAM_DATA = [
    "nap_plugin.c",
    "streams.py",
    "//engine/include:headers",
]

# What only some of the tests need.
MORE_DATA = {
    "test_embedding.py": [
        "//tools/examples:build_graph",
        "//tools/examples:frames",
        "//tools/examples:replay",
        "//tools/examples:stream",
    ],
    "test_external.py": [
        "gpu_plugin.cu",
        "host_plugin.c",
        "//engine/include:headers",
        "//tools/examples:sources",
    ],
    "test_headers.py": [
        "//engine/toolchain:headers.c",
        "//engine/toolchain/system:sources",
    ],
    "test_manual.py": [
        "//tools/package:completion",
        "//tools/package:man_page",
    ],
    "test_outputs.py": STREAM_DATA,
    "test_page.py": [
        "browser.py",
        "shown.py",
        "//tests/render:pretend_run",
    ],
    "test_releases.py": [
        "//engine/include:headers",
        "//tests/releases",
    ],
    "test_render.py": [
        "shown.py",
        "//tests/render:pretend_run",
    ],
    "test_rounding.py": ["float_kernels.py"],
    "test_schemas.py": [
        "//engine/load:sources",
    ],
    "test_stream.py": STREAM_DATA,
    "test_stream_files.py": STREAM_DATA,
    "test_stream_mpi.py": STREAM_DATA + (["//tools/cli:heddle-mpi"] if HAVE_MPI else []),
    "test_trace.py": [
        "nvtx_listener.c",
        "shown.py",
    ],
}

# Files of many like cases, from tables or seeds. Under --config=sample they run a fifth of those,
# with a short search for placements.
SWEEPS = ["test_%s.py" % name for name in [
    "examples",
    "fft",
    "fusion",
    "gallery",
    "gemm",
    "kernel_sources",
    "kernels",
    "map",
    "reduce",
    "saved_files",
    "types",
]]

config_setting(
    name = "sample",
    define_values = {"sample": "yes"},
)

c_binary(
    name = "quick_heddle",
    testonly = True,
    tags = ["manual"],
    deps = [
        "//tests/support:short_search",
        "//tools/cli:solo",
    ],
)

# The command line as users meet it, with NumPy as the independent answer.
[sh_test(
    name = test[len("test_"):-len(".py")] + "_test",
    srcs = ["pytest.sh"],
    args = select({
        ":sample": [
            "tests/cli/quick_heddle",
            "--every=5",
        ] if test in SWEEPS else ["tools/cli/heddle"],
        "//conditions:default": ["tools/cli/heddle"],
    }) + ["$(location %s)" % test],
    data = [
        "chains.py",
        "conftest.py",
        "views.py",
        test,
        "//:pages",
        "//graphs",
        "//tests/rewrites:awkward",
        "//tools/cli:heddle",
    ] + MORE_DATA.get(test, []) + select({
        ":sample": [":quick_heddle"],
        "//conditions:default": [],
    }),
    tags = ["browser"] if test == "test_page.py" else [],
) for test in glob(["test_*.py"])]
