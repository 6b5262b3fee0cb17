load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "verify_test",
    srcs = ["verify_test.cc"],
    deps = [
        "//engine/verify",
        "//tests/support:random_graph",
    ],
)
