load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "workload_test",
    srcs = ["workload_test.cc"],
    deps = [
        "//tests/support:session",
        "//tools/bench:kernels_text",
        "//tools/bench:workload",
    ],
)

pytests(data = {"programs": ["//tools/bench:program_files"]})
