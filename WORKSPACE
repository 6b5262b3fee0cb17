workspace(name = "heddle")

# Bazel would download these even for a pure C build; local stand-ins win.
[local_repository(
    name = name,
    path = "tools/build/offline/" + name,
) for name in [
    "bazel_skylib",
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
]]

load("//tools/build:cuda_configure.bzl", "cuda_configure")

cuda_configure(name = "local_cuda")
