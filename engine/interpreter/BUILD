load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "interpreter",
    # Registers are read as any type, and loops over a warp's lanes are to be vectorized.
    copts = [
        "-O3",
        "-fno-strict-aliasing",
        "-fno-math-errno",
        "-fno-trapping-math",
    ],
    visibility = [
        "//engine:above",
        "//engine/backend/cpu:__pkg__",
    ],
    deps = ["//engine/ptx"],
)
