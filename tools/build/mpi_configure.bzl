"""Finds MPI through its compiler wrapper: MPICC, else mpicc on PATH.

Without one, or with MPICC=none, HAVE_MPI is False and heddle-mpi is not built.
"""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "mpi",
    hdrs = glob(["include*/*.h"], allow_empty = True),
    includes = %r,
    linkopts = %r,
    visibility = ["//visibility:public"],
)
"""

def _flags(ctx):
    """What the wrapper adds to a compiler's command. Open MPI and MPICH both answer -show."""
    name = ctx.os.environ.get("MPICC", "mpicc")
    wrapper = ctx.path(name) if "/" in name else ctx.which(name)
    if not wrapper or not wrapper.exists:
        return []
    shown = ctx.execute([wrapper, "-show"])
    if shown.return_code != 0:
        return []

    # Some wrappers quote their paths, or give the linker's options with -Xlinker.
    return shown.stdout.strip().replace('"', "").replace("-Xlinker ", "-Wl,").split(" ")[1:]

def _impl(ctx):
    flags = _flags(ctx)
    folders = [flag[2:] for flag in flags if flag.startswith("-I/") and ctx.path(flag[2:]).exists]

    # A wrapper need not name a folder that the compiler searches anyway.
    searched = folders + (["/usr/local/include", "/usr/include"] if flags else [])
    found = any([ctx.path(folder + "/mpi.h").exists for folder in searched])
    includes = ["include%d" % index for index in range(len(folders))]
    for folder, name in zip(folders, includes):
        ctx.symlink(folder, name)
    linkopts = [flag for flag in flags if flag[:2] in ["-L", "-l"] or flag.startswith("-Wl,")]
    ctx.file("BUILD", _BUILD % (includes, linkopts))
    ctx.file("defs.bzl", "HAVE_MPI = %r\n" % found)

mpi_configure = repository_rule(
    implementation = _impl,
    environ = ["MPICC", "PATH"],
    local = True,
)
