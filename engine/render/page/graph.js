// The DAG, left to right, with a band for each device. A node's column is its longest path from a
// start; a crowded column folds into several. Copies and joins become edges, unless that would
// take too many. The two axes zoom separately, so that a long thin graph still fills the view.

const CELL = { width: 150, height: 32 };
const BAND_LABEL = 78;
const MOST_EDGE_PIXELS = 1e6;

// Each vertex gets `inputs`, a Map from the vertices before it to whether data crosses on the way.
function findVertices() {
  const reached = new Map();
  const vertices = new Map();
  for (const step of steps) {
    const inputs = new Map();
    for (const source of step.sources) {
      const through = vertices.has(source) ? [[vertices.get(source), false]] : reached.get(source);
      for (const [vertex, crosses] of through)
        inputs.set(vertex, crosses || Boolean(source.link) || inputs.get(vertex));
    }
    const isHub = inputs.size > 1 && inputs.size * step.followers.length > 48;
    if (isNode(step) || isHub) vertices.set(step, { step, inputs, outputs: [] });
    else reached.set(step, inputs);
  }
  for (const vertex of vertices.values())
    for (const input of vertex.inputs.keys()) input.outputs.push(vertex);
  return vertices;
}

// Gives each vertex a `column` and a `row`. Returns the bands, and the counts of both.
function layOut(vertices) {
  for (const vertex of vertices)
    vertex.rank = largest([...vertex.inputs.keys()], (v) => v.rank + 1);
  const ranks = [...groupBy(vertices, (vertex) => vertex.rank)]
    .sort(([a], [b]) => a - b)
    .map(([, members]) => groupBy(members, (vertex) => vertex.step.device));
  const mostRows = Math.max(Math.ceil(Math.sqrt(3 * vertices.length) / plan.devices.length), 8);
  let rows = 0;
  const bands = plan.devices.map(({ id }) => {
    const size = clamp(
      largest(ranks, (rank) => rank.get(id)?.length ?? 0),
      1,
      mostRows,
    );
    rows += size + 0.6;
    return { id, size, top: rows - size - 0.3 };
  });
  let columns = 0;
  for (const rank of ranks) {
    for (const [device, members] of rank) placeCell(members, columns, bands[device]);
    columns += largest([...rank], ([device, members]) =>
      Math.ceil(members.length / bands[device].size),
    );
  }
  return { bands, rows, columns: Math.max(columns, 1) };
}

// Near their inputs, which keeps edges from crossing.
function placeCell(members, column, band) {
  for (const vertex of members)
    vertex.pull = sum([...vertex.inputs.keys()], (input) => input.row) / (vertex.inputs.size || 1);
  const depth = Math.ceil(members.length / band.size);
  const spare = band.size - Math.ceil(members.length / depth);
  members
    .sort((a, b) => a.pull - b.pull)
    .forEach((vertex, at) => {
      vertex.column = column + (at % depth);
      vertex.row = band.top + spare / 2 + Math.floor(at / depth);
    });
}

class GraphView extends CanvasView {
  constructor(box) {
    super(box);
    this.byStep = findVertices();
    this.vertices = [...this.byStep.values()];
    Object.assign(this, layOut(this.vertices), { magnification: 1, left: 0, top: 0 });
  }

  // ---- Moving. `left` and `top` count cells.

  get fitted() {
    return { width: (this.width - BAND_LABEL) / this.columns, height: this.height / this.rows };
  }

  get cell() {
    const { width, height } = this.fitted;
    return {
      width: Math.min(width * this.magnification, CELL.width * 1.4),
      height: Math.min(
        height * this.magnification,
        Math.max(Math.min(height, 2 * CELL.height), CELL.height),
      ),
    };
  }

  get readable() {
    return Math.max(CELL.width / this.fitted.width, CELL.height / this.fitted.height, 1);
  }

  // Puts a point of the graph at a point of the view, as far as the graph reaches.
  pin(column, row, x, y) {
    const { cell } = this;
    this.left = clamp(
      column - (x - BAND_LABEL) / cell.width,
      0,
      this.columns - (this.width - BAND_LABEL) / cell.width,
    );
    this.top = clamp(row - y / cell.height, 0, this.rows - this.height / cell.height);
    this.redraw();
  }

  fit() {
    this.magnification = 1;
    this.pin(0, 0, BAND_LABEL, 0);
  }

  move(dx, dy) {
    this.pin(this.left, this.top, BAND_LABEL + dx, dy);
  }

  zoom(factor, x, y) {
    const { cell } = this;
    this.magnification = clamp(this.magnification * factor, 1, this.readable * 1.4);
    this.pin(this.left + (x - BAND_LABEL) / cell.width, this.top + y / cell.height, x, y);
  }

