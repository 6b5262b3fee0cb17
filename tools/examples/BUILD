load("//tools/build:defs.bzl", "c_binary")

c_binary(
    name = "replay",
    srcs = ["replay.c"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:heddle"],
)
