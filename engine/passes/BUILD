load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "passes",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//engine:above"],
    deps = [
        "//engine/footprint",
        "//engine/ir",
    ],
)
