load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "ptx",
    visibility = ["//engine:inside"],
    deps = [
        "//engine/ir:lowered",
        "//tools/build:supc++",
    ],
)
