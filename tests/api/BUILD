load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "api_test",
    srcs = ["api_test.cc"],
    deps = [
        "//tests/support:heap",
        "//tests/support:random_graph",
    ],
)
