"""The page of a plan, in headless Chromium."""

import json
import math

import pytest
from browser import CHROMIUM, Browser
from shown import DIAMOND, HOSTILE, hostile_graph, pretend_run

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium (chromium-headless-shell)")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def open_plan(heddle, chromium):
    """Opens a plan's page. Whatever the test does there must give no error and load nothing."""
    url = (heddle.folder / "plan.html").as_uri()

    def open_it(*args, fragment=""):
        heddle("plan", *args, "--format=html", "-o", "plan.html")
        chromium.open(url + fragment)
        return chromium

    yield open_it
    assert not chromium.problems
    assert [request for request in chromium.requests if not request.startswith("data:")] == [url]


def show(page, view):
    page.click_on(f"[data-view={view}]")


def find(page, name, is_measured=False):
    """The middle of what is drawn for a step, and its width."""
    return page.evaluate(f"""(() => {{
        const {{x, y, width, height}} = view.targets.find(({{item}}) =>
            item.step?.name === {json.dumps(name)} &&
            Boolean(item.slice) === {json.dumps(is_measured)});
        const corner = view.canvas.getBoundingClientRect();
        return [corner.x + x + width / 2, corner.y + y + height / 2, width];
    }})()""")


def facts(page):
    return dict(
        page.evaluate(
            "[...document.querySelectorAll('#panel dt')]"
            ".map((name) => [name.textContent, name.nextSibling.textContent])"
        )
    )


@pytest.mark.parametrize("view", ["timeline", "graph"])
def test_a_click_shows_the_node(heddle, open_plan, view):
    page = open_plan(heddle.graph(DIAMOND), "--devices=cpu:2")
    assert page.text("#panel h2") == "At a glance"
    show(page, view)
    page.click(*find(page, "right")[:2])
    assert page.text("#panel h2") == "right"
    assert facts(page)["Why there"] == "pinned" and facts(page)["Device"].startswith("1 ")
    assert page.text("#panel .own") == "10  map: c[:n] = a * 2"
    assert page.text("#panel pre").startswith("9- name: right10")
    assert page.text("#panel pre").endswith("12  cost: 300us")
    page.click_on("#panel .links button")
    assert facts(page)["Moves"] == "3.81 MiB"


def test_the_timeline_is_to_scale_and_zooms_at_the_pointer(heddle, open_plan):
    page = open_plan(heddle.graph(DIAMOND), "--devices=cpu:2")
    x, y, width = find(page, "left")
    assert find(page, "right")[2] / width == pytest.approx(6, rel=0.02)
    page.mouse("Wheel", x, y, deltaX=0, deltaY=-300)
    zoomed = find(page, "left")
    assert zoomed[0] == pytest.approx(x, abs=3) and zoomed[2] > 2 * width
    page.mouse("Pressed", x, y, button="left", clickCount=1)
    page.mouse("Moved", x + 40, y, button="left")
    page.mouse("Released", x + 40, y, button="left", clickCount=1)
    assert find(page, "left")[0] == pytest.approx(zoomed[0] + 40, abs=1)
    assert page.text("#panel h2") == "At a glance"
    page.click_on("#fit")
    assert find(page, "left") == [x, y, width]


def test_a_gap_parts_the_hosts(heddle, open_plan):
    (heddle.folder / "m.yaml").write_text("heddle_machine: 1\nhosts: 2\ndevices: [{}, {}, {}]")
    page = open_plan(heddle.graph(DIAMOND), "--topology=m.yaml")
    centres = page.evaluate(
        "[...document.querySelectorAll('#machine .ring')].map((ring) => "
        "ring.getBoundingClientRect()).map(({x, y}) => [x, y])"
    )
    steps = [math.dist(centres[d], centres[(d + 1) % 6]) for d in range(6)]
    assert min(steps[2], steps[5]) > 1.2 * max(steps[:2] + steps[3:5])
    assert "on 2 hosts" in page.text("#machine-note")


def test_the_machine_and_the_memory_are_drawn(heddle, open_plan):
    page = open_plan(
        heddle.graph(DIAMOND), f"--topology={heddle.root}/graphs/machines/no_peer_2.yaml"
    )
    links = page.evaluate(
        "[...document.querySelectorAll('#machine .loaded')].map((l) => l.textContent)"
    )
    assert {link.split(" a replay")[0] for link in links} == {
        f"{path}: 3.81 MiB".replace(">", "\u2192")
        for path in ["0 > host", "host > 1", "1 > host", "host > 0"]
    }
    assert "through host memory" in page.text(".advice")
    show(page, "memory")
    labels = page.evaluate("view.targets.map(({item}) => item.label)")
    assert labels.count("a, 3.81 MiB") == 3 and labels.count("y, 3.81 MiB") == 1


