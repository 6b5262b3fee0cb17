load("//tests/support:pytest.bzl", "pytests")

pytests(
    data = {
        "examples": ["//tests/load:topologies"],
    },
    sweeps = ["examples", "gallery"],
)
