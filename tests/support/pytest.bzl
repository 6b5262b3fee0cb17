"""Tests of the command line as users meet it, with NumPy as the independent answer."""

def pytests(data = {}, sweeps = [], tags = {}):
    """A test NAME_py_test for each test_NAME.py in the folder.

    Args:
      data: by NAME, what it needs beside the command, the graphs, the docs and the folder's helpers.
      sweeps: the NAMEs with many like cases, from tables or seeds. Under --config=sample they run a
        fifth of those, with a short search for placements.
      tags: by NAME.
    """
    for file in native.glob(["test_*.py"]):
        name = file[len("test_"):-len(".py")]
        quick = ["tests/support/quick_heddle", "--every=5"]
        native.sh_test(
            name = name + "_py_test",
            srcs = ["//tests/support:pytest.sh"],
            args = select({
                "//tests/support:sample": quick if name in sweeps else ["tools/cli/heddle"],
                "//conditions:default": ["tools/cli/heddle"],
            }) + ["$(location %s)" % file],
            data = [
                file,
                "//:pages",
                "//graphs",
                "//tests:conftest.py",
                "//tests/support:shown.py",
                "//tools/cli:heddle",
            ] + native.glob(["*.py"], exclude = ["test_*.py"]) + data.get(name, []) + select({
                "//tests/support:sample": ["//tests/support:quick_heddle"],
                "//conditions:default": [],
            }),
            tags = tags.get(name, []),
        )
