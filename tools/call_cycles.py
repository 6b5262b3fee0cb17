#!/usr/bin/env python3
"""Fails if C source files of the engine or the command call each other in a circle."""

import graphlib
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEFINITION = re.compile(r"^(?!static|typedef)\w[^;(){}=]*?(\w+)\([^;{}]*\) \{", re.MULTILINE)
STATIC = re.compile(r"^static[^;(){}=]*?(\w+)\(", re.MULTILINE)
NOT_CODE = re.compile(r"""//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
NAME = re.compile(r"(?<![\w.])(?<!->)\w+")


def find_callees(folder: str) -> dict[Path, set[Path]]:
    texts = {path: NOT_CODE.sub("", path.read_text()) for path in (ROOT / folder).rglob("*.c")}
    homes = {name: path for path, text in texts.items() for name in DEFINITION.findall(text)}
    callees = {}
    for path, text in texts.items():
        own = {*STATIC.findall(text), *DEFINITION.findall(text)}
        callees[path] = {homes[name] for name in set(NAME.findall(text)) - own if name in homes}
    return callees


def main() -> int:
    status = 0
    for folder in ["engine", "kernels", "tools/cli"]:
        callees = find_callees(folder)
        while True:
            try:
                graphlib.TopologicalSorter(callees).prepare()
                break
            except graphlib.CycleError as error:
                cycle = error.args[1][::-1]
                print(" calls ".join(str(path.relative_to(ROOT)) for path in cycle))
                callees[cycle[0]].remove(cycle[1])
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
