load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "rounding_test",
    srcs = ["rounding_test.cc"],
    deps = ["//engine/toolchain"],
)

pytests(sweeps = ["rounding"])
