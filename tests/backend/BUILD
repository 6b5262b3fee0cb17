load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:cuda.bzl", "REQUIRES_CUDA")
load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "contract_test",
    srcs = ["contract_test.cc"],
    tags = [
        "gpu",
        "threads",
    ],
    deps = [
        "//tests/support:heap",
        "//tests/support:session",
    ],
)

gtest(
    name = "random_graph_test",
    srcs = [
        "random_forms_test.cc",
        "random_graph_test.cc",
    ],
    shard_count = 2,
    tags = [
        "gpu",
        "threads",
    ],
    deps = [
        "//tests/support:bound_run",
        "//tests/support:random_forms",
    ],
)

gtest(
    name = "ranks_test",
    srcs = ["ranks_test.cc"],
    tags = [
        "gpu",
        "threads",
    ],
    deps = [
        "//tests/support:heap",
        "//tests/support:random_graph",
        "//tests/support:thread_ranks",
    ],
)

gtest(
    name = "in_place_test",
    srcs = [
        "alignment_test.cc",
        "parts_test.cc",
    ],
    data = ["//graphs"],
    tags = ["gpu"],
    deps = [
        "//tests/support:callers_memory",
        "//tests/support:random_forms",
    ],
)

gtest(
    name = "flags_test",
    srcs = ["flags_test.cc"],
    data = ["flags.cu"],
    tags = [
        "gpu",
        "threads",
    ],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        "//tests/support:exercise",
        "//tests/support:random_graph",
    ],
)

gtest(
    name = "cuda_test",
    srcs = ["cuda_test.cc"],
    tags = ["gpu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        "//tests/support:session",
        "@local_cuda//:cudart_static",
    ],
)

pytests(
    data = {
        "external": ["gpu_plugin.cu", "host_plugin.c", "//engine/include:headers", "//tools/examples:sources"],
        "trace": ["nvtx_listener.c"],
    },
)
