load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "base",
    linkopts = [
        "-lm",
        "-pthread",
    ],
    visibility = ["//engine:inside"],
    deps = [
        "//engine/include",
        "//tools/build:xxhash",
    ],
)
