#!/usr/bin/env python3
"""Writes docs/reference/api.md from the public headers; with --check, fails if that is stale."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
HEADERS = ROOT / "engine/include/heddle"
PAGE = ROOT / "docs/reference/api.md"
INTRODUCTION = """# C API reference

`tools/api_reference.py` makes this page from the [headers](../../engine/include/heddle).
[Embedding](../guide/embedding.md) is the guide.
"""
# What serves the compiler rather than the reader.
PLUMBING = re.compile(
    r"#(?!define HEDDLE_)|#define HEDDLE_(?:API|CALL|MUST_USE|PRINTF|\w+_H|\w+_)\b"
    r'|extern "C" \{$|\}$|// NOLINT| +HEDDLE_PRINTF'
)


def paragraphs(header: Path) -> Iterator[tuple[list[str], list[str]]]:
    """Yields each comment that starts a line, without its slashes, and the code below it."""
    comment: list[str] = []
    code: list[str] = []
    # A macro's body of several lines tells a reader nothing.
    text = re.sub(r" *\\\n(.*\\\n)*.*", "", header.read_text())
    for line in [*text.splitlines(), ""]:
        if PLUMBING.match(line):
            continue
        if (not line or line.startswith("//") and code) and (comment or code):
            yield comment, code
            comment, code = [], []
        if line.startswith("//"):
            comment.append(line[3:])
        elif line:
            code.append(line)


def prose(lines: list[str]) -> str:
    """Keeps indented lines as they are, and puts names of the API in code style."""
    text = []
    for previous, line in zip(["", *lines], lines, strict=False):
        if line.startswith(" ") != previous.startswith(" ") and line and previous:
            text.append("")
        if line.startswith(" "):
            text.append("  " + line)
        else:
            name = r"(`[^`]*`)|(\*\w+|<[\w/.]+>|\b(?:heddle|HEDDLE)_\w+(?:\*|\(\w\))?)"
            text.append(re.sub(name, lambda found: found[1] or f"`{found[2]}`", line))
    return "\n".join(text)


def declarations(code: list[str]) -> str:
    """Drops the export macros, and moves continued lines left by as much."""
    text, shift = [], 0
    for line in code:
        if line.startswith(" "):
            text.append(
                line[min(shift, len(line) - len(line.lstrip())) :]
                if shift >= 0
                else " " * -shift + line
            )
            continue
        plain = line.replace("HEDDLE_API ", "").replace("HEDDLE_CALL", "heddle_status")
        shift = len(line) - len(plain)
        text.append(plain)
    return "```c\n" + re.sub(r"\.\.\.\)$", "...);", "\n".join(text)) + "\n```"


def sections(header: Path) -> Iterator[str]:
    yield f"## `<heddle/{header.name}>`"
    for comment, code in paragraphs(header):
        if comment and comment[0].startswith("---- "):
            title, _, rest = comment[0][5:].partition(". ")
            yield f"### {title.rstrip('.')}"
            comment = [rest, *comment[1:]] if rest else comment[1:]
        functions = re.findall(r"^HEDDLE_(?:API|CALL)[^(]*?(\w+)\(", "\n".join(code), re.MULTILINE)
        names = functions or re.findall(r"^\} (\w+);", "\n".join(code), re.MULTILINE)
        if names:
            yield "#### " + ", ".join(f"`{name}`" for name in names)
        if comment:
            yield prose(comment).strip("\n")
        if code:
            yield declarations(code)


def main() -> None:
    headers = sorted(HEADERS.glob("*.h"), key=lambda path: (path.stem != "heddle", path.name))
    page = INTRODUCTION + "".join(f"\n{part}\n" for header in headers for part in sections(header))
    if sys.argv[1:] == ["--check"]:
        if PAGE.read_text() != page:
            sys.exit("docs/reference/api.md does not match the headers; run tools/api_reference.py")
    elif sys.argv[1:]:
        sys.exit("usage: tools/api_reference.py [--check]")
    else:
        PAGE.write_text(page)


if __name__ == "__main__":
    main()
