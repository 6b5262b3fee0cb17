load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:cuda.bzl", "REQUIRES_CUDA")
load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "passes_test",
    srcs = ["passes_test.cc"],
    deps = [
        "//tests/support:session",
    ],
)

filegroup(
    name = "awkward",
    srcs = [
        "awkward.cu",
        "awkward.yaml",
    ],
    visibility = ["//tests:__subpackages__"],
)

gtest(
    name = "rewrites_test",
    srcs = ["rewrites_test.cc"],
    data = [":awkward"],
    tags = ["gpu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = ["//tests/support:exercise"],
)

gtest(
    name = "merges_test",
    srcs = ["merges_test.cc"],
    data = ["merges.cu"],
    tags = ["gpu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        "//tests/support:exercise",
        "//tests/support:random_graph",
    ],
)

gtest(
    name = "sparse_test",
    srcs = ["sparse_test.cc"],
    data = ["splits.cu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = ["//tests/support:exercise"],
)

pytests(
    data = {
        "rewrites": [":awkward"],
        "splits": [
            "merges.cu",
            "splits.cu",
        ],
    },
    sweeps = ["fusion"],
)
