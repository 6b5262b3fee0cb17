"""What any command may write, and what is kept of a file that it replaces."""

import os
import re
import signal
import struct
import subprocess

import numpy as np
import pytest
from streams import contents, files, load, prepare_naps

ONES = 'outputs: {y: "f32[4]", z: f32}\nnodes: [{map: y = 1}]'
Y = np.ones(4, "f4").tobytes()
SAVING = {"run": ["run", "--out=y={}"], "stream": ["stream", "--items=0:1", "--out=y={}"]}
WRITING = SAVING | {
    "plan": ["plan", "-o={}"],
    "trace": ["run", "--trace={}"],
    "tune": ["tune", "-o={}"],
}


def words(command, path):
    return [word.format(path) for word in WRITING[command]] + ["g.yaml", "--devices=cpu:1"]


@pytest.mark.parametrize("command", WRITING)
def test_a_descriptor_is_written_to_and_never_replaced(heddle, command):
    heddle.graph(ONES)
    link = heddle.folder / "stdout"
    link.symlink_to("/proc/self/fd/1")
    with open(heddle.folder / "all.bin", "w+b") as log:
        log.write(b"old")
        for size in range(3):
            if size == 2:
                os.unlink(log.name)
            log.flush()
            before = os.fstat(log.fileno()).st_size
            command_line = [heddle.binary, *words(command, "stdout")]
            subprocess.run(command_line, cwd=heddle.folder, env=heddle.env, stdout=log, check=True)
            assert os.fstat(log.fileno()).st_size > before
        written = os.pread(log.fileno(), 1000, 0)
    assert written == b"old" + 3 * Y if command in SAVING else written.startswith(b"old")
    assert link.is_symlink()
    assert files(heddle) == ["g.yaml", "stdout"]


READ = ["g.yaml", "k.cu", "plain.h", "inc/by_macro.h", "inc/first.h", "w.npy", "nap.so", "m"]


@pytest.mark.parametrize("command", WRITING)
@pytest.mark.parametrize("alias", [None, os.symlink, os.link], ids=["name", "symlink", "link"])
def test_no_output_is_a_file_that_is_read(heddle, command, alias):
    prepare_naps(
        heddle,
        1,
        """
        inputs: {x: {type: u32, file: w.npy}}
        outputs: {y: u32}
        kernels:
          nap: {file: k.cu, options: [--include-path=inc, -include=first.h],
                args: [in u32 x, out u32 y]}
        nodes: [{kernel: nap, args: [x, y], threads: 1}]
    """,
    )
    (heddle.folder / "inc").mkdir()
    for name in READ[2:5]:
        (heddle.folder / name).write_text("// mine\n")
    (heddle.folder / "k.cu").write_text('#include "plain.h"\n#define H <by_macro.h>\n#include H\n')
    (heddle.folder / "m").write_text("heddle_machine: 1\ndevices: [{arch: 90}]")
    np.save(heddle.folder / "w.npy", np.uint32(1))
    for i, name in enumerate(READ):
        path, before = f"alias{i}" if alias else name, contents(heddle.folder / name)
        if alias:
            alias(heddle.folder / name, heddle.folder / path)
        error = heddle(*words(command, path), "--plugin=./nap.so", "--topology=m", status=2).stderr
        assert "that is being read" in error, name
        assert contents(heddle.folder / name) == before


def test_a_header_that_only_nvcc_can_find_is_spared(heddle, nvcc):
    (heddle.folder / "far").mkdir()
    (heddle.folder / "far/gain.h").write_text("#define GAIN 1\n")
    heddle.env["CPATH"] = str(heddle.folder / "far")
    heddle.graph('kernels: {k: {code: "#include <gain.h>\\n__global__ void k() {}"}}\nnodes: []')
    assert "being read" in heddle(*words("plan", "far/gain.h"), status=2).stderr


def test_only_a_buffers_values_may_replace_an_input(heddle):
    heddle.graph("inputs: {x: f32}\nstate: {s: {type: f32, file: s.npy}}\nnodes: [map: s = s + x]")
    for name in "xs":
        np.save(heddle.folder / f"{name}.npy", np.float32(2))
    os.link(heddle.folder / "x.npy", heddle.folder / "twin.npy")
    run = ["run", "g.yaml", "--devices=cpu:1", "--in=x=x.npy"]
    heddle(*run, "--trace=x.npy", status=2)
    heddle(*run, "--out=s=twin.npy", status=2)
    heddle(*run, "--out=s=s.npy")
    heddle(*run, "--out=s=x.npy")
    assert (load(heddle, "s.npy"), load(heddle, "x.npy")) == (4, 6)


ACL = "system.posix_acl_access"


