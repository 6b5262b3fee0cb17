// The plan, as engine/render/page_data.c wrote it, with its ids resolved; and the user's selection.
// Times are microseconds, in the first round of the loops around them.

const plan = JSON.parse(byId("data").textContent);
const { steps, blocks, measured } = plan;

// Orange is kept for copies, and red for the critical path.
const PALETTE = [
  "#4c7fe0",
  "#2fa58d",
  "#9268d6",
  "#c9961a",
  "#d6609f",
  "#2f9fc4",
  "#74a12e",
  "#a5775a",
];
const COPY_COLOR = "#e8832a";
const PLAIN_COLOR = "#8a94a6";

blocks.forEach((block) => {
  block.parent = blocks[block.parent];
  block.depth = block.parent ? block.parent.depth + 1 : 0;
  block.totalRounds = Math.max(block.rounds, 1) * (block.parent?.totalRounds ?? 1);
  block.period = (block.end - block.start) / Math.max(block.rounds, 1);
  block.stepCount = 0;
});

steps.forEach((step, id) => {
  Object.assign(step, { id, block: blocks[step.block], link: plan.links[step.link] });
  step.sources = step.sources.map((source) => steps[source]);
  step.followers = [];
  step.slices = [];
  step.block.stepCount++;
  for (const source of step.sources) source.followers.push(step);
});

const criticalSteps = plan.critical_path.steps.map((id, at) =>
  Object.assign(steps[id], { isCritical: true, share: plan.critical_path.shares_us[at] }),
);

const isNode = (step) => step.nodes.length > 0;
const duration = (item) => item.end - item.start;

// The instances of one node share a colour. Those that take most time choose first.
const families = [
  ...groupBy(
    steps.filter((step) => isNode(step) && !step.link),
    (s) => s.family,
  ),
]
  .map(([name, members]) => ({
    name,
    time: sum(members, (s) => duration(s) * s.block.totalRounds),
  }))
  .sort((a, b) => b.time - a.time);
const familyColors = new Map(families.map(({ name }, at) => [name, PALETTE[at % PALETTE.length]]));

for (const step of steps)
  step.color = step.link ? COPY_COLOR : isNode(step) ? familyColors.get(step.family) : PLAIN_COLOR;

for (const slice of measured?.slices ?? []) {
  slice.steps = slice.steps.map((id) => steps[id]);
  for (const step of slice.steps) step.slices.push(slice);
}

// The steps next to one, looking through joins. `side` is "sources" or "followers".
function neighbours(step, side) {
  const found = new Set(step[side]);
  for (const next of found) if (next.kind === "join") next[side].forEach((far) => found.add(far));
  return [...found].filter((next) => next.kind !== "join");
}

const selection = {
  step: null,
  matches: null, // A Set of steps, while there is a search.
  showsCritical: false,
  listeners: [],

  change(changes) {
    Object.assign(this, changes);
    for (const listener of this.listeners) listener(changes);
  },

  fades(step) {
    return Boolean(
      (this.matches && !this.matches.has(step)) || (this.showsCritical && !step?.isCritical),
    );
  },
};
