load("//tools/build:defs.bzl", "embed_text")

# The stand-in headers, as text for NVRTC: see ../headers.h.
NAMES = [name[:-len(".cuh")] for name in glob(["*.cuh"])]

[embed_text(
    name = name,
    src = name + ".cuh",
    symbol = "hd_%s_text" % name,
) for name in NAMES]

cc_library(
    name = "system",
    visibility = ["//engine/toolchain:__pkg__"],
    deps = NAMES,
)

filegroup(
    name = "sources",
    srcs = glob(["*.cuh"]),
    visibility = ["//tests:__subpackages__"],
)
