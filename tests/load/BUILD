load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "profile_test",
    srcs = ["profile_test.cc"],
    deps = ["//tests/support:random_graph"],
)
