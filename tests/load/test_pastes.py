"""Text from nvidia-smi whose columns have run together, and its tables of peer access."""

import itertools
import json
import random

import pytest

LEGEND = "\nLegend:\n\n  X    = Self\n  OK   = Status Ok\n  NS   = Not supported\n"
LINKS = """\
\tGPU0\tGPU1\tGPU2\tCPU Affinity
GPU0\t X \tNV2\tSYS\t0-7
GPU1\tNV2\t X \tSYS\t0-7
GPU2\tSYS\tSYS\t X \t8-15
"""
ALL = {(0, 1): "NV2", (0, 2): "SYS", (1, 2): "SYS"}


def run(heddle, text, status=0):
    (heddle.folder / "t.txt").write_text(text)
    return heddle("topo", "--format=json", "--topology=t.txt", status=status)


def read(heddle, text):
    """Gives the kind of each link, and the node of each GPU."""
    machine = json.loads(run(heddle, text).stdout)
    kinds = {tuple(link["between"]): link["kind"] for link in machine["links"]}
    return kinds, [device["numa"] for device in machine["devices"]]


def grid(count, cell):
    labels = [f"GPU{a}" for a in range(count)]
    rows = [["X" if a == b else cell(a, b) for b in range(count)] for a in range(count)]
    return [labels, *([label, *row] for label, row in zip(labels, rows, strict=False))]


def p2p(cell, count=3):
    return "".join(" " + "\t".join(row) + "\t\n" for row in grid(count, cell))


NONE = p2p(lambda a, b: "CNS")


@pytest.mark.parametrize(
    "prompt",
    ["", "me@box:~$ nvidia-smi topo -m", "me@GPU0 ~ % nvidia-smi topo -m  ", "GPU1box# smi\n"],
)
@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("GPU0 GPU1 NIC0NIC1 CPU Affinity", "X NV18 PIX SYS 0-95", "NV18 X SYS PIX 96-191"),
        (
            "GPU0 GPU1 N0 NIC1NIC2 CPU Affinity NUMA Affinity GPU NUMA ID",
            "X NV18 PIX SYS SYS 0-31 0 N/A",
            "NV18 X SYS NODE PIX 32-63 1 N/A",
        ),
        ("GPU0GPU1mlx5_0mlx5_1CPU Affinity", "X NV18 PIX SYS 0-95", "NV18 X SYS PIX 96-191"),
        ("GPU0 GPU1 mlx5_bondCPU Affinity", "XNV18NODE0-95", "NV18XNODE96-191"),
        ("GPU0 GPU1 CPU Affinity", "X NV180-95", "NV18 X96-191"),
        ("GPU0 GPU1 CPU AffinityNUMA Affinity", "X NV18 0-950", "NV18 X 96-1911"),
        ("GPU0 GPU1 CPU Affinity NUMA AffinityGPU NUMA ID", "X NV18 0-950 2", "NV18 X 96-1911 10"),
        ("GPU0 GPU1 CPU Affinity NUMA Affinity GPU NUMA ID", "X NV18 0-95 N/A", "NV18 X 96-191"),
    ],
    ids=range(8),
)
def test_columns_that_touch(heddle, prompt, heading, first, second):
    text = f"{prompt}{heading}\nGPU0 {first}\nGPU1 {second}\n"
    assert read(heddle, text) == ({(0, 1): "NV18"}, [0, 1])


