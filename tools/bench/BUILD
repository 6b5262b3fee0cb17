load("//tools/build:cuda.bzl", "REQUIRES_CUDA", "cuda_library")
load("//tools/build:defs.bzl", "cxx_binary", "embed_text")

cuda_library(
    name = "kernels",
    srcs = ["compiled_kernels.cu"],
    hdrs = [
        "compiled_kernels.h",
        "kernels.cu",
    ],
    copts = [
        "-O3",
        "-arch=all-major",
    ],
)

embed_text(
    name = "kernels_text",
    src = "kernels.cu",
    symbol = "bench_kernels_text",
)

cxx_binary(
    name = "replay",
    srcs = [
        "contenders.cc",
        "contenders.h",
        "replay.cc",
        "workload.cc",
        "workload.h",
    ],
    tags = ["gpu"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":kernels",
        ":kernels_text",
        "//:heddle",
    ],
)
