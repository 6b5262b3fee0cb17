"""Scores Heddle's placements on scheduling problems, in the problems' own model.

There, a processor runs one task at a time, an edge costs time only between processors, and links
do not contend. Only each task's device and its turn on that device are taken from the plan.

usage: schedules.py HEDDLE [FOLDER]    FOLDER may hold heft_paper.json and stg/optimal.csv
"""

import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Problem:
    costs: list[list[int]]  # By task, in topological order, and by processor.
    edges: list[tuple[int, int, int]]  # From, to, cost.

    def sources(self, task: int) -> list[tuple[int, int]]:
        return [(source, cost) for source, target, cost in self.edges if target == task]


def write_files(problem: Problem, folder: Path) -> None:
    """One unit of time is 1 ms, or 1 MB on a link of 1 GB/s.

    The kernels are external, since one with code would be planned by what that touches.
    """
    count = len(problem.costs[0])
    links = [{"between": [a, b], "bandwidth": "1GB/s"} for a in range(count) for b in range(a)]
    machine = {"heddle_machine": 1, "devices": [{}] * count, "links": links}
    (folder / "machine.yaml").write_text(json.dumps(machine))
    temps = {f"e{a}_{b}": f"u8[{cost * 10**6}]" for a, b, cost in problem.edges if cost}
    kernels, nodes = {}, []
    for task, costs in enumerate(problem.costs):
        reads = [f"e{source}_{task}" for source, cost in problem.sources(task) if cost]
        writes = [f"e{a}_{b}" for a, b, cost in problem.edges if a == task and cost]
        name = f"k{len(reads)}_{len(writes)}"
        args = [f"{'in' if i < len(reads) else 'out'} u8 a{i}" for i in range(len(reads + writes))]
        kernels[name] = {"args": args}
        after = [f"t{source}" for source, cost in problem.sources(task) if not cost]
        node = {"name": f"t{task}", "kernel": name, "args": reads + writes, "after": after}
        nodes.append(node | {"threads": 1, "cost": [f"{cost}ms" for cost in costs]})
    graph = {"heddle": 1, "temps": temps, "kernels": kernels, "nodes": nodes}
    (folder / "graph.yaml").write_text(json.dumps(graph))


def heddle_length(heddle: str, problem: Problem) -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_files(problem, Path(folder))
        command = [heddle, "plan", "graph.yaml", "--topology=machine.yaml", "--format=json"]
        nodes = json.loads(subprocess.check_output(command, cwd=folder))["nodes"]
    if any(nodes[b]["start_us"] < nodes[a]["end_us"] for a, b, _ in problem.edges):
        sys.exit("the plan lacks an edge of the problem")
    free, ends = [0] * len(problem.costs[0]), [0] * len(nodes)
    for task in sorted(range(len(nodes)), key=lambda t: (nodes[t]["start_us"], t)):
        device = nodes[task]["device"]
        arrivals = [
            ends[s] + cost * (nodes[s]["device"] != device) for s, cost in problem.sources(task)
        ]
        free[device] = ends[task] = max([free[device], *arrivals]) + problem.costs[task][device]
    return max(ends)


def earliest_start(taken: list[tuple[int, int]], ready: int, length: int) -> int:
    for start, end in sorted(taken):
        if ready + length <= start:
            break
        ready = max(ready, end)
    return ready


def heft_length(problem: Problem) -> int:
    """HEFT as published, with insertion."""
    count = len(problem.costs)
    ranks = [0.0] * count
    for task in reversed(range(count)):
        tails = [cost + ranks[b] for a, b, cost in problem.edges if a == task]
        ranks[task] = statistics.mean(problem.costs[task]) + max(tails, default=0)
    taken: list[list[tuple[int, int]]] = [[] for _ in problem.costs[0]]
    ends, devices = [0] * count, [0] * count
    for task in sorted(range(count), key=lambda t: (-round(ranks[t], 6), t)):
        offers = []
        for device, length in enumerate(problem.costs[task]):
            arrivals = [
                ends[s] + cost * (devices[s] != device) for s, cost in problem.sources(task)
            ]
            offers.append(
                (earliest_start(taken[device], max(arrivals, default=0), length) + length, device)
            )
        ends[task], devices[task] = min(offers)
        taken[devices[task]].append((ends[task] - problem.costs[task][devices[task]], ends[task]))
    return max(ends)


def read_paper(path: Path) -> Problem:
    data = json.loads(path.read_text())
    names = list(data["cost"])
    edges = [(names.index(a), names.index(b), cost) for a, b, cost in data["edges"]]
    return Problem(list(data["cost"].values()), edges)


def read_stg(path: Path, processors: int) -> Problem:
    """The first and the last task are dummies."""
    lines = path.read_text().splitlines()
    rows = [list(map(int, line.split())) for line in lines[2 : int(lines[0]) + 2]]
    edges = [(source - 1, row[0] - 1, 0) for row in rows for source in row[3:] if source]
    return Problem([[row[1]] * processors for row in rows], edges)


def random_problem(seed: int, count: int) -> Problem:
    """Devices differ by up to four times, and an edge costs on average as much as a task."""
    draw = random.Random(seed)
    slowness = [draw.uniform(1, 4) for _ in range(draw.choice([4, 8]))]
    costs = [[round(work * s) for s in slowness] for work in draw.choices(range(4, 37), k=count)]
    edges = [
        (source, task, draw.randint(1, 100))
        for task in range(1, count)
        for source in draw.sample(range(max(0, task - 20), task), min(task, draw.randint(1, 3)))
    ]
    return Problem(costs, edges)


def print_known_problems(heddle: str, folder: Path) -> None:
    paper = read_paper(folder / "heft_paper.json")
    lengths = f"{heft_length(paper)} | {heddle_length(heddle, paper)}"
    print(f"| The HEFT paper's graph | 1 | length (optimum 73) | {lengths} |")
    rows = list(csv.DictReader((folder / "stg/optimal.csv").read_text().splitlines()))
    heft, ours = [], []
    for row in rows:
        problem = read_stg(folder / "stg" / row["file"], int(row["processors"]))
        heft.append(heft_length(problem) / int(row["optimum"]) - 1)
        ours.append(heddle_length(heddle, problem) / int(row["optimum"]) - 1)
    means = " | ".join(f"{statistics.mean(gaps):.3%}" for gaps in (heft, ours))
    print(f"| Standard Task Graph Set | {len(rows)} | mean over optimum | {means} |")


def main(heddle: str, folder: str = "") -> None:
    heddle = str(Path(heddle).resolve())
    print("| Problems | Count | Measure | HEFT | Heddle |\n|---|--:|---|--:|--:|")
    if folder and (Path(folder) / "heft_paper.json").exists():
        print_known_problems(heddle, Path(folder))
    else:
        print("skipped the published problems: no folder has them", file=sys.stderr)
    for count in [30, 100, 300]:
        problems = [random_problem(seed, count) for seed in range(20)]
        ratio = statistics.mean(heddle_length(heddle, p) / heft_length(p) for p in problems)
        row = f"| Random, {count} tasks | {len(problems)} | mean length against HEFT"
        print(f"{row} | 1 | {ratio:.3f} |")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
