load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:defs.bzl", "c_binary", "c_library")

RELEASES = [path.partition("/")[0] for path in glob(["*/heddle.h"])]

# Each release's program as it was compiled then: with that header in the place of today's.
[c_library(
    name = release + "/program",
    testonly = True,
    srcs = [release + "/tour.c"],
    hdrs = [release + "/heddle.h"],
    copts = [
        "-include",
        "tests/releases/%s/heddle.h" % release,
    ],
    deps = ["//:heddle"],
) for release in RELEASES]

[c_binary(
    name = release + "/tour",
    testonly = True,
    deps = [release + "/program"],
) for release in RELEASES]

filegroup(
    name = "releases",
    testonly = True,
    srcs = glob(["*/*"]) + [release + "/tour" for release in RELEASES],
    visibility = ["//tests:__subpackages__"],
)

pytests(
    data = {
        "released_python": [":releases", "//engine/include:headers", "//tools/python:package"],
        "releases": [":releases", "//engine/include:headers"],
    },
    # The package runs in Python's own process, which a sanitizer's runtime cannot join.
    tags = {"released_python": ["unsanitized"]},
)
