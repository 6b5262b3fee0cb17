"""Graph and machine files as editors and libraries save them, and as people mistype them."""

import json
import re
import subprocess

import numpy as np
import pytest

GRAPH = """\
heddle: 1
description: Wärme, in °C 🔥
params:
  n: 1e6
  halves: [0, n / 2, n]
scalars:
  gain: {type: f32, init: 0.00001}
inputs:
  x: {type: "f32[n]", init: index()}
  a: {type: "f32[n]", init: 2}
outputs:
  y: f32[n]
  total: f64
state:
temps:
  u: f32[n]
  t: f32[n]
nodes:
  - for: p in range(2)
    let:
      lo: halves[p]
      hi: halves[p + 1]
    nodes:
      - name: half
        map:
          - u[lo:hi] = gain * x[lo:hi] + a[lo:hi] * a[lo:hi] + x[lo:hi] * x[lo:hi] - a[lo:hi] / 3
          - "t[lo:hi] = u[lo:hi] > 0 ? u[lo:hi] : 0"
        device: p
        cost: 40µs
  - {name: mix, map: y = t + u, cost: 40µs, split: 2}
  - {name: add, reduce: total = sum(y), cost: 40µs}
"""
MACHINE = """\
heddle_machine: 1
description: Büro 🖥
devices:
  - {name: A, memory: 80GiB, speed: 1.0, numa: 0}
  - {name: B, speed: 0.25, numa: 0}
  - {name: C, speed: 0.00001}
links:
  - {between: [0, 1], bandwidth: 48GB/s, latency: 40µs}
  - {between: [1, 2], bandwidth: 12GB/s, latency: 40µs}
"""


def data_of(text):
    return pytest.importorskip("yaml").safe_load(text)


def dumped(**style):
    return lambda text: pytest.importorskip("yaml").dump(data_of(text), **style)


def with_tuples(text):
    def convert(value):
        if isinstance(value, dict):
            return {key: convert(item) for key, item in reversed(value.items())}
        return tuple(map(convert, value)) if isinstance(value, list) else value

    return pytest.importorskip("yaml").dump(convert(data_of(text)), sort_keys=False)


def merged(text):
    key = re.search(r"(\w+): 40µs", text)[1]
    return f"x-slow: &slow {{{key}: 40µs}}\n" + text.replace(f"{key}: 40µs", "<<: *slow")


SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "two boms": lambda text: "\ufeff\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "indented": lambda text: re.sub("(?m)^", "    ", text),
    "powershell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "markers": lambda text: f"%YAML 1.2\n---\n{text}...\n",
    "closing dashes": lambda text: f"---\n{text}---\n# the end\n",
    "comments": lambda text: "# “Notes”\n" + text.replace("\n", "  # it’s a: [note\n# -\n"),
    "quoted keys": lambda text: re.sub(r"\b(\w+): ", r'"\1": ', text),
    "greek mu": lambda text: text.replace("µ", "\u03bc"),
    "merges": merged,
    "json": lambda text: json.dumps(data_of(text), separators=(",", ":"), ensure_ascii=False),
    "json with tabs": lambda text: json.dumps(
        data_of(text), indent="\t", sort_keys=True, ensure_ascii=False
    ),
    "pyyaml": dumped(),
    "pyyaml narrow": dumped(width=20, allow_unicode=True),
    "pyyaml flow": dumped(default_flow_style=True),
    "pyyaml quoted": dumped(default_style='"'),
    "pyyaml canonical": dumped(canonical=True),
    "pyyaml tuples, reversed keys": with_tuples,
}


