load("//tools/build:cuda.bzl", "REQUIRES_CUDA")
load("//tools/build:defs.bzl", "gtest", "test_library")

test_library(
    name = "cuda_double",
    srcs = [
        "capture.cc",
        "conditions.cc",
        "copies.cc",
        "cuda_double.cc",
        "declarations.cc",
        "devices.cc",
        "graphs.cc",
        "green.cc",
        "hardware.cc",
        "history.cc",
        "kernels.cc",
        "libraries.cc",
        "memory.cc",
        "state.h",
        "streams.cc",
        "system.cc",
        "system.h",
    ],
    hdrs = [
        "cuda_double.h",
        "hardware.h",
        "history.h",
        "libraries.h",
    ],
    target_compatible_with = REQUIRES_CUDA,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//engine/backend/cuda",
        "//engine/toolchain",
        "@local_cuda//:cudart_static",
    ],
)

test_library(
    name = "rig",
    srcs = ["rig.cc"],
    hdrs = ["rig.h"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [":cuda_double"],
)

gtest(
    name = "rules_test",
    srcs = ["rules_test.cc"],
    tags = ["gpu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [":rig"],
)

gtest(
    name = "strictness_test",
    srcs = ["strictness_test.cc"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [":rig"],
)

test_library(
    name = "exercise",
    srcs = ["exercise.cc"],
    hdrs = ["exercise.h"],
    target_compatible_with = REQUIRES_CUDA,
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":cuda_double",
        "//tests/support:session",
    ],
)

test_library(
    name = "pasted",
    srcs = ["pasted.cc"],
    hdrs = ["pasted.h"],
    data = ["//graphs"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":cuda_double",
        "//tools/build:jansson",
    ],
)

gtest(
    name = "backend_test",
    srcs = [
        "binding_test.cc",
        "default_stream_test.cc",
        "failures_test.cc",
        "libraries_test.cc",
        "machines_test.cc",
        "ordering_test.cc",
        "peers_test.cc",
        "shown_test.cc",
    ],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":exercise",
        "//tests/support:heap",
        "//tests/support:random_graph",
        "//tools/build:jansson",
    ],
)

gtest(
    name = "external_test",
    srcs = ["external_test.cc"],
    tags = ["gpu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [":exercise"],
)

gtest(
    name = "examples_test",
    srcs = ["examples_test.cc"],
    data = ["//graphs"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":exercise",
        ":pasted",
    ],
)

gtest(
    name = "random_test",
    srcs = ["random_test.cc"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":exercise",
        "//tests/support:bound_run",
    ],
)

gtest(
    name = "discovery_test",
    srcs = ["discovery_test.cc"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":exercise",
        ":pasted",
    ],
)
