load("//tests/support:pytest.bzl", "pytests")

pytests(
    sweeps = ["fft", "gemm", "map", "reduce", "types"],
)
