// Lanes of bars over time. A loop's later rounds are drawn as paler copies of its first, or as one
// band where they are too many to tell apart.

const GUTTER = 132;
const AXIS = 26;
const RIGHT_MARGIN = 14;
const MOST_REPEATED_BARS = 20000;

const plannedEnd = Math.max(
  largest(steps, (step) => step.end),
  largest(blocks.slice(1), (block) => block.end),
);
const lastEnd = Math.max(plan.makespan_us, plannedEnd, measured?.length ?? 0) || 1;

// The innermost loop that takes most of the time, if there is one.
const mainLoop = blocks.findLast(
  (block) =>
    block.rounds > 1 &&
    block.period * block.totalRounds > plan.makespan_us / (2 * plan.devices.length),
);

// The stretch of time in view, which the charts share.
const visible = { start: 0, end: lastEnd };

class TimeChart extends CanvasView {
  constructor(box, lanes) {
    super(box);
    this.lanes = lanes;
    this.places = new Map(); // By step: its lane and bar.
    const stretch = clamp((this.height - AXIS - 8) / sum(lanes, (lane) => lane.height), 1, 1.6);
    let top = AXIS;
    for (const lane of lanes) {
      lane.height *= stretch;
      lane.top = top;
      top += lane.height;
      lane.blocks = new Set();
      for (const bar of lane.bars ?? []) {
        Object.assign(bar, { y: bar.y * stretch, height: bar.height * stretch });
        for (let block = bar.block; block; block = block.parent) lane.blocks.add(block);
        if (bar.step && !bar.slice) this.places.set(bar.step, { lane, bar });
      }
    }
    this.fullHeight = top + 6;
    this.spacer = box.appendChild(html("div", {}));
    box.addEventListener("scroll", () => this.redraw());
  }

  // ---- Moving

  get scale() {
    return (this.width - GUTTER - RIGHT_MARGIN) / duration(visible);
  }

  show(start, length) {
    length = clamp(length, Math.max(0.01, start * 1e-11), lastEnd);
    visible.start = clamp(start, 0, lastEnd - length);
    visible.end = visible.start + length;
    this.redraw();
  }

  fit() {
    this.show(0, lastEnd);
  }

  move(dx, dy) {
    this.box.scrollTop -= dy;
    this.show(visible.start - dx / this.scale, duration(visible));
  }

  zoom(factor, x) {
    const before = Math.max(x - GUTTER, 0) / this.scale;
    if (duration(visible) / factor >= 0.01)
      this.show(visible.start + before - before / factor, duration(visible) / factor);
  }

  showRound(block) {
    this.show(block.start - 0.1 * block.period, 1.2 * block.period);
  }

  open(item, event) {
    if (!item) super.open(item, event);
    else if (item.opens) this.showRound(item.opens);
    else this.show(item.start - 2 * duration(item), 5 * duration(item));
  }

  scrollTo(lane) {
    const top = lane.top - this.box.scrollTop;
    if (top < AXIS || top + lane.height > this.height)
      this.box.scrollTop = lane.top - this.height / 2;
  }

  reveal(step) {
    if (!this.places.has(step)) return;
    this.scrollTo(this.places.get(step).lane);
    const isTiny = duration(step) > 0 && duration(step) * this.scale < 4;
    const length = isTiny ? duration(step) * 10 : duration(visible);
    if (isTiny || step.end < visible.start || step.start > visible.end)
      this.show((step.start + step.end - length) / 2, length);
  }

  // ---- Painting

