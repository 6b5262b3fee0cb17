load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "toolchain",
    linkopts = ["-ldl"],
    visibility = ["//engine:above"],
    deps = [
        "//engine/ir",
        "//engine/ptx",
        "//engine/toolchain/system",
        "//tools/build:elf",
        "//tools/build:lz4",
        "//tools/build:xxhash",
        "//tools/build:zstd",
    ],
)
