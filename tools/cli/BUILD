load("//tools/build:defs.bzl", "c_binary")

c_binary(
    name = "heddle",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = ["//:heddle"],
)
