"""docs/guide/tutorial.md, followed as a reader would."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/guide/tutorial.md").read_text(), re.S)


def shown(*languages):
    return [text for language, text in BLOCKS if language in languages]


def smoothed(steps):
    u = (np.arange(1 << 20) % 8).astype(np.float32)
    for _ in range(steps):
        u[1:-1] = (u[:-2] + u[1:-1] + u[2:]) / np.float32(3)
    return u


def test_the_code_shown_is_that_of_the_files_on_cpu():
    files = [path.read_text() for path in (ROOT / "graphs/tutorial").glob("*.[cy]*")]
    assert len(shown("yaml", "cuda")) == len(files)
    for text in shown("yaml", "cuda"):
        assert any(text in file for file in files), text


@pytest.mark.parametrize("spec", ["cpu", "0"])
def test_the_commands_work_and_print_what_is_shown(heddle, nvcc, spec):
    on_gpu = heddle.require(spec) != "cpu"
    shutil.copytree(ROOT / "graphs", heddle.folder / "graphs")
    folder = heddle.folder / "graphs/tutorial"
    path = [Path(heddle.binary).parent, Path(nvcc).parent, os.environ["PATH"]]
    env = {**heddle.env, "PATH": os.pathsep.join(map(str, path))}
    printed = ""
    for line in "".join(shown("sh")).splitlines():
        if line.endswith("# GPU") and not on_gpu:
            continue
        done = subprocess.run(
            ["bash", "-c", line], cwd=folder, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == (2 if line.endswith("# fails") else 0), (line, done.stderr)
        printed += done.stdout + done.stderr
    for line in "".join(shown("text")).splitlines():
        assert line in printed
    np.testing.assert_array_equal(np.load(folder / "u.npy"), smoothed(12))
    np.testing.assert_array_equal(np.fromfile(folder / "whole.raw", "f4"), smoothed(100))
    if on_gpu:
        np.testing.assert_array_equal(np.fromfile(folder / "by_hand.raw", "f4"), smoothed(100))