  // For each block, the `shifts` from its first round to each round in view, and the `bands` that
  // stand for the rounds that are not drawn.
  findRounds(scale) {
    const rounds = new Map([[blocks[0], { shifts: [0], bands: [] }]]);
    for (const block of blocks.slice(1)) {
      const found = { shifts: [], bands: [] };
      const outer = rounds.get(block.parent).shifts;
      const inView = Math.min(block.rounds, duration(visible) / block.period);
      const isFolded =
        block.period * scale < 5 || inView * outer.length * block.stepCount > MOST_REPEATED_BARS;
      for (const shift of outer) {
        const [start, end] = [block.start + shift, block.end + shift];
        if (block.rounds <= 1 || isFolded) found.shifts.push(shift);
        if (block.rounds <= 1) continue;
        if (isFolded) found.bands.push({ start: start + block.period, end });
        const first = Math.max(Math.floor((visible.start - start) / block.period) - 1, 0);
        for (let i = 0; !isFolded && i < inView + 3 && first + i < block.rounds; i++)
          found.shifts.push(shift + (first + i) * block.period);
      }
      rounds.set(block, found);
    }
    return rounds;
  }

  // Where a stretch of time is, cut to the chart; null if it is out of view.
  locate(start, end, y, height) {
    if (end < visible.start || start > visible.end) return null;
    const x = GUTTER + (Math.max(start, visible.start) - visible.start) * this.pixels;
    const width = GUTTER + (Math.min(end, visible.end) - visible.start) * this.pixels - x;
    return { x, y, width: Math.max(width > 3 ? width - 0.7 : width, 1), height };
  }

  paintBands(lane, top, rounds) {
    for (const block of lane.blocks) {
      for (const { start, end } of rounds.get(block).bands) {
        const box = this.locate(start, end, top + 2, lane.height - 5);
        if (box) this.paintNote(box, 0.3, sayCount(block.rounds - 1, "more round"));
      }
    }
  }

  paintNote(box, alpha, text) {
    this.context.globalAlpha = alpha;
    this.paintBox(box, this.theme.edge, "");
    this.context.globalAlpha = 1;
    this.write(text, this.theme.muted, box.x + 6, box.y + box.height / 2 + 0.5, box.width - 10);
  }

  // The estimate adds the cost of launches and events as a sum, at no time in particular.
  paintOverhead(lane, top) {
    const box = this.locate(plannedEnd, plan.makespan_us, top + 4, lane.height - 9);
    if (!box || box.width < 3 || plannedEnd >= plan.makespan_us) return;
    this.paintNote(box, 0.12, "launches and events");
    const describe = () => "What launches and the events between devices add to the estimate";
    this.targets.push({ ...box, item: { start: plannedEnd, end: plan.makespan_us, describe } });
  }

  paintBars(lane, top, rounds) {
    const painted = new Map(); // By row: the last pixel that a thin bar has filled.
    for (const bar of lane.bars) {
      const fades =
        (bar.step || bar.slice) &&
        (bar.slice?.steps ?? [bar.step]).every((step) => selection.fades(step));
      for (const shift of rounds.get(bar.block).shifts) {
        const box = this.locate(bar.start + shift, bar.end + shift, top + bar.y, bar.height);
        if (!box) continue;
        const pixel = Math.round(box.x) * (fades ? -1 : 1);
        if (box.width <= 1 && painted.get(bar.y) === pixel) continue;
        painted.set(bar.y, box.width <= 1 && pixel);
        this.context.globalAlpha = fades ? FADED : shift ? 0.68 : 1;
        this.paintBox(box, bar.color, bar.label);
        this.targets.push(Object.assign(box, { item: bar }));
      }
    }
  }

  paintLabel(lane, top) {
    const { context, theme } = this;
    const middle = top + (lane.detail ? 15 : lane.height / 2) + 0.5;
    const isQuiet = lane.isMeasured || !lane.bars;
    this.setFont(lane.height < 20 || isQuiet ? 10 : 12, lane.bars ? 400 : 700);
    this.write(
      lane.label,
      isQuiet ? theme.muted : theme.ink,
      lane.isMeasured ? 24 : 12,
      middle,
      GUTTER - 20,
    );
    this.setFont(10);
    if (lane.detail) this.write(lane.detail, theme.muted, 12, middle + 15, GUTTER - 16);
    context.textAlign = "right";
    if (lane.note) this.write(lane.note, theme.muted, GUTTER - 10, middle, 60);
    context.textAlign = "left";
  }

