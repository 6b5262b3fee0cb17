"""The project's compiler flags, and rules that apply them."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":tests.bzl", "shared_objects")

_WARNINGS = ["-Wall", "-Wextra", "-Werror"]

# Contraction is off because `map` must round exactly as written.
C11 = ["-std=c11", "-D_GNU_SOURCE", "-ffp-contract=off", "-fvisibility=hidden", "-Wshadow"] + _WARNINGS
CXX17 = ["-std=c++17", "-ffp-contract=off"]

def _c_flags():
    """Another workspace may have another compiler, whose new warnings must not stop its build."""
    return C11 + ([] if native.repository_name() == "@" else ["-Wno-error"])

def c_library(name, srcs = None, hdrs = None, copts = [], **kwargs):
    """A C11 library, by default of every source and header in its folder."""
    cc_library(
        name = name,
        srcs = native.glob(["*.c"]) if srcs == None else srcs,
        hdrs = native.glob(["*.h"]) if hdrs == None else hdrs,
        copts = _c_flags() + copts,
        linkstatic = True,
        **kwargs
    )

def c_binary(name, **kwargs):
    cc_binary(name = name, copts = _c_flags(), **kwargs)

def cxx_library(name, **kwargs):
    cc_library(name = name, copts = CXX17 + _WARNINGS, linkstatic = True, **kwargs)

def cxx_binary(name, **kwargs):
    cc_binary(name = name, copts = CXX17 + _WARNINGS, **kwargs)

# Test code is not optimised: it takes longer to compile than to run.
TEST_CXX = CXX17 + ["-O0", "-U_FORTIFY_SOURCE"]

def _test_code(rule, name, srcs = [], deps = [], **kwargs):
    """Declares a `rule` whose sources are compiled once for the plain and the ASan builds."""
    compiling = {
        "copts": TEST_CXX + ["-include", "tools/build/test_headers.h", "-Winvalid-pch"],
        "deps": deps + ["//tools/build:gtest_main", "//tools/build:test_headers"],
        "testonly": True,
    }
    for key in ["hdrs", "defines", "local_defines", "target_compatible_with"]:
        if key in kwargs:
            compiling[key] = kwargs.pop(key)
    cc_library(name = name + "_code", srcs = srcs, tags = ["manual"], **compiling)
    shared_objects(name = name + "_objects", library = name + "_code", testonly = True, tags = ["manual"])
    instrumented = {
        "//tools/build:instrument_tests": ["//tools/build:test_headers"],
        "//conditions:default": [],
    }
    compiling["deps"] = deps + ["//tools/build:gtest_main"] + select(instrumented)
    rule(
        name = name,
        srcs = select({
            "//tools/build:instrument_tests": srcs,
            "//conditions:default": [name + "_objects"],
        }),
        **dict(compiling, **kwargs)
    )

def test_library(name, **kwargs):
    _test_code(cc_library, name, linkstatic = True, **kwargs)

def test_binary(name, **kwargs):
    _test_code(cc_binary, name, **kwargs)

def gtest(name, **kwargs):
    _test_code(cc_test, name, **kwargs)

def embed_text(name, src, symbol, **kwargs):
    """A library that holds the file `src` as `const char symbol[]`, ended by a NUL."""
    native.genrule(
        name = name + "_source",
        srcs = [src],
        outs = [name + ".c"],
        cmd = "{ echo 'const char %s[] = {'; od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; } >$@" % symbol,
    )
    c_library(name = name, srcs = [name + ".c"], hdrs = [], **kwargs)
