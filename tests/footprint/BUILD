load("//tests/support:pytest.bzl", "pytests")

pytests()
