load("@local_cuda//:defs.bzl", "HAVE_CUDA")
load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "backend",
    srcs = glob(
        ["*.c"],
        exclude = ["registry.c"],
    ),
    visibility = ["//engine:inside"],
    deps = [
        "//engine/ir:lowered",
        "//kernels",
    ] + (["@local_cuda//:nvtx"] if HAVE_CUDA else []),
)

c_library(
    name = "registry",
    srcs = ["registry.c"],
    hdrs = [],
    visibility = ["//engine:above"],
    deps = [
        "//engine/backend/cpu",
        "//engine/backend/cuda",
    ],
)
