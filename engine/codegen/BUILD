load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "codegen",
    visibility = ["//engine:above"],
    deps = [
        "//engine/ir",
        "//engine/ptx",
        "//kernels:element_text",
        "//kernels:exchange_argument_text",
        "//kernels:exchange_text",
        "//kernels:threads_text",
    ],
)
