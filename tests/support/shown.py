"""Graphs and helpers that the tests of plans, pages and traces share."""

import json
import re
import subprocess
from pathlib import Path

import pytest

# `left` and `right` run side by side, and `right` is the longer.
DIAMOND = """
    name: diamond
    params: {n: 1000000}
    outputs: {y: "f32[n]"}
    temps: {a: "f32[n]", b: "f32[n]", c: "f32[2 * n]"}
    nodes:
      - {name: source, map: a = index(), device: 0, cost: 100us}
      - {name: left, map: b = a + 1, device: 0, cost: 50us}
      - name: right
        map: c[:n] = a * 2
        device: 1
        cost: 300us
      - {name: sink, map: "y = b + c[:n]", device: 0, cost: 200us}
    """

HOSTILE = [
    "a \"quoted\" 'name'",
    "</script><script>alert(1)</script><!--",
    "</title><img src=x onerror=alert(2)>",
    "back\\slash\\n\\N\\l\\",
    "\u7f51\u683c\u8ba1\u7b97 \U0001f9f5",
    "&amp; &lt; {{js}} {{data}} %s %n ${x}",
]


def hostile_graph(heddle):
    """A chain over two devices, with each of HOSTILE as a node's name. Returns the arguments."""
    everything = " ".join(HOSTILE)
    nodes = [
        {"name": name, "map": "y = y + 1", "device": i % 2, "cost": "9us"}
        for i, name in enumerate(HOSTILE)
    ]
    graph = {"heddle": 1, "name": everything, "description": "\n".join(HOSTILE)}
    graph |= {"outputs": {"y": "f32"}, "nodes": nodes}
    machine = {"heddle_machine": 1, "devices": [{"name": HOSTILE[1]}, {"name": HOSTILE[3]}]}
    for name, content in [("g.yaml", graph), ("m.yaml", machine)]:
        (heddle.folder / name).write_text(
            json.dumps(content, ensure_ascii=False, indent=1), "utf-8"
        )
    return "g.yaml", "--topology=m.yaml"


def pretend_run(heddle, graph, *args):
    """Writes t.json, and returns what it holds. See tests/render/pretend_run.c."""
    program = Path(heddle.binary).parents[2] / "tests/render/pretend_run"
    if not program.exists():
        pytest.skip("pretend_run is not built")
    text = subprocess.check_output([program, graph, *args], cwd=heddle.folder, env=heddle.env)
    (heddle.folder / "t.json").write_bytes(text)
    return json.loads(text)


def page_data(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.S)[1])