  ticks() {
    const rough = 110 / this.pixels;
    const power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const [size, unit] = [
      [1e6, "s"],
      [1e3, "ms"],
      [0, "\u00b5s"],
    ].find(([least]) => visible.end >= least);
    const decimals = clamp(Math.ceil(-Math.log10(gap / (size || 1)) - 1e-9), 0, 12);
    const first = Math.ceil(visible.start / gap);
    return Array.from({ length: Math.floor(visible.end / gap) - first + 1 }, (_, i) => ({
      x: Math.round(GUTTER + ((first + i) * gap - visible.start) * this.pixels),
      label: `${(((first + i) * gap) / (size || 1)).toFixed(decimals)} ${unit}`,
    }));
  }

  // The bar of a step in its first round, in view or not.
  boxOf(step) {
    const { lane, bar } = this.places.get(step);
    const at = (time) => clamp(GUTTER + (time - visible.start) * this.pixels, -1e5, 1e5);
    const x = at(bar.start);
    return {
      x,
      y: lane.top - this.box.scrollTop + bar.y,
      width: at(bar.end) - x,
      height: bar.height,
    };
  }

  paintSelection() {
    const { step } = selection;
    const boxes = (list) => list.filter((s) => this.places.has(s)).map((s) => this.boxOf(s));
    if (selection.showsCritical) {
      const path = boxes(criticalSteps.filter((step) => !step.link));
      this.strokeCurves(
        path.slice(1).map((box, i) => [path[i], box]),
        this.theme.critical,
        1.2,
      );
    }
    if (!this.places.has(step)) return;
    const own = this.boxOf(step);
    const near = (side) => boxes(neighbours(step, side).slice(0, 200));
    this.strokeCurves(
      near("sources").map((box) => [box, own]),
      this.theme.ink,
      1,
    );
    this.strokeCurves(
      near("followers").map((box) => [own, box]),
      this.theme.ink,
      1,
    );
    this.outline(own, this.theme.ink, 2);
    for (const target of this.targets)
      if (target.item.slice?.steps.includes(step)) this.outline(target, this.theme.ink, 1.5);
  }

  paint() {
    const { context, theme, width, height } = this;
    this.spacer.style.height = `${Math.max(this.fullHeight - height, 0)}px`;
    this.pixels = this.scale;
    const rounds = this.findRounds(this.pixels);
    const ticks = this.ticks();
    const scroll = this.box.scrollTop;
    const shown = this.lanes.filter(
      (lane) => lane.top + lane.height > scroll && lane.top < scroll + height,
    );
    for (const lane of shown) {
      if (lane.isMeasured || !lane.bars)
        this.rectangle(theme.stripe, 0, lane.top - scroll, width, lane.height);
      if (!lane.isMeasured)
        this.rectangle(theme.line, 0, lane.top - scroll - 1, width, lane.height > 20 ? 1 : 0.4);
      this.paintLabel(lane, lane.top - scroll);
    }
    for (const { x } of ticks)
      this.rectangle(
        theme.line,
        x,
        AXIS,
        0.6,
        Math.min(this.fullHeight - scroll - 6, height) - AXIS,
      );
    context.save();
    context.beginPath();
    context.rect(GUTTER - 2, AXIS, width, height);
    context.clip();
    for (const lane of shown.filter(({ bars }) => bars)) {
      if (lane.hasOverhead) this.paintOverhead(lane, lane.top - scroll);
      this.paintBands(lane, lane.top - scroll, rounds);
      this.paintBars(lane, lane.top - scroll, rounds);
    }
    context.globalAlpha = 1;
    this.paintSelection();
    context.restore();
    this.paintAxis(ticks);
  }

  paintAxis(ticks) {
    this.rectangle(this.theme.card, 0, 0, this.width, AXIS - 1);
    this.rectangle(this.theme.line, 0, AXIS - 1, this.width, 1);
    for (const { x, label } of ticks) {
      this.rectangle(this.theme.edge, x, AXIS - 6, 1, 5);
      if (x + 50 < this.width) this.write(label, this.theme.muted, x + 4, AXIS - 11, 110);
    }
  }
}
