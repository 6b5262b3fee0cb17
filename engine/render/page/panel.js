// The side panel: the chosen step, or else what stands out in the plan.

// The graph file has no `file`, and those that it includes count from 1.
const files = [plan, ...plan.included].map(({ path, source }) => ({
  path,
  lines: source.split(/\r\n|[\n\r\u0085\u2028\u2029]/),
}));

const section = (title, ...content) => [html("h3", {}, title), content];
const stepLink = (step, text = step.name) =>
  html("button", { class: "link", onclick: () => selection.change({ step, reveals: true }) }, text);

function table(head, rows) {
  const row = (tag) => (cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  return html("table", {}, head && row("th")(head), rows.map(row("td")));
}

// ---- A step

// The lines of the list item that has a key there. Of a very long line, only what follows the key.
function excerpt({ line, column, file = 0 }) {
  const sourceLines = files[file].lines;
  const indent = (at) => (sourceLines[at - 1] ?? "").search(/\S/);
  const opensItem = (at) => /^\s*- +$/.test(sourceLines[at - 1].slice(0, column - 1));
  let [first, last] = [line, line];
  while (first > 1 && line - first < 8 && indent(first) >= column - 1) first--;
  if (first < line && !opensItem(first)) first++;
  while (last - first < 15 && indent(last + 1) >= column - 1) last++;
  const row = (text, i) => {
    const shown =
      text.length > 300 && first + i === line ? text.slice(column - 1) : text.slice(indent(first));
    return html(
      "div",
      first + i === line ? { class: "own" } : {},
      html("i", {}, `${first + i}`),
      html("span", {}, shown.slice(0, 300)),
    );
  };
  return html("pre", {}, sourceLines.slice(first - 1, last).map(row));
}

function sayMeasured({ slices, link }) {
  if (!slices.length) return "not in this replay of the trace";
  const [{ launched, device }] = slices;
  return (
    sayTime(sum(slices, duration) / slices.length) +
    (slices.length > 1
      ? `, the mean of ${sayNumber(slices.length)}`
      : `, from ${sayTime(slices[0].start)}`) +
    (link ? "" : `, on ${sayPlace(device)}`) +
    (launched > 1 ? `, in a launch of ${launched} steps` : "")
  );
}

function stepFacts(step) {
  const { link, block } = step;
  const facts = [
    link
      ? ["Link", `${sayPath(link)}, ${link.kind} at ${sayRate(link.bytes_per_second)}`]
      : ["Device", `${step.device} (${plan.devices[step.device].name}), segment ${step.segment}`],
    ["Why there", step.reason],
    ["Moves", link && sayBytes(step.bytes)],
    ["Estimate", `${sayTime(duration(step))}, from ${sayTime(step.start)}`],
    ["Measured", measured && sayMeasured(step)],
    ["Runs", block.totalRounds > 1 && `${sayCount(block.totalRounds, "time")} a replay`],
    ["Inside", block.title],
    ["Launch", step.rewrites],
    ["Reads", step.reads],
    ["Writes", step.writes],
    ["Trusted", step.trust && `since ${step.trust}`],
    ["Critical", step.isCritical && `${sayShare(step.share, plan.makespan_us)} of a replay`],
  ];
  const shown = facts.filter(([, value]) => value);
  return html(
    "dl",
    {},
    shown.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );
}

function neighbourList(title, list) {
  const more =
    list.length > 12 && html("span", { class: "note" }, `and ${sayNumber(list.length - 12)} more`);
  return (
    list.length &&
    section(
      title,
      html(
        "div",
        { class: "links" },
        list.slice(0, 12).map((s) => stepLink(s)),
        more,
      ),
    )
  );
}

function stepPanel(step) {
  const places = new Map(
    (isNode(step) ? step.nodes : [step]).map((at) => [`${at.file} ${at.line} ${at.column}`, at]),
  );
  const excerpts = [...places.values()]
    .filter(({ line }) => line)
    .slice(0, 8)
    .map(excerpt);
  return [
    html(
      "button",
      { class: "close", "aria-label": "Close", onclick: () => selection.change({ step: null }) },
      "\u00d7",
    ),
    html("h2", {}, swatch(step.color), step.name),
    stepFacts(step),
    excerpts.length &&
      section(
        isNode(step) ? "In the file" : "Needed by",
        html("p", { class: "note" }, `${files[step.file ?? 0].path}:${step.line}`),
        excerpts,
      ),
    neighbourList("After", neighbours(step, "sources")),
    neighbourList("Before", neighbours(step, "followers")),
  ];
}

// ---- The plan

function adviceSection() {
  const item = ({ text, line, step }) =>
    html(
      "li",
      {},
      steps[step] && [stepLink(steps[step], line ? `Line ${line}` : steps[step].name), ": "],
      text,
    );
  return (
    plan.advice.length && section("Advice", html("ul", { class: "advice" }, plan.advice.map(item)))
  );
}

function criticalSection() {
  const parts = [...groupBy(criticalSteps, (step) => step.family)]
    .map(([name, members]) => ({ name, members, time: sum(members, (step) => step.share) }))
    .sort((a, b) => b.time - a.time);
  const rest = plan.critical_path.rest_us;
  const share = (color, time) =>
    html("span", { style: `background: ${color}; flex: ${(time / lastEnd) * 100}` });
  const cells = (time) => [sayTime(time), sayShare(time, plan.makespan_us)];
  const row = ({ name, members: [first], members, time }) => [
    [
      swatch(first.color),
      stepLink(first, members.length > 1 ? `${name} \u00d7${members.length}` : first.name),
    ],
    ...cells(time),
  ];
  return (
    parts.length &&
    section(
      `Critical path: ${sayCount(criticalSteps.length, "step")}`,
      html(
        "div",
        { class: "shares" },
        parts.slice(0, 50).map((part) => share(part.members[0].color, part.time)),
        share("var(--edge)", rest),
      ),
      table(null, [
        ...parts.slice(0, 6).map(row),
        ...(rest > 0 ? [[[swatch("var(--edge)"), "launches and waits"], ...cells(rest)]] : []),
      ]),
    )
  );
}

// Only launches of one step say how long that step takes.
function measuredSection() {
  const single = measured.slices.filter((slice) => slice.launched === 1 && slice.steps.length);
  const rows = [...groupBy(single, (slice) => slice.steps[0].family)]
    .map(([name, slices]) => ({
      name,
      slices,
      took: sum(slices, duration),
      expected: sum(slices, (s) => duration(s.steps[0])),
    }))
    .sort((a, b) => Math.abs(b.took - b.expected) - Math.abs(a.took - a.expected));
  const row = ({ name, slices, took, expected }) => [
    stepLink(slices[0].steps[0], name),
    sayTime(expected / slices.length),
    sayTime(took / slices.length),
  ];
  const which =
    measured.replays > 1
      ? `Replay ${measured.replay}, the median of ${measured.replays}`
      : "One replay";
  return section(
    "Furthest from the estimate",
    rows.length && table(["each", "estimate", "measured"], rows.slice(0, 6).map(row)),
    html("p", { class: "note" }, `${which}, on ${measured.backend} devices.`),
  );
}

function launchSection() {
  const item = ({ what, names, why }) =>
    html("li", {}, html("b", {}, what), ` ${names}`, html("div", { class: "note" }, why));
  return plan.rewrites.length && section("Launches", html("ul", {}, plan.rewrites.map(item)));
}

function drawPanel() {
  const panel = byId("panel");
  panel.replaceChildren();
  panel.scrollTop = 0;
  if (selection.step) return fill(panel, {}, stepPanel(selection.step));
  fill(panel, {}, [
    html("h2", {}, "At a glance"),
    adviceSection(),
    measured && measuredSection(),
    criticalSection(),
    launchSection(),
  ]);
}
