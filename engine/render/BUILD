load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "render",
    visibility = ["//engine:above"],
    deps = [
        "//engine/ir",
        "//engine/render/page",
        "//tools/build:jansson",
        "//tools/build:yaml",
    ],
)
