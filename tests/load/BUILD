load("//tools/build:cuda.bzl", "REQUIRES_CUDA")
load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "profile_test",
    srcs = ["profile_test.cc"],
    deps = ["//tests/support:session"],
)

gtest(
    name = "profile_cuda_test",
    srcs = ["profile_cuda_test.cc"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        "//tests/cuda_double",
        "//tests/support:session",
    ],
)
