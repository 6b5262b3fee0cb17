"""--help, the man page and the completion, against what the command does."""

import re
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def generated(heddle):
    folder = Path(heddle.binary).parents[1] / "package"
    return folder if (folder / "heddle.1").exists() else pytest.skip("the manual is not built")


def complete(generated, line):
    """The words offered at the end of `line`; FILES where that is left to the shell."""
    script = 'source "$1"; compopt() { echo FILES; }; COMP_LINE=$2 COMP_POINT=${#2}; _heddle'
    script += '; echo "${COMPREPLY[@]}"'
    command = ["bash", "-c", script, "bash", generated / "heddle.bash", line]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("heddle pl", "plan"),
        ("heddle --v", "--version"),
        ("heddle run ", "FILES"),
        ("heddle run my\\ graph.yaml --rep", "--replays"),
        ("heddle run g.yaml --replays ", ""),
        ("heddle stream g.yaml --items ", ""),
        ("heddle run g.yaml --json ", "FILES"),
        ("heddle run g.yaml --in ", ""),
        ("heddle run g.yaml --in x=da", "FILES"),
        ("heddle run g.yaml --in=x=da", "FILES"),
        ("heddle run g.yaml --topology ", "FILES"),
        ("heddle run g.yaml --capture w", "whole"),
        ("heddle run g.yaml --capture=", "device whole none"),
        ("heddle run g.yaml --devices split:", "2 4 8"),
        ("heddle topo --format y", "yaml"),
        ("heddle plan g.yaml --format y", ""),
        ("heddle '$(echo>&2 ran)' --devices=$(echo>&2", ""),
        ("heddle ] @ x[", ""),
    ],
)
def test_completion(generated, line, offered):
    assert complete(generated, line) == offered.split()


def test_completion_offers_just_the_options_that_a_command_takes(heddle, generated):
    every = set(re.findall(r"(?m)^  (-[-\w]+)", heddle("--help").stdout)) - {"--help"}
    commands = [word for word in complete(generated, "heddle ") if word[0] != "-"]
    assert {"--set", "-O0"} <= every and "run" in commands
    for command in commands:
        offered = set(complete(generated, f"heddle {command} -"))
        for option in every:
            refusal = heddle(command, f"{option}=", "--no-such-option", status=2).stderr
            is_taken = "does not take" not in refusal
            assert is_taken == (option in offered), (command, option)


@pytest.mark.parametrize("command", ["plan", "topo"])
def test_completion_offers_every_format(heddle, generated, command):
    graph = [heddle.root / "graphs/round_trip.yaml"] if command == "plan" else []
    refusal = heddle(command, *graph, "--devices=cpu", "--format=?", status=2).stderr
    known = re.findall(r"\w+", refusal.split("there are ")[1].replace(" and ", " "))
    assert sorted(complete(generated, f"heddle {command} --format ")) == sorted(known)


def test_the_man_page_has_all_of_the_help(heddle, generated):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", generated / "heddle.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    sections = heddle("--help").stdout.split("\n\n")[1:-1]
    page = " ".join(done.stdout.split())
    for line in "\n".join(sections).removeprefix("usage:").splitlines():
        for part in re.sub(r"(heddle \w+) +", r"\1 ", line).split("  "):
            assert part.strip() in page or part.startswith("Options of")
    assert heddle("--version").stdout.split()[1] in page
