load("//tests/support:pytest.bzl", "pytests")

pytests(
    data = {
        "schemas": ["//tests/passes:awkward"],
        "machines": [":topologies"],
    },
    sweeps = ["saved_files"],
)

filegroup(
    name = "topologies",
    srcs = glob(["topologies/*"]),
    visibility = ["//tests:__subpackages__"],
)
