load("//tools/build:cuda.bzl", "REQUIRES_CUDA")
load("//tools/build:defs.bzl", "gtest")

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
    deps = ["//tests/cuda_double:exercise"],
)

gtest(
    name = "rounding_test",
    srcs = ["rounding_test.cc"],
    deps = ["//engine/toolchain"],
)
