load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "verify",
    visibility = ["//engine:above"],
    deps = ["//engine/ir"],
)
