load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "passes",
    visibility = ["//engine:above"],
    deps = ["//engine/ir"],
)
