load("@local_cuda//:defs.bzl", "HAVE_CUDA")
load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "cuda",
    srcs = glob(
        ["*.c"],
        exclude = ["absent.c"],
    ) if HAVE_CUDA else ["absent.c"],
    visibility = ["//engine:above"],
    deps = [
        "//engine/backend",
        "//kernels",
    ] + (["@local_cuda//:cudart_static"] if HAVE_CUDA else []),
)
