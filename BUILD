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

# For the test of the graphs that they show.
filegroup(
    name = "pages",
    srcs = ["README.md"] + glob(["docs/*.md"]),
)
