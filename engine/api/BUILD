load("//tools/build:defs.bzl", "c_library")

c_library(
    name = "api",
    srcs = glob([
        "**/*.c",
        "**/*.h",
    ]),
    hdrs = [],
    visibility = ["//visibility:public"],
    deps = [
        "//engine/backend:registry",
        "//engine/driver",
        "//engine/include",
        "//engine/load",
        "//engine/passes",
        "//engine/render",
        "//engine/toolchain",
        "//tools/build:xxhash",
    ],
)

# For tests that look inside a handle.
c_library(
    name = "handles",
    testonly = True,
    srcs = [],
    hdrs = [
        "exec/bindings.h",
        "exec/exec.h",
        "exec/latencies.h",
        "handles.h",
        "stream/dispatcher.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [":api"],
)
