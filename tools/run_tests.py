"""Runs `bazel test` and counts the test cases, which Bazel does not: it shows a skip as a pass."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_cases(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            counts["failed"] += 1
        else:
            counts["skipped" if "skipped" in marks else "passed"] += 1
    return counts


def count_target(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            counts += count_cases(Path(unquote(urlparse(output["uri"]).path)))
    # A sanitizer can fail a program after all its cases have passed.
    if result.get("status") != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main(options: list[str]) -> int:
    targets = [] if any(option.startswith("//") for option in options) else ["//tests/..."]
    counts: Counter[str] = Counter()
    with tempfile.NamedTemporaryFile("r") as events:
        command = ["bazel", "test", f"--build_event_json_file={events.name}", *options, *targets]
        status = subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode
        for event in map(json.loads, Path(events.name).read_text().splitlines()):
            if "testResult" in event:
                counts += count_target(event["testResult"])
    if status:
        counts["failed"] = max(counts["failed"], 1)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ["passed", "failed", "skipped"]))
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
