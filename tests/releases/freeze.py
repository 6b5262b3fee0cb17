"""Records what a release promises, in a folder that never changes afterwards.

usage: freeze.py HEDDLE FOLDER

FOLDER holds the release's programs, its files and commands.txt. This adds the header, and the JSON
fields that those commands print.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HEADERS = Path(__file__).parents[2] / "engine/include"
PASS = "fuse"  # For $PASS in commands.txt: any that the compiler has today.


def flatten(name, seen):
    """The header with the project's others in the place of their includes, and no comments."""
    if name in seen:
        return ""
    seen.add(name)
    text = re.sub(r" *//(?! NOLINT).*", "", (HEADERS / name).read_text())
    text = re.sub(r'#include "(.*)"', lambda found: flatten(found[1], seen), text)
    return re.sub(r"\n+", "\n", text)


def fields(value, path=""):
    """Each path to a value, with its kind. A null stands for any kind."""
    if isinstance(value, dict):
        return set().union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return set().union(*(fields(item, f"{path}[]") for item in value))
    kind = {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(value))
    return {path} | ({f"{path}: {kind}"} if kind else set())


def run_commands(heddle, release, scratch, env=None, has_zeromq=True):
    """Runs commands.txt in a copy of the release, and gives the fields of each command's JSON, or
    None for a command that could not be run."""
    shutil.copytree(release, scratch, dirs_exist_ok=True, copy_function=shutil.copyfile)
    found = {}
    for line in (release / "commands.txt").read_text().splitlines():
        words = shlex.split(line.replace("$PASS", PASS), comments=True)
        if not words:
            continue
        if not has_zeromq and {"keygen", "--listen"} & set(words):
            found[line] = None
            continue
        done = subprocess.run(
            [heddle, *words[1:]], cwd=scratch, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        texts = [done.stdout] if "json" in words or "--json" in words else []
        texts += [(scratch / word).read_text() for word in words if word.endswith(".json")]
        found[line] = set().union(*(fields(json.loads(text)) for text in texts))
    return found


def main(heddle, release):
    header = "// The header as it was released, without its comments.\n"
    seen = {"heddle/mpi.h"}  # It is compiled with the program, so mpi.c stands for it.
    (release / "heddle.h").write_text(header + flatten("heddle/heddle.h", seen).lstrip())
    missed = {f"heddle/{path.name}" for path in HEADERS.glob("heddle/*.h")} - seen
    assert not missed, f"heddle.h does not include {missed}"
    subprocess.run(["clang-format", "-i", release / "heddle.h"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        found = run_commands(heddle, release, Path(scratch))
    # A field that has a kind needs no line without one.
    kept = {
        line: sorted(all_ - {field.partition(":")[0] for field in all_ if ":" in field})
        for line, all_ in found.items()
        if all_
    }
    (release / "fields.json").write_text(json.dumps(kept, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
