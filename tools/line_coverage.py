#!/usr/bin/env python3
"""Measures which lines of engine/ the tests run.

usage: tools/line_coverage.py [FOLDER]

Prints each folder's share. FOLDER gets one file for each, with the lines that no test ran.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
Hits = defaultdict[str, Counter[int]]


def run_tests(counts: Path) -> bool:
    """Each object's path for its counts starts with /proc/self/cwd, where Bazel compiles."""
    places = [f"--test_env=GCOV_PREFIX={counts}", "--test_env=GCOV_PREFIX_STRIP=3"]
    command = ["tools/dev", "test", "--config=lines", f"--sandbox_writable_path={counts}", *places]
    return subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode == 0


def read_hits(counts: Path) -> Hits:
    files = sorted(counts.rglob("*.gcda"))
    for file in files:
        notes = file.with_suffix(".gcno")
        notes.symlink_to(ROOT / notes.relative_to(counts))
    command = ["gcov", "--json-format", "--stdout", *map(str, files)]
    reports = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    hits: Hits = defaultdict(Counter)
    for report in map(json.loads, reports.splitlines()):
        for source in report["files"]:
            if source["file"].endswith(".c"):
                for line in source["lines"]:
                    hits[source["file"]][line["line_number"]] += line["count"]
    return hits


def report(hits: Hits, folder: Path | None) -> None:
    totals: Counter[str] = Counter()
    missed: defaultdict[str, list[str]] = defaultdict(list)
    for source, lines in sorted(hits.items()):
        part, text = source.split("/")[1], (ROOT / source).read_text().splitlines()
        totals[part] += len(lines)
        missed[part] += [f"{source}:{n}: {text[n - 1]}\n" for n in sorted(lines) if not lines[n]]
    rows = [(f"engine/{part}", total, len(missed[part])) for part, total in totals.items()]
    rows.append(("engine", totals.total(), sum(map(len, missed.values()))))
    for name, total, count in rows:
        print(f"{name:18}{1 - count / total:7.1%}  {count:4} of {total:5} lines not run")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for part, lines_not_run in missed.items():
            (folder / f"{part}.txt").write_text("".join(lines_not_run))


def main(arguments: list[str]) -> int:
    if len(arguments) > 1 or any(argument.startswith("-") for argument in arguments):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as counts:
        has_passed = run_tests(Path(counts))
        report(read_hits(Path(counts)), Path(arguments[0]) if arguments else None)
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