  reveal(step) {
    const vertex = this.byStep.get(step);
    if (!vertex) return;
    this.magnification = Math.max(this.magnification, this.readable);
    this.pin(vertex.column + 0.5, vertex.row + 0.5, this.width / 2, this.height / 2);
  }

  // ---- Painting

  placeBoxes(cell) {
    const size = {
      width: Math.max(cell.width * (cell.width > 40 ? 0.68 : 0.5), 1.5),
      height: clamp(cell.height * 0.68, 1, 24),
    };
    const dot = Math.min(size.width, size.height, 7);
    for (const vertex of this.vertices) {
      const { width, height } = isNode(vertex.step) ? size : { width: dot, height: dot };
      const x = BAND_LABEL + (vertex.column - this.left + 0.5) * cell.width - width / 2;
      const y = (vertex.row - this.top + 0.5) * cell.height - height / 2;
      vertex.box = { x, y, width, height, item: vertex };
    }
  }

  edgesInView() {
    const { width, height } = this;
    const isLevel = ({ y }) => y > -CELL.height && y < height;
    const edges = { plain: [], crossing: [], critical: [] };
    for (const { box: to, inputs, step } of this.vertices) {
      for (const [{ box: from, step: source }, crosses] of inputs) {
        if (to.x < BAND_LABEL || from.x > width || !(isLevel(from) || isLevel(to))) continue;
        const isCritical = selection.showsCritical && step.isCritical && source.isCritical;
        edges[isCritical ? "critical" : crosses ? "crossing" : "plain"].push([from, to]);
      }
    }
    return edges;
  }

  // Returns whether they are too many.
  paintEdges() {
    const { context, theme } = this;
    const { plain, crossing, critical } = this.edgesInView();
    const count = plain.length + crossing.length;
    const length = ([from, to]) => 60 + Math.min(to.x - from.x + Math.abs(to.y - from.y), 1000);
    const areTooMany = sum(plain, length) + sum(crossing, length) > MOST_EDGE_PIXELS;
    context.globalAlpha =
      clamp(12 / Math.sqrt(count), 0.25, 0.9) * (selection.showsCritical ? 0.4 : 1);
    if (!areTooMany) {
      this.strokeCurves(crossing, COPY_COLOR, 1);
      this.strokeCurves(plain, theme.muted, 1);
    }
    context.globalAlpha = 1;
    this.strokeCurves(critical, theme.critical, 1.6);
    const chosen = this.byStep.get(selection.step);
    if (chosen) {
      this.strokeCurves(
        [...chosen.inputs.keys()].map(({ box }) => [box, chosen.box]),
        theme.ink,
        1.3,
      );
      this.strokeCurves(
        chosen.outputs.map(({ box }) => [chosen.box, box]),
        theme.ink,
        1.3,
      );
    }
    return areTooMany;
  }

  paintVertices() {
    const { width, height } = this;
    this.setFont(11);
    for (const { box, step } of this.vertices) {
      if (
        box.x + box.width < BAND_LABEL ||
        box.x > width ||
        box.y + box.height < 0 ||
        box.y > height
      )
        continue;
      this.context.globalAlpha = selection.fades(step) ? FADED : 1;
      this.paintBox(box, step.color, step.name);
      this.targets.push(box);
    }
    this.context.globalAlpha = 1;
    if (this.byStep.has(selection.step))
      this.outline(this.byStep.get(selection.step).box, this.theme.ink, 2);
  }

  paintBands(cell, width, isLabelled) {
    for (const { id, top, size } of this.bands) {
      const y = (top - 0.3 - this.top) * cell.height;
      const end = y + (size + 0.6) * cell.height;
      this.rectangle(id % 2 ? this.theme.stripe : this.theme.card, 0, y, width, end - y);
      const middle = (Math.max(y, 0) + Math.min(end, this.height)) / 2;
      if (isLabelled && end > 0 && y < this.height)
        this.write(sayPlace(id), this.theme.ink, 12, middle, width - 12);
    }
  }

  paint() {
    const { cell } = this;
    this.placeBoxes(cell);
    this.paintBands(cell, this.width, false);
    const hidesEdges = this.paintEdges();
    this.paintVertices();
    this.setFont(12);
    this.paintBands(cell, BAND_LABEL, true);
    if (!hidesEdges) return;
    this.rectangle(this.theme.card, this.width - 160, 0, 160, 24);
    this.write("Zoom in to see edges", this.theme.muted, this.width - 150, 12, 145);
  }
}
