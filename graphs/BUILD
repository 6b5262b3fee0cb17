filegroup(
    name = "graphs",
    srcs = glob(
        ["**"],
        exclude = ["BUILD"],
    ),
    visibility = ["//visibility:public"],
)
