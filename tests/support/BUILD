load("//tools/build:cuda.bzl", "REQUIRES_CUDA")
load("//tools/build:defs.bzl", "c_binary", "c_library", "test_binary", "test_library")

package(default_visibility = ["//tests:__subpackages__"])

test_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    deps = [
        ":short_search",
        "//engine/api:handles",
        "//engine/toolchain",
        "//engine/verify",
    ],
)

test_library(
    name = "random_graph",
    srcs = ["random_graph.cc"],
    hdrs = [
        "dice.h",
        "random_graph.h",
    ],
    deps = [":session"],
)

test_library(
    name = "random_forms",
    srcs = [
        "array.cc",
        "random_forms.cc",
        "random_values.cc",
        "random_views.cc",
    ],
    hdrs = [
        "array.h",
        "random_forms.h",
        "random_values.h",
        "random_views.h",
    ],
    deps = [":random_graph"],
)

test_library(
    name = "callers_memory",
    srcs = ["callers_memory.cc"],
    hdrs = ["callers_memory.h"],
    deps = [":session"],
)

test_library(
    name = "bound_run",
    srcs = ["bound_run.cc"],
    hdrs = ["bound_run.h"],
    deps = [":random_graph"],
)

# Counts the heap allocations of everything that is linked statically.
test_library(
    name = "heap",
    srcs = ["heap.cc"],
    hdrs = ["heap.h"],
    linkopts = ["-Wl,--wrap=%s" % name for name in [
        "malloc",
        "calloc",
        "realloc",
        "aligned_alloc",
        "strdup",
    ]],
    alwayslink = True,
)

c_library(
    name = "short_search",
    testonly = True,
    srcs = ["short_search.c"],
    hdrs = [],
    linkopts = ["-Wl,--wrap=hd_search"],
    deps = ["//engine/passes"],
    alwayslink = True,
)

test_library(
    name = "exercise",
    srcs = ["exercise.cc"],
    hdrs = ["exercise.h"],
    target_compatible_with = REQUIRES_CUDA,
    deps = [
        ":session",
        "//tests/cuda_double",
    ],
)

test_library(
    name = "thread_ranks",
    srcs = ["thread_ranks.cc"],
    hdrs = ["thread_ranks.h"],
    deps = [":session"],
)

exports_files([
    "pytest.sh",
    "shown.py",
])

config_setting(
    name = "sample",
    define_values = {"sample": "yes"},
)

c_binary(
    name = "quick_heddle",
    testonly = True,
    tags = ["manual"],
    deps = [
        ":short_search",
        "//tools/cli:solo",
    ],
)

test_binary(
    name = "print_random_graph",
    srcs = ["print_random_graph.cc"],
    deps = [":random_graph"],
)
