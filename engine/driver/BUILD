load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "driver",
    visibility = ["//engine:above"],
    deps = [
        "//engine/codegen",
        "//engine/passes",
        "//engine/toolchain",
        "//engine/verify",
        "//tools/build:xxhash",
    ],
)