@pytest.mark.parametrize("rounds", [5, 1000, "1e15"])
def test_a_loop_shows_its_rounds(heddle, open_plan, rounds):
    graph = heddle.graph(f"""
        state: {{x: f32}}
        nodes:
          - repeat: {rounds}
            nodes: [{{repeat: 2, nodes: [{{name: turn, map: x = x + 1, cost: 9us}}]}}]
          - {{name: last, map: x = 0, cost: 1us}}
        """)
    page = open_plan(graph, "--devices=cpu:1")
    turns = "view.targets.filter(({item}) => item.step?.name === 'turn').length"
    assert page.evaluate(turns) in ([10] if rounds == 5 else [4, 5])
    page.click_on("#fit")
    assert page.evaluate(turns) == (10 if rounds == 5 else 1)
    page.click(*find(page, "last")[:2], count=2)
    show(page, "memory")


def test_ten_thousand_nodes_can_be_searched_and_clicked(heddle, open_plan):
    graph = heddle.graph("""
        state: {u: "f32[101, 101]"}
        nodes:
          - for: i in range(100)
            device: i / 25
            nodes:
              - for: j in range(100)
                nodes: [{name: cell, map: "u[i + 1, j + 1] = u[i, j + 1] + u[i + 1, j]"}]
        """)
    page = open_plan(graph, "--devices=cpu:4", "-O0", fragment="#node=cell[60,7]")
    assert page.text("#panel h2") == "cell[60,7]"
    assert page.evaluate("document.querySelectorAll('*').length") < 500
    page.click_on("#panel .close")
    assert page.text("#panel h2") == "At a glance"
    page.click(*find(page, "cell[60,7]")[:2])
    assert page.text("#panel h2") == "cell[60,7]"
    show(page, "graph")
    assert page.evaluate("view.targets.length") == 10000
    page.click_on("#search")
    page.call("Input.insertText", text="cell[99,9")
    page.call("Input.dispatchKeyEvent", type="keyDown", key="Enter")
    page.click_on("#critical")
    assert (page.text("#found"), page.text("#panel h2")) == ("11 found", "cell[99,9]")
    assert find(page, "cell[99,9]")[2] > 80


def test_hostile_names_are_shown_as_text(heddle, open_plan):
    page = open_plan(*hostile_graph(heddle))
    assert page.evaluate("document.title") == page.text("h1") == " ".join(HOSTILE)
    assert page.text("#description") == "\n".join(HOSTILE)
    assert HOSTILE[1] in page.text("#machine-note")
    for name in HOSTILE:
        page.click(*find(page, name)[:2])
        assert page.text("#panel h2") == name
        assert json.dumps(name, ensure_ascii=False) in page.text("#panel pre")
    assert page.evaluate("document.querySelectorAll('img, script').length") == 2


def test_a_trace_lies_beside_the_estimate(heddle, open_plan):
    pretend_run(heddle, heddle.graph(DIAMOND), "cpu:2")
    page = open_plan("g.yaml", "--devices=cpu:2", "--trace=t.json")
    assert "right300 \u00b5s600 \u00b5s" in page.text("#panel table")
    estimated, measured = find(page, "right"), find(page, "right", is_measured=True)
    assert measured[2] / estimated[2] == pytest.approx(2, rel=0.01) and measured[1] > estimated[1]
    page.click(*measured[:2])
    assert facts(page)["Measured"].startswith("600 \u00b5s")


def test_an_empty_graph_has_a_page(heddle, open_plan):
    page = open_plan(heddle.graph("nodes: []"), "--devices=cpu:1")
    for view in ["graph", "memory", "timeline"]:
        show(page, view)
        page.click_on("#zoom-in")
    assert "NaN" not in page.text("header") + page.text("aside")


def test_a_large_machine_has_a_dot_for_each_device(heddle, open_plan):
    page = open_plan(heddle.root / "graphs/heat_map.yaml", "--set=n=16384", "--devices=cpu:128")
    assert page.evaluate("document.querySelectorAll('#machine .disc').length") == 128
    assert page.evaluate("document.querySelectorAll('#machine text').length") == 0
