"""A graph around the body of one kernel, which is in k.cu from line 4 on."""

import textwrap


def graph(
    heddle, body, modes="in out", launch="grid: 2, block: 64", views="x, y", head="", more=""
):
    (heddle.folder / "k.cu").write_text(
        f"{head}\n__global__ void k(int *x, int *y) {{\n  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n"
        + textwrap.dedent(body).strip()
        + "\n}\n"
    )
    x, y = modes.split()
    return heddle.graph(f"""
        state: {{x: {{type: "i32[128]", init: index()}}, y: "i32[128]", m: "i32[16, 8]"}}
        kernels: {{k: {{file: k.cu, args: [{x} i32 x, {y} i32 y], {more}}}}}
        nodes: [{{name: work, kernel: k, args: [{views}], {launch}}}]
    """)


def fault(heddle, path, *options):
    """The message, from the node's name on."""
    said = heddle("run", path, "--devices=cpu:1", *options, status=1).stderr.splitlines()[0]
    assert said.startswith("g.yaml:")
    return said.partition("error: ")[2]