def save(heddle, name, text):
    (heddle.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def plan_of(heddle, text):
    plan = heddle("plan", save(heddle, "g.yaml", text), "--devices=cpu:2", "--format=json").stdout
    return json.loads(re.sub(r'"(line|column)": *\d+', r'"\1": 0', plan))


def machine_of(heddle, text):
    return heddle("topo", "--format=json", "--topology", save(heddle, "m.yaml", text)).stdout


@pytest.mark.parametrize("way", SAVED)
def test_the_way_of_saving_does_not_matter(heddle, way):
    clean = plan_of(heddle, GRAPH)
    assert clean["transfers"]
    assert plan_of(heddle, SAVED[way](GRAPH)) == clean
    assert machine_of(heddle, SAVED[way](MACHINE)) == machine_of(heddle, MACHINE)


def test_the_order_of_buffers_does_not_matter(heddle):
    np.save(heddle.folder / "three.npy", np.full(4096, 3))
    np.save(heddle.folder / "five.npy", np.full(4096, 5))
    text = """
        heddle: 1
        outputs:
          q: {type: "i32[4096]", file: three.npy, device: 0}
          p: {type: "i32[4096]", file: five.npy, device: 0}
          s: {type: "i32[4096]", device: 0}
          r: {type: "i32[4096]", device: 0}
        state: {b: "i32[4096]", a: "i32[4096]"}
        nodes:
          - {name: near, map: [a = a + p, b = b + q], device: 0}
          - name: loop
            repeat: 3
            nodes: [{name: far, map: [r = r + a, s = s + b], device: 1}]
    """
    assert plan_of(heddle, SAVED["pyyaml"](text)) == plan_of(heddle, text)
    r, s = heddle.compute("g.yaml", {}, ["r", "s"], "--devices=cpu:2")
    assert (set(r), set(s)) == ({15}, {9})


@pytest.mark.parametrize("way", ["powershell", "utf-16 big-endian", "json", "pyyaml"])
def test_every_character_arrives(heddle, way):
    name = "aß€🔥\\ud83d\\ude00"
    graph = save(heddle, "g.yaml", SAVED[way](f"heddle: 1\nname: {name}\nnodes: []\n"))
    assert heddle.plan(graph, "--devices=cpu:1")["name"] == name


@pytest.mark.parametrize("way", ["bom", "crlf", "cr", "powershell", "utf-16 big-endian"])
def test_an_error_keeps_its_place(heddle, way):
    text = GRAPH.replace("y = t + u", "y = t + v")
    clean = heddle("check", save(heddle, "g.yaml", text), status=2).stderr
    assert clean.startswith("g.yaml:30:30: error: unknown name 'v'")
    assert heddle("check", save(heddle, "g.yaml", SAVED[way](text)), status=2).stderr == clean


def test_an_error_in_utf_16_is_placed_after_wide_characters(heddle):
    line = "nodes: [{name: é🔥, map: y = v}]"
    text = SAVED["powershell"](f"heddle: 1\noutputs: {{y: f32}}\n{line}\n")
    error = heddle("check", save(heddle, "g.yaml", text), status=2).stderr
    assert error.startswith(f"g.yaml:3:{line.index('v') + 1}: error: unknown name 'v'")
    assert line in error


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
def test_another_encoding_is_named(heddle, encoding):
    for command, text in [(["check"], GRAPH), (["topo", "--topology"], MACHINE)]:
        error = heddle(*command, save(heddle, "f", text.encode(encoding)), status=2).stderr
        assert "'f' is not UTF-8" in error
        assert "iconv" in error


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("name", ["k.cu", "k.ptx"])
def test_a_kernel_in_utf_16_is_named(heddle, name):
    save(heddle, name, "// A kernel.\n".encode("utf-16"))
    graph = heddle.graph(f"kernels: {{k: {{file: {name}}}}}\nnodes: []")
    assert f"{name}' is not UTF-8" in heddle("check", graph, status=2).stderr


def test_line_ends_that_were_converted_twice_are_named(heddle):
    graph = save(heddle, "g.yaml", GRAPH.replace("\n", "\r\r\n"))
    assert "CR CR LF" in heddle("check", graph, status=2).stderr


def test_escapes_in_json(heddle):
    def graph(name):
        return save(heddle, "g.json", json.dumps({"heddle": 1, "name": name, "nodes": []}))

    assert heddle.plan(graph("aß€"), "--devices=cpu:1")["name"] == "aß€"
    error = heddle("check", graph("😀"), status=2).stderr
    assert error.startswith("g.json:1:")
    assert "surrogate pairs" in error
    assert "ensure_ascii=False" in error


@pytest.mark.parametrize(
    "name", ["null", "1e3", "", 'a: "b" #\\', "é🔥\u2028\x85\t\n", "a b " * 50]
)
def test_a_written_machine_file_keeps_any_name(heddle, name):
    machine = data_of(MACHINE)
    machine["devices"][0]["name"] = name
    text = pytest.importorskip("yaml").dump(machine)
    written = heddle("topo", "--format=yaml", "--topology", save(heddle, "m.yaml", text)).stdout
    assert data_of(written)["devices"][0]["name"] == name
    assert machine_of(heddle, written) == machine_of(heddle, text)


def test_a_table_redirected_by_powershell(heddle):
    table = "\tGPU0\tGPU1\nGPU0\t X \tNV2\nGPU1\tNV2\t X \n"
    assert machine_of(heddle, SAVED["powershell"](table)) == machine_of(heddle, table)


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("way", ["powershell", "bom", "pyyaml"])
def test_kernels_are_saved_those_ways_too(heddle, way):
    source = "#define TWO \\\n  2 FLAG\n__global__ void k(float) { static_assert(TWO == 2); }\n"
    ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry p(.param .f32 a) { ret; }\n"
    ptx += "/* .entry q() */ .section .debug_str { .b8 0 }\n"
    code = "".join(f"      {line}\n" for line in source.splitlines())
    graph = f"""\
heddle: 1
kernels:
  k:
    args: [f32 a]
    defines:
      FLAG:
    code: |
{code}
  f: {{file: k.cu, entry: k, args: [f32 a], defines: {{FLAG: ""}}}}
  p: {{file: k.ptx, args: [f32 a]}}
nodes: []
"""
    as_code = SAVED[{"powershell": "crlf", "pyyaml": "cr"}.get(way, way)]
    save(heddle, "k.cu", as_code(source))
    save(heddle, "k.ptx", as_code(ptx))
    assert heddle("check", save(heddle, "g.yaml", SAVED[way](graph))).stderr == ""


# What is typed, in place of what; and the line and the cause that the error must give.
MISTAKES = [
    ("\tn: 1e6", "  n: 1e6", 4, "tab"),
    ("\thi:", "      hi:", 22, "tab"),
    ("-\tfor", "- for", 19, "tab"),
    ("---\noutputs:", "outputs:", 11, "second YAML document"),
    ("...\noutputs:", "outputs:", 12, "document has ended"),
    ("```yaml\nheddle", "heddle", 1, "Markdown fence"),
    ("<<<<<<< HEAD\noutputs:", "outputs:", 11, "merge conflict"),
    ("// note\nheddle", "heddle", 1, "starts with '#'"),
    ("{type: “f32[n]”", '{type: "f32[n]"', 9, "smart quote (U+201C)"),
    ("y: ‘f32[n]’", "y: f32[n]", 12, "smart quote, U+2018"),
    ("heddle: “1”", "heddle: 1", 1, "smart quote"),
    ("– for", "- for", 19, "typographic dash"),
    ("t − u", "t + u", 30, "typographic minus"),
    ("t × u", "t + u", 30, "multiplication sign"),
    ("\xa0\xa0total", "  total", 13, "no-break space"),
    ("heddle:\xa01", "heddle: 1", 1, "no-break space"),
    ("n:\xa01e6", "n: 1e6", 4, "no-break space"),
    ("out\u200bputs:", "outputs:", 11, "invisible character"),
    ("\ufeffoutputs:", "outputs:", 11, "byte order mark"),
    ("total：f64", "total: f64", 13, "full-width"),
    ("n:1e6", "n: 1e6", 4, "space after the ':'"),
    ("total:f64", "total: f64", 13, "space after the ':'"),
    ("-name: half", "- name: half", 24, "space after the '-'"),
    ("n = 1e6", "n: 1e6", 4, "not 'key = value'"),
    ("params\n", "params:\n", 3, "needs a ':'"),
    ("   total", "  total", 13, "indented more"),
    (" total", "  total", 13, "check the indentation"),
    ("Note: hot", "Wärme", 2, "put the value in quotes"),
    ('"C:\\data" #', "Wärme", 2, "for a backslash"),
    ("\x1aoutputs", "outputs", 11, "control character U+001A"),
    ("true: 1\n  n:", "n:", 4, "unquoted on, off"),
    ("n: True", "n: 1e6", 4, "did you mean 'true'?"),
    ("n: !!int 1", "n: 1e6", 4, "for a tag"),
    ("n: !!python/complex '1+2j'", "n: 1e6", 4, "a Python object"),
    ("n: !!python/object/apply:numpy.core.multiarray.scalar []", "n: 1e6", 4, "a Python object"),
    ("init: -.inf", "init: 0.00001", 7, "write INFINITY"),
    ("init: Infinity", "init: 0.00001", 7, "write INFINITY"),
    ("init: .nan", "init: 0.00001", 7, "write NAN"),
    ("n: 1e6 // points", "n: 1e6", 4, "starts with '#'"),
    ("/* note */\nheddle", "heddle", 1, "starts with '#'"),
    ("# note\n\n heddle", "heddle", 4, "indented less than line 3"),
    ("# note\n\ufeffheddle", "heddle", 2, "byte order mark"),
    ("x-a: &a {}\n<<: *a\n<<: *a\noutputs:", "outputs:", 13, "on line 12 too"),
]


@pytest.mark.parametrize(("typed", "meant", "line", "cause"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_near_miss_is_named(heddle, typed, meant, line, cause):
    graph = save(
        heddle, "g.yaml", re.sub(rf"(?<!\S){re.escape(meant)}", lambda _: typed, GRAPH, count=1)
    )
    error = heddle("check", graph, status=2).stderr.splitlines()[0]
    assert error.startswith(f"g.yaml:{line}:")
    assert cause in error


@pytest.mark.parametrize("comment", ["// note", "/* note */"])
@pytest.mark.parametrize("line", [1, 2, 4])
def test_a_comment_in_json_is_named(heddle, comment, line):
    lines = ["", "{", r'"name": "a \" // b",  # c // d', '"heddle": 1,', '"nodes": []', "}"]
    lines[line - 1] += " " + comment
    error = heddle("check", save(heddle, "g.json", "\n".join(lines)), status=2).stderr
    assert re.match(rf"g.json:{line}:\d+: error: a comment starts with '#'", error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MACHINE.replace("48GB/s", "“48GB/s”"), "smart quote"),
        (MACHINE.replace("  - {name: B", "\t- {name: B"), "tab"),
        (f"{MACHINE}---\n{MACHINE}", "second YAML document"),
        (MACHINE.encode("cp1252", "ignore"), "save the file as UTF-8"),
        (MACHINE.encode("utf-16")[:-7] + b"\x00\xd8", "is not UTF-8"),
    ],
    ids=range(5),
)
def test_a_near_miss_in_a_machine_file(heddle, text, cause):
    assert cause in heddle("topo", "--topology", save(heddle, "m.yaml", text), status=2).stderr


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "de_DE.ISO-8859-1"])
def test_paths_with_spaces_and_accents(heddle, locale):
    heddle.env.update(LC_ALL=locale, LANG=locale)
    folder = heddle.folder / "Mes données (été) 数据"
    folder.mkdir()
    np.save(folder / "poids é.npy", [1.5, 2.5])
    np.save(folder / "entrée 1.npy", [2, 4])
    (folder / "büro 1.yaml").write_bytes(MACHINE.encode())
    (folder / "graphe à.yaml").write_bytes(
        """{heddle: 1, inputs: {w: {type: "f32[2]", file: poids é.npy}, x: "f32[2]"},
            outputs: {y: "f32[2]"}, nodes: [map: y = 0.5 * w * x]}""".encode()
    )
    done = heddle(
        "run",
        folder / "graphe à.yaml",
        f"--in=x={folder}/entrée 1.npy",
        f"--out=y={folder}/résultat ß.npy",
        f"--topology={folder}/büro 1.yaml",
        "--devices=cpu",
    )
    assert "= 1.5 5" in done.stdout
    assert np.load(folder / "résultat ß.npy").tolist() == [1.5, 5]


