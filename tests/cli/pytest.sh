#!/bin/sh
# Runs one file of tests under Bazel, with Debian's Python, which has Debian's NumPy.
HEDDLE="$PWD/tools/cli/heddle" exec /usr/bin/python3 -B -m pytest -q -p no:cacheprovider \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" "$@"
