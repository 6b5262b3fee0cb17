"""The graphs in graphs/ under compute-sanitizer, which needs the GPU to itself for their loops."""

import shutil
from pathlib import Path

import pytest

GRAPHS = Path(__file__).parents[2] / "graphs"
# GPT-2 needs a file of weights.
EXAMPLES = sorted(path for path in GRAPHS.glob("*.yaml") if path.stem != "gpt2")


@pytest.mark.parametrize("spec", ["0", "split:4"])
@pytest.mark.parametrize("graph", EXAMPLES, ids=lambda path: path.stem)
def test_compute_sanitizer_is_clean(heddle, graph, spec):
    heddle.require(spec)
    tool = shutil.which("compute-sanitizer") or pytest.skip("no compute-sanitizer")
    prefix = [tool, "--error-exitcode=9", "--leak-check=full"]
    done = heddle("run", graph, "--devices", spec, "--replays=2", prefix=prefix)
    assert "ERROR SUMMARY: 0 errors" in done.stdout
