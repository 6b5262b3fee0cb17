load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:defs.bzl", "gtest")

gtest(
    name = "interpreter_test",
    srcs = ["interpreter_test.cc"],
    tags = ["threads"],
    deps = [
        "//tests/support:heap",
        "//tests/support:session",
    ],
)

pytests(data = {
    "instructions": ["h200.txt"],
    "threads": ["threads.cu"],
})