def acl_for(user):
    entries = [(1, 6, -1), (2, 6, user), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("command", SAVING)
class TestAReplacedFile:
    @pytest.fixture
    def old(self, heddle):
        heddle.graph(ONES)
        (heddle.folder / "y.raw").write_text("old, and longer than the new")
        return heddle.folder / "y.raw"

    def test_keeps_its_owner_group_and_mode(self, heddle, command, old):
        try:
            os.chown(old, 1234, 5678)
        except OSError:
            pytest.skip("cannot give a file away")
        old.chmod(0o640)
        heddle(*words(command, old))
        info = old.stat()
        assert (info.st_uid, info.st_gid, info.st_mode & 0o777) == (1234, 5678, 0o640)
        assert contents(old) == Y

    def test_keeps_its_acl_and_takes_none_from_its_folder(self, heddle, command, old):
        try:
            os.setxattr(heddle.folder, "system.posix_acl_default", acl_for(os.getuid()))
        except OSError:
            pytest.skip("no ACLs")
        heddle(*words(command, old))
        assert ACL not in os.listxattr(old)
        os.setxattr(old, ACL, acl_for(os.getuid()))
        heddle(*words(command, old))
        assert os.getxattr(old, ACL) == acl_for(os.getuid())

    def test_keeps_its_hard_links(self, heddle, command, old):
        os.link(old, heddle.folder / "twin")
        heddle(*words(command, old))
        assert old.samefile(heddle.folder / "twin")
        assert contents(old) == Y
        assert files(heddle) == ["g.yaml", "twin", "y.raw"]

    def test_may_be_behind_a_link_before_it_exists(self, heddle, command, old):
        (heddle.folder / "link").symlink_to("y.raw")
        old.unlink()
        heddle(*words(command, "link"))
        assert (heddle.folder / "link").is_symlink()
        assert contents(old) == Y

    def test_is_synced_before_and_after_the_rename(self, heddle, command, old, strace):
        trace = [*strace, "-y", "-e", "trace=fsync,fdatasync,/rename"]
        calls = heddle(*words(command, old), prefix=trace).stderr
        before, after = re.split(r"rename\w*\(.*", calls)
        assert re.search(r"sync\(\d+<[^>]*(#\d+|\.part)", before)
        assert f"<{heddle.folder.resolve()}>" in after


@pytest.mark.parametrize("call", ["fsync", "linkat", "/rename"])
@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_leaves_all_the_old_files_or_all_the_new(heddle, strace, call, name):
    heddle.graph(ONES)
    for old in "yz":
        (heddle.folder / old).write_text("old")
    inject = [*strace, "-o", os.devnull, "-e", f"inject={call}:signal={name}:when=1"]
    stopped = -signal.Signals[f"SIG{name}"]
    heddle(*words("run", "y"), "--out=z=z", prefix=inject, status=(stopped, 0))
    assert files(heddle) == ["g.yaml", "y", "z"]
    saved = [contents(heddle.folder / name) for name in "yz"]
    assert saved == ([b"old", b"old"] if call == "fsync" else [Y, bytes(4)])


def test_state_is_not_advanced_by_a_run_that_loses_an_output(heddle, strace):
    heddle.graph("state: {a: f32}\noutputs: {y: f32}\nnodes: [map: [a = a + 1, y = a]]")
    np.save(heddle.folder / "a.npy", np.float32(0))
    run = ["run", "g.yaml", "--devices=cpu:1", "--in=a=a.npy", "--out=a=a.npy"]
    heddle(*run, "--out=y=/dev/full", status=1)
    for fault in ["fsync:error=ENOSPC:when=2", "/rename:error=EIO:when=1"]:
        heddle(*run, "--out=y=y.npy", prefix=[*strace, "-e", f"inject={fault}"], status=1)
    assert load(heddle, "a.npy") == 0
    assert files(heddle) == ["a.npy", "g.yaml"]


def test_a_header_whose_name_macros_make_is_no_output(heddle):
    heddle.env["CUDACXX"] = "/none"
    header = heddle.folder / "cfg_2.h"
    header.write_text("__global__ void k() {}\n")
    (heddle.folder / "k.cu").write_text(
        "#define S(x) #x\n#define T(x) S(x)\n#define N(n) T(cfg_##n.h)\n#include N(2)\n"
    )
    heddle.graph("kernels: {k: {file: k.cu}}\nnodes: []")
    assert "being read" in heddle(*words("plan", header.name), status=2).stderr


def test_a_plugin_that_the_loader_finds_is_no_output(heddle):
    prepare_naps(heddle, 1)
    (heddle.folder / "lib").mkdir()
    (heddle.folder / "nap.so").rename(heddle.folder / "lib/nap.so")
    heddle.env["LD_LIBRARY_PATH"] = "lib"
    assert "being read" in heddle(*words("plan", "lib/nap.so"), "--plugin=nap.so", status=2).stderr


@pytest.mark.parametrize("command", SAVING)
def test_the_name_behind_a_link_gives_the_format(heddle, command):
    heddle.graph(ONES)
    (heddle.folder / "latest").symlink_to("y.npy")
    (heddle.folder / "t.raw").symlink_to("t.csv")
    heddle(*words(command, "latest"))
    assert load(heddle).ravel().tolist() == [1] * 4
    assert "t.csv" in heddle(*words(command, "t.raw"), status=2).stderr