@pytest.mark.parametrize("seed", range(60))
def test_a_random_machine_survives_the_loss_of_any_tabs(heddle, seed):
    rng = random.Random(seed)
    count, nic_count = rng.choice([1, 2, 3, 4, 8, 16]), rng.choice([0, 0, 2, 12])
    pcie = ["PIX", "PXB", "PHB", "NODE", "SYS"]
    pairs = list(itertools.combinations(range(count), 2))
    kinds = {pair: rng.choice([*pcie, "NV1", "NV2", "NV11", "NV12", "NV18"]) for pair in pairs}
    node_count, cores = rng.choice([2, 4, 12]), rng.choice([4, 10, 16, 56, 96])
    nodes = [rng.randrange(node_count) for _ in range(count)]
    threads, has_own_node = rng.choice([1, 2]), rng.random() < 0.7

    heading, *rows = grid(count, lambda a, b: kinds[min(a, b), max(a, b)])
    heading += [rng.choice(["NIC", "mlx5_", "mlx5_bond_"]) + str(n) for n in range(nic_count)]
    heading += ["CPU Affinity", "NUMA Affinity"] + ["GPU NUMA ID"] * has_own_node
    for row, node in zip(rows, nodes, strict=False):
        starts = [(thread * node_count + node) * cores for thread in range(threads)]
        row += rng.choices(pcie, k=nic_count)
        row += [",".join(f"{s}-{s + cores - 1}" for s in starts), str(node)]
        row += ["N/A"] * has_own_node
    tables = [("-m", [heading, *rows])]

    refusals = {(a, b) for a in range(count) for b in range(count) if rng.random() < 0.1}
    statuses = ["CNS", "GNS", "TNS", "NS", "DR", "U"]
    if rng.random() < 0.6:
        access = grid(count, lambda *pair: rng.choice(statuses) if pair in refusals else "OK")
        tables.insert(rng.randrange(2), ("-p2p r", access))
        kinds = {(a, b): k for (a, b), k in kinds.items() if not {(a, b), (b, a)} & refusals}

    loss, text = rng.choice([0.05, 0.3, 1]), ""
    for option, table in tables:
        text += rng.choice(["", f"$ nvidia-smi topo {option}\n", f"$ nvidia-smi topo {option}\t"])
        for row in table:
            text += "".join(cell + "\t" * (rng.random() >= loss) for cell in row) + "\n"
        text += rng.choice(["", LEGEND])
    assert read(heddle, text) == (kinds, nodes), text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (LINKS + NONE, []),
        (NONE + LEGEND + LINKS, []),
        (LINKS + p2p(lambda a, b: "OK"), ALL),
        (LINKS + p2p(lambda a, b: "NS" if (a, b) == (2, 0) else "OK"), [(0, 1), (1, 2)]),
        (f"{LINKS}$ nvidia-smi topo -p2p rw\n{NONE}", []),
        (f"{LINKS}$ nvidia-smi topo -p2p a\n{NONE}", ALL),
        (f"{LINKS}$ nvidia-smi topo -p2p n\n{NONE}", [(0, 2), (1, 2)]),
        (f"{LINKS}$ nvidia-smi topo -p2p p\n{NONE}", [(0, 1)]),
        (f"{LINKS}$ nvidia-smi topo -p2p a\n{NONE}{NONE}", []),
        (f"$ smi topo -m; smi topo -p2p a; smi topo -p2p p\n{LINKS}{NONE}{NONE}", [(0, 1)]),
        (f"{LINKS}\n{LINKS.replace('NV2', 'PHB')}\nGPU2 is slow\n", ALL),
    ],
    ids=range(11),
)
def test_a_table_of_peer_access_is_obeyed(heddle, text, left):
    assert read(heddle, text) == ({pair: ALL[pair] for pair in left}, [0, 0, 1])


def test_data_goes_through_the_host_where_there_is_no_peer_access(heddle):
    graph = heddle.graph("""
        outputs: {y: "f32[1024]"}
        temps: {t: "f32[1024]"}
        nodes: [{map: t = 1, device: 0}, {map: y = t + 1, device: 1}]
    """)

    def steps(text):
        (heddle.folder / "t.txt").write_text(text)
        return heddle("plan", graph, "--topology=t.txt", "--format=steps", "-O0").stdout

    assert "host" not in steps(LINKS)
    assert "host" in steps(LINKS + NONE)


def test_a_table_of_peer_access_is_enough(heddle):
    assert read(heddle, NONE) == ({}, [None] * 3)
    assert list(read(heddle, p2p(lambda a, b: "OK" if a + b == 1 else "NS"))[0]) == [(0, 1)]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (LINKS + p2p(lambda a, b: "OK", 2), "5:2", "2 GPUs, but the one on line 1 has 3"),
        (LINKS + NONE.replace("CNS", "CSN", 1), "6:9", "peer access from GPU0 to GPU1"),
        (LINKS + NONE[: NONE.index(" GPU2\tCNS")], "7:", "ends after 2 of its 3"),
        (LINKS + LEGEND + NONE.split("\n", 1)[1], "11:7", "lacks its heading"),
        (LINKS.replace("SYS\t0-7", "SYSSYS\t0-7", 1), "2:17", "more links than"),
    ],
    ids=range(5),
)
def test_damage_is_refused_with_its_line(heddle, text, place, cause):
    message = run(heddle, text, status=2).stderr
    assert message.startswith(f"t.txt:{place}")
    assert cause in message
