load("//tests/support:pytest.bzl", "pytests")

pytests(
    data = {
        "headers": ["//engine/toolchain/system:sources"],
    },
    sweeps = ["kernel_sources", "kernels"],
)