ENTER_LOCALE = """
#include <locale.h>
#include <stdlib.h>
__attribute__((constructor)) static void enter(void) {
  if (!setlocale(LC_NUMERIC, "comma") || *localeconv()->decimal_point != ',') abort();
}
"""


def test_a_program_whose_locale_has_a_decimal_comma(heddle):
    """The command sets no locale, so a preloaded library does, as an embedding program might."""
    signs = "<U002C> \\x2c\n<U002E> \\x2e"
    numbers = 'decimal_point ","\nthousands_sep "."\ngrouping 3'
    save(heddle, "signs", f"<code_set_name> ASCII\nCHARMAP\n{signs}\nEND CHARMAP\n")
    save(heddle, "numbers", f"LC_NUMERIC\n{numbers}\nEND LC_NUMERIC\n")
    save(heddle, "comma.c", ENTER_LOCALE)
    # localedef warns of the categories that are left out, and its status says so.
    build = "localedef -c -f ./signs -i ./numbers ./comma; cc -shared -fPIC comma.c -o comma.so"
    subprocess.run(build, shell=True, cwd=heddle.folder, capture_output=True, check=True)
    graph = [save(heddle, "g.yaml", GRAPH), "--topology", save(heddle, "m.yaml", MACHINE)]

    bad = save(heddle, "bad.yaml", "{heddle: 1, outputs: {y: 'f32[5 / 2.0]'}, nodes: [map: y = 1]}")

    def answers():
        plans = [heddle("plan", *graph, "--format", f).stdout for f in ["text", "json", "html"]]
        refusal = heddle("check", bad, status=(1, 2)).stderr
        assert "2.5" in refusal
        return plans, heddle("topo", *graph[1:], "--format=yaml").stdout, refusal

    plain = answers()
    heddle.env.update(LOCPATH=str(heddle.folder), LD_PRELOAD="./comma.so")
    heddle.env["ASAN_OPTIONS"] = heddle.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    assert answers() == plain


@pytest.mark.usefixtures("nvcc")
def test_kernel_paths_with_spaces_and_accents(heddle):
    heddle.env.update(LC_ALL="C", HEDDLE_CACHE_DIR=str(heddle.folder / "cache à"), CUDACXX="/none")
    header = heddle.folder / "en têtes/deux é.h"
    header.parent.mkdir()
    header.write_text("__global__ void k() {}\n")
    save(heddle, "noyau é.cu", '#include "deux é.h"\n')
    graph = save(
        heddle,
        "g.yaml",
        "{heddle: 1, nodes: [], kernels: {k: {file: noyau é.cu, include: en têtes}}}",
    )
    heddle("check", graph)
    header.write_text("#error changed\n")
    assert "en têtes/deux é.h" in heddle("check", graph, status=2).stderr
