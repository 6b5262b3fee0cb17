"""What `heddle run --trace` adds to a replay, from launches of a microsecond to whole workloads.

usage: tracing.py HEDDLE
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

GRAPHS = Path(__file__).resolve().parents[2] / "graphs"
# Launches with unlike blocks are not merged.
LANES = """
heddle: 1
params: {width: 1, n: 1024}
state: {u: "f32[width, n]"}
kernels:
  bump:
    args: [inout f32 u]
    code: |
      __global__ void bump(float *u) { u[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
nodes:
  - for: step in range(1024 / width)
    nodes:
      - for: lane in range(width)
        nodes: [{kernel: bump, args: ["u[lane]"], threads: n, block: 128 << step % 2}]
"""
CASES = {
    "A chain of 1,024 launches, 4 KiB each": ["lanes.yaml", "--devices=0"],
    "64 such chains of 16, batched": ["lanes.yaml", "--devices=0", "--set=width=64"],
    "A chain of 1,024 launches, 64 MiB each": ["lanes.yaml", "--devices=0", "--set=n=16777216"],
    "heat_kernel.yaml on split:4": [str(GRAPHS / "heat_kernel.yaml"), "--devices=split:4"],
}


def main(heddle: str) -> None:
    program = str(Path(heddle).resolve())
    with tempfile.TemporaryDirectory() as folder:

        def median_us(*args: str) -> float:
            command = [program, "run", *args, "--json", "--replays=21"]
            report = json.loads(subprocess.check_output(command, cwd=folder))
            return float(report["replay_us"]["median"])

        (Path(folder) / "lanes.yaml").write_text(LANES)
        print("| Replay | Slices | Untraced | Traced | Ratio | Added for each slice |")
        print("|---|--:|--:|--:|--:|--:|")
        for name, args in CASES.items():
            plain, traced = median_us(*args), median_us(*args, "--trace=t", "--trace-replays=1")
            events = json.loads((Path(folder) / "t").read_text())["traceEvents"]
            count = sum(event["ph"] == "X" for event in events)
            row = f"| {name} | {count:,} | {plain:,.0f} us | {traced:,.0f} us"
            print(f"{row} | {traced / plain:.2f} | {(traced - plain) / count:.2f} us |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
