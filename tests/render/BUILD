load("//tests/support:pytest.bzl", "pytests")
load("//tools/build:defs.bzl", "c_binary")

c_binary(
    name = "pretend_run",
    testonly = True,
    srcs = ["pretend_run.c"],
    deps = [
        "//engine/api:handles",
        "//engine/render",
    ],
)

pytests(
    data = {
        "page": [":pretend_run"],
        "render": [":pretend_run"],
    },
    tags = {"page": ["browser"]},
)
