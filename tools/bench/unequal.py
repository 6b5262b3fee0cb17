"""64 equal tasks on a GPU cut into unequal parts: dealt out evenly, and as Heddle places them.

usage: unequal.py HEDDLE
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

DEVICES = "--devices=split:56,8,16,40"
GRAPH = """
heddle: 1
outputs: {y: "f32[64, 1048576]"}
kernels:
  grind:
    args: [out f32 y, f32 seed]
    code: |
      __global__ void grind(float *y, float seed) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        float x = seed + i;
        for (int round = 0; round < 1000; round++) x = fmaf(x, 0.999f, 0.5f);
        y[i] = x;
      }
nodes:
  - for: i in range(64)
    nodes: [{kernel: grind, args: ["y[i]", i], threads: 1048576, PIN}]
"""


def main(heddle: str) -> None:
    program = str(Path(heddle).resolve())
    with tempfile.TemporaryDirectory() as folder:

        def ask(*args: str) -> Any:
            return json.loads(subprocess.check_output([program, *args, DEVICES], cwd=folder))

        (Path(folder) / "even.yaml").write_text(GRAPH.replace("PIN", "device: i % devices"))
        (Path(folder) / "free.yaml").write_text(GRAPH.replace("PIN", ""))
        subprocess.run(
            [program, "tune", "free.yaml", "-o", "profile", DEVICES], cwd=folder, check=True
        )
        print("| Placement | Tasks on each part | Predicted | Measured | Sooner |")
        print("|---|---|--:|--:|--:|")
        cases = {
            "Dealt out evenly": ["even.yaml", "--profile=profile"],
            "Heddle, no profile": ["free.yaml"],
            "Heddle, with a profile": ["free.yaml", "--profile=profile"],
        }
        times: list[float] = []
        for name, args in cases.items():
            plan = ask("plan", *args, "--format=json")
            report = ask("run", *args, "--json", "--replays=50", f"--out=y={len(times)}.bin")
            times.append(report["replay_us"]["median"])
            counts = [sum(node["device"] == d for node in plan["nodes"]) for d in range(4)]
            row = f"| {name} | {counts} | {plan['makespan_us']:.0f} us | {times[-1]:.0f} us"
            print(f"{row} | {times[0] / times[-1]:.2f}x |")
        if len({path.read_bytes() for path in Path(folder).glob("*.bin")}) != 1:
            sys.exit("the results disagree")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
