#!/bin/sh
# Runs one file of tests under Bazel, with Debian's Python, which has Debian's NumPy.
# usage: pytest.sh HEDDLE [PYTEST ARGUMENT]...
heddle=$PWD/$1
shift
HEDDLE=$heddle exec /usr/bin/python3 -B -m pytest -q -p no:cacheprovider \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" "$@"
