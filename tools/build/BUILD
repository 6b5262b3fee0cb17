load("@rules_cc//cc:defs.bzl", "cc_library")
load(":defs.bzl", "TEST_CXX")
load(":tests.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

# Debian's @platforms has no //:incompatible, so define a constraint that nothing has.
constraint_setting(name = "toolkit")

constraint_value(
    name = "cuda_toolkit_not_found",
    constraint_setting = ":toolkit",
)

constraint_setting(name = "mpi")

constraint_value(
    name = "mpi_not_found",
    constraint_setting = ":mpi",
)

# System libraries, linked statically so that a binary starts anywhere.
[cc_library(
    name = name,
    linkopts = ["-l:lib%s.a" % name],
) for name in [
    "jansson",
    "lz4",
    "supc++",  # For its demangler.
    "xxhash",
    "yaml",
    "z",
    "zstd",
]]

cc_library(
    name = "elf",
    linkopts = ["-l:libelf.a"],
    deps = [":z"],
)

cc_library(
    name = "gtest_main",
    testonly = True,
    linkopts = [
        "-l:libgtest_main.a",
        "-l:libgmock.a",
        "-l:libgtest.a",
        "-pthread",
    ],
)

precompiled_header(
    name = "test_headers",
    testonly = True,
    copts = TEST_CXX,
    includes = [
        "algorithm",
        "atomic",
        "complex",
        "deque",
        "filesystem",
        "fstream",
        "gmock/gmock.h",
        "gtest/gtest.h",
        "mutex",
        "random",
        "thread",
    ],
    tags = ["manual"],
)

# Whether a sanitizer's flags reach the tests' own C++ code as well as the engine.
config_setting(
    name = "instrument_tests",
    define_values = {"instrument_tests": "yes"},
)

filegroup(
    name = "offline",
    srcs = [
        "merge_coverage.py",
        "offline.bzl",
    ],
)
