load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "region_test",
    srcs = ["region_test.cc"],
    deps = [
        "//engine/ir",
    ],
)

gtest(
    name = "access_function_test",
    srcs = ["access_function_test.cc"],
    deps = ["//engine/ir"],
)
