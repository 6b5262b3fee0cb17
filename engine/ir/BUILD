load("//tools/build:defs.bzl", "c_library")

PLAN = [
    "fusion",
    "plan",
]

# All but the plan, which backends cannot include.
c_library(
    name = "lowered",
    srcs = glob(
        ["*.c"],
        exclude = [name + ".c" for name in PLAN],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in PLAN],
    ),
    visibility = ["//engine:inside"],
    deps = [
        "//engine/base",
        "//kernels:element",
    ],
)

c_library(
    name = "ir",
    srcs = [name + ".c" for name in PLAN],
    hdrs = [name + ".h" for name in PLAN],
    visibility = ["//engine:inside"],
    deps = [":lowered"],
)
