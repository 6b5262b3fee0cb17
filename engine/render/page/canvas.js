// A canvas that fills its box, and that the user moves, zooms and points at. A subclass has
// paint(), fit(), move(dx, dy), zoom(factor, x, y) and reveal(step). While it paints, it lists in
// `targets` what can be pointed at: {x, y, width, height, item}, where an item may have a `step`.

const FADED = 0.16;
const REACH = 3; // Pixels by which a click may miss.

function readTheme() {
  const style = getComputedStyle(document.body);
  const names = ["card", "stripe", "line", "ink", "muted", "edge", "accent", "critical", "sans"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

function showTip(text, event) {
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text.length > 400 ? `${text.slice(0, 400)}\u2026` : text;
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

function describeStep(step) {
  const where = step.link
    ? `${sayBytes(step.bytes)} over ${step.link.kind}`
    : sayPlace(step.device);
  return `${step.name}\n${where}, about ${sayTime(duration(step))}`;
}

class CanvasView {
  constructor(box) {
    this.box = box;
    this.canvas = box.appendChild(html("canvas", { tabindex: 0 }));
    this.context = this.canvas.getContext("2d");
    this.targets = [];
    this.listen();
    new ResizeObserver(() => this.redraw()).observe(box);
    selection.listeners.push(() => this.redraw());
  }

  get width() {
    return this.box.clientWidth;
  }

  get height() {
    return this.box.clientHeight;
  }

  listen() {
    const on = (name, handle) =>
      this.canvas.addEventListener(name, handle.bind(this), { passive: false });
    on("pointerdown", (event) => {
      this.drag = { x: event.clientX, y: event.clientY, hasMoved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => (this.drag ? this.dragTo(event) : this.hover(event)));
    on("pointerup", (event) => {
      if (this.drag && !this.drag.hasMoved)
        selection.change({ step: this.itemAt(event)?.step ?? null });
      this.drag = null;
    });
    on("pointercancel", () => (this.drag = null));
    on("pointerleave", () => showTip(""));
    on("dblclick", (event) => this.open(this.itemAt(event), event));
    on("wheel", this.turnWheel);
    on("keydown", this.pressKey);
  }

  dragTo(event) {
    const dx = event.clientX - this.drag.x;
    const dy = event.clientY - this.drag.y;
    if (!this.drag.hasMoved && Math.hypot(dx, dy) <= REACH) return;
    this.drag = { x: event.clientX, y: event.clientY, hasMoved: true };
    showTip("");
    this.move(dx, dy);
  }

  hover(event) {
    const item = this.itemAt(event);
    this.canvas.style.cursor = item?.step ? "pointer" : "grab";
    showTip(item && (item.describe?.() ?? describeStep(item.step)), event);
  }

  open(item, event) {
    this.zoom(3, event.offsetX, event.offsetY);
  }

  turnWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 30 : 1;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (event.shiftKey) this.move(0, -(dx + dy));
    else if (Math.abs(dx) > Math.abs(dy)) this.move(-dx, 0);
    else this.zoom(Math.exp(-dy / (event.ctrlKey ? 100 : 350)), event.offsetX, event.offsetY);
  }

  pressKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const moves = {
      ArrowLeft: [80, 0],
      ArrowRight: [-80, 0],
      ArrowUp: [0, 80],
      ArrowDown: [0, -80],
    };
    const zooms = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 };
    if (event.key in moves) this.move(...moves[event.key]);
    else if (event.key in zooms) this.zoomAtCentre(zooms[event.key]);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }

  zoomAtCentre(factor) {
    this.zoom(factor, this.width / 2, this.height / 2);
  }

  itemAt({ offsetX, offsetY }) {
    let [best, least] = [null, REACH];
    for (const { x, y, width, height, item } of this.targets) {
      const distance = Math.max(
        x - offsetX,
        offsetX - x - width,
        y - offsetY,
        offsetY - y - height,
        0,
      );
      if (distance <= least) [best, least] = [item, distance];
    }
    return best;
  }

  // At most once a frame.
  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.width && this.height) this.draw();
    });
  }

  draw() {
    const { canvas, context, width, height } = this;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    this.theme = readTheme();
    this.targets = [];
    this.paint();
  }

  setFont(size, weight = 400) {
    this.context.font = `${weight} ${size}px ${this.theme.sans}`;
  }

  rectangle(color, x, y, width, height) {
    this.context.fillStyle = color;
    this.context.fillRect(x, y, width, height);
  }

  // Shortened to `room` pixels, or left out where too little of it would be left.
  write(text, color, x, y, room) {
    if (room < 22) return;
    let letters = [...text.slice(0, 200)];
    let width = this.context.measureText(letters.join("")).width;
    for (let count = letters.length; width > room; ) {
      count = Math.min(count - 1, Math.floor((count * room) / width));
      if (count < 3) return;
      letters = [...letters.slice(0, count), "\u2026"];
      width = this.context.measureText(letters.join("")).width;
    }
    this.context.fillStyle = color;
    this.context.fillText(letters.join(""), x, y);
  }

  paintBox(box, color, label) {
    const { x, y, width, height } = box;
    if (width < 5 || height < 5) return this.rectangle(color, x, y, width, height);
    this.context.fillStyle = color;
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, 2.5);
    this.context.fill();
    if (height >= 12) this.write(label, "#fff", x + 4, y + height / 2 + 0.5, width - 7);
  }

  outline({ x, y, width, height }, color, thickness) {
    Object.assign(this.context, { strokeStyle: color, lineWidth: thickness });
    this.context.strokeRect(x - 0.5, y - 0.5, width + 1, height + 1);
  }

  // Adds to the current path a curve from the end of one box to the start of another.
  curve(from, to) {
    const [x0, y0] = [from.x + from.width, from.y + from.height / 2];
    const [x1, y1] = [to.x, to.y + to.height / 2];
    const bend = clamp((x1 - x0) / 2, 2, 70);
    const sag = y0 === y1 && x1 - x0 > from.width ? Math.min(from.height * 1.1, 22) : 0;
    this.context.moveTo(x0, y0);
    this.context.bezierCurveTo(x0 + bend, y0 + sag, x1 - bend, y1 + sag, x1, y1);
  }

  strokeCurves(pairs, color, thickness) {
    Object.assign(this.context, { strokeStyle: color, lineWidth: thickness });
    for (const [from, to] of pairs) {
      this.context.beginPath();
      this.curve(from, to);
      this.context.stroke();
    }
  }
}
