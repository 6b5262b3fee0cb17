load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "cpu",
    visibility = ["//engine:above"],
    deps = [
        "//engine/backend",
        "//engine/interpreter",
        "//kernels",
    ],
)
