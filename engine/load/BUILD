load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "load",
    visibility = ["//engine:above"],
    deps = [
        "//engine/ir",
        "//tools/build:jansson",
        "//tools/build:yaml",
        "//tools/build:z",
    ],
)
