load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "footprint",
    visibility = [
        "//engine:above",
        "//engine/passes:__pkg__",
    ],
    deps = ["//engine/ptx"],
)
