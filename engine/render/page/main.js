// Joins the parts. A view is made when it is first shown.

const makers = {
  timeline: (box) => new TimeChart(box, timelineLanes()),
  graph: (box) => new GraphView(box),
  memory: (box) => new TimeChart(box, memoryLanes(box.clientHeight - AXIS - 8)),
};
const views = {};
let view;

function drawHeader() {
  byId("title").textContent = plan.title;
  byId("description").textContent = plan.description.trim();
  const figures = [
    [
      plan.is_upper_bound ? "a replay at most, estimated" : "a replay, estimated",
      sayTime(plan.makespan_us),
    ],
    measured && ["measured", sayTime(measured.length)],
    ["nodes", sayNumber(sum(plan.devices, (device) => device.nodes))],
    ["kernel launches", sayNumber(plan.kernel_launches)],
    ["moved a replay", sayBytes(sum(plan.links, (link) => link.bytes))],
    ["most on a device", sayBytes(largest(plan.devices, (device) => device.peak_bytes))],
  ];
  fill(
    byId("figures"),
    {},
    figures.map(
      (pair) => pair && html("div", {}, html("dt", {}, pair[0]), html("dd", {}, pair[1])),
    ),
  );
}

function drawLegend(name) {
  const colors = [...(name === "memory" ? bufferColors : familyColors)].slice(0, PALETTE.length);
  if (name !== "memory" && plan.links.length) colors.push(["copies", COPY_COLOR]);
  byId("legend").replaceChildren(
    ...colors.map(([label, color]) => html("span", {}, swatch(color), label)),
  );
}

function showView(name) {
  for (const tab of byId("tabs").children) {
    tab.setAttribute("aria-selected", tab.dataset.view === name);
    byId(tab.dataset.view).hidden = tab.dataset.view !== name;
  }
  view = views[name] ??= makers[name](byId(name));
  byId("round").hidden = !mainLoop || name === "graph";
  drawLegend(name);
  view.redraw();
}

function showLane(key) {
  showView("timeline");
  const lane = view.lanes.find((candidate) => candidate.key === key);
  if (lane) view.scrollTo(lane);
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const matches = wanted
    ? new Set(steps.filter((step) => step.name.toLowerCase().includes(wanted)))
    : null;
  byId("found").textContent = matches ? `${sayNumber(matches.size)} found` : "";
  selection.change({ matches });
}

function nextMatch() {
  const matches = [...(selection.matches ?? [])];
  if (matches.length)
    selection.change({
      step: matches[(matches.indexOf(selection.step) + 1) % matches.length],
      reveals: true,
    });
}

// "plan.html#node=sweep[2]" opens with that node chosen.
function followAddress() {
  const name = new URLSearchParams(location.hash.slice(1)).get("node");
  const step = steps.find(({ nodes }) => nodes.some((node) => node.name === name));
  if (step) selection.change({ step, reveals: true });
}

function listen() {
  const on = (id, name, handle) => byId(id).addEventListener(name, handle);
  on("tabs", "click", ({ target }) => target.dataset.view && showView(target.dataset.view));
  on("critical", "change", ({ target }) => selection.change({ showsCritical: target.checked }));
  on("search", "input", search);
  on("search", "keydown", ({ key }) => key === "Enter" && nextMatch());
  on("zoom-in", "click", () => view.zoomAtCentre(2));
  on("zoom-out", "click", () => view.zoomAtCentre(0.5));
  on("round", "click", () => view.showRound(mainLoop));
  on("fit", "click", () => view.fit());
  addEventListener("keydown", ({ key }) => key === "Escape" && selection.change({ step: null }));
  addEventListener("hashchange", followAddress);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => view.redraw());
  selection.listeners.push((changes) => {
    if ("step" in changes) drawPanel();
    if (changes.reveals) view.reveal(selection.step);
  });
}

drawHeader();
drawMachine(showLane);
drawPanel();
showView("timeline");
// In a view of the whole replay, the rounds of a long loop could not be told apart.
if (mainLoop?.totalRounds > 20 && !measured)
  view.show(mainLoop.start - mainLoop.period / 2, 4 * mainLoop.period);
if (measured && plan.is_upper_bound) view.show(0, 2 * measured.length);
listen();
followAddress();
