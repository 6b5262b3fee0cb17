load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "passes_test",
    srcs = ["passes_test.cc"],
    deps = [
        "//tests/support:session",
    ],
)
