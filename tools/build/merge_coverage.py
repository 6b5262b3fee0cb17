#!/usr/bin/env python3
"""Merges gcov JSON (GCC 9 and later) or LCOV files into one LCOV file of line counts.

It stands in for the tool that Bazel would download, so that `bazel coverage` still works in a
workspace that calls offline_rules.
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

Hits = defaultdict[str, Counter[int]]


def add_gcov(folder: Path, wanted: set[str], hits: Hits) -> None:
    for path in folder.rglob("*.gcov.json.gz"):
        for source in json.loads(gzip.decompress(path.read_bytes()))["files"]:
            if source["file"] in wanted:
                for line in source["lines"]:
                    hits[source["file"]][line["line_number"]] += line["count"]


def add_lcov(path: Path, hits: Hits) -> None:
    source = ""
    for row in path.read_text().splitlines():
        tag, _, value = row.partition(":")
        if tag == "SF":
            source = value
        elif tag == "DA":
            line, count = value.split(",")[:2]
            hits[source][int(line)] += int(count)


def to_lcov(hits: Hits) -> str:
    rows = []
    for source, lines in sorted(hits.items()):
        rows.append(f"SF:{source}")
        rows += [f"DA:{line},{count}" for line, count in sorted(lines.items())]
        covered = sum(count > 0 for count in lines.values())
        rows += [f"LH:{covered}", f"LF:{len(lines)}", "end_of_record"]
    return "".join(row + "\n" for row in rows)


def main() -> None:
    options = dict(arg[2:].split("=", 1) for arg in sys.argv[1:] if "=" in arg)
    hits: Hits = defaultdict(Counter)
    if "coverage_dir" in options:
        wanted = set(Path(options["source_file_manifest"]).read_text().split())
        add_gcov(Path(options["coverage_dir"]), wanted, hits)
    else:
        for report in Path(options["reports_file"]).read_text().split():
            add_lcov(Path(report), hits)
    Path(options["output_file"]).write_text(to_lcov(hits))


if __name__ == "__main__":
    main()
