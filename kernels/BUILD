load("//tools/build:defs.bzl", "c_library", "embed_text")

# The built-in operations in C, for cpu devices and for arguments that depend on scalars.
c_library(
    name = "kernels",
    copts = [
        "-O3",
        "-fno-math-errno",
    ],
    visibility = ["//engine:inside"],
    deps = ["//engine/ir:lowered"],
)

# The arithmetic on single elements, which the planner uses on constants.
c_library(
    name = "element",
    srcs = [],
    hdrs = ["element.h"],
    visibility = ["//engine:inside"],
)

# The same arithmetic as text, for the CUDA code that is generated at run time.
embed_text(
    name = "element_text",
    src = "element.h",
    symbol = "hd_element_text",
    visibility = ["//engine/codegen:__pkg__"],
)

# What that code uses to move data and to combine the results of threads.
embed_text(
    name = "threads_text",
    src = "threads.cuh",
    symbol = "hd_threads_text",
    visibility = ["//engine/codegen:__pkg__"],
)

# The kernel that raises and waits for flags, and its argument.
embed_text(
    name = "exchange_argument_text",
    src = "exchange.h",
    symbol = "hd_exchange_argument_text",
    visibility = ["//engine/codegen:__pkg__"],
)

embed_text(
    name = "exchange_text",
    src = "exchange.cuh",
    symbol = "hd_exchange_text",
    visibility = ["//engine/codegen:__pkg__"],
)
