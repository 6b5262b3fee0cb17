"""The Python program of each release in tests/releases still works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASES = ROOT / "tests/releases"
PACKAGES = Path(os.environ.get("HEDDLE_PYTHON", ROOT / "tools/python")).absolute()


@pytest.mark.parametrize("release", sorted(path.parent.name for path in RELEASES.glob("*/tour.py")))
def test_its_python_program_still_runs(heddle, release):
    if not (PACKAGES / "heddle/_native.abi3.so").exists():
        pytest.skip("the package is not built")
    folder = heddle.folder
    shutil.copytree(RELEASES / release, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    plugin = ["gcc", "-shared", "-fPIC", f"-I{ROOT}/engine/include", "plugin.c", "-o", "plugin.so"]
    subprocess.run(plugin, cwd=folder, check=True)
    env = heddle.env | {"PYTHONPATH": str(PACKAGES)}
    subprocess.run([sys.executable, "-B", "tour.py"], cwd=folder, env=env, check=True)
