package(default_visibility = ["//visibility:public"])

# The library, for programs that embed Heddle.
alias(
    name = "heddle",
    actual = "//engine/api",
)

alias(
    name = "cli",
    actual = "//tools/cli:heddle",
)

exports_files(["LICENSE"])

# For the package, and the test of the graphs that they show.
filegroup(
    name = "pages",
    srcs = [
        "CHANGELOG.md",
        "README.md",
    ] + glob(["docs/**"]),
)
