load("@local_mpi//:defs.bzl", "HAVE_MPI")
load("//tests/support:pytest.bzl", "pytests")

MPI_DATA = ["//tools/cli:heddle-mpi"] if HAVE_MPI else []

STREAM_DATA = [
    "nap_plugin.c",
    "//engine/include:headers",
]

pytests(
    data = {
        "manual": [
            "//tools/package:completion",
            "//tools/package:man_page",
        ],
        "outputs": STREAM_DATA,
        "ranks": MPI_DATA + ["//tests/support:print_random_graph"],
        "stream": STREAM_DATA,
        "stream_files": STREAM_DATA,
        "stream_mpi": STREAM_DATA + MPI_DATA,
        "workers": STREAM_DATA,
        "workers_protocol": STREAM_DATA + ["//tools/cli:network/zeromq.h"],
    },
    tags = {"workers": ["threads"]},
)
