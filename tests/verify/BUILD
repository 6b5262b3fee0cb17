load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "verify_test",
    srcs = ["verify_test.cc"],
    deps = [
        "//tests/support:random_graph",
    ],
)
