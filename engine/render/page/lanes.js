// What the charts over time show. A lane is {key, label, note, height, bars}, or a heading
// {label, height}. A bar is {start, end, block, y, height, color, label}, and has a `step` or can
// `describe` itself.

const heading = (label) => ({ label, height: 24 });

function stepBar(step) {
  const { start, end, block, color } = step;
  return {
    start,
    end,
    block,
    color,
    step,
    label: step.link && !isNode(step) ? step.family : step.name,
  };
}

function sliceBar(slice) {
  const step = slice.steps[0];
  const color = "from" in slice ? COPY_COLOR : (step?.color ?? PLAIN_COLOR);
  const describe = () =>
    `${slice.name}\nmeasured: ${sayTime(duration(slice))}, from ${sayTime(slice.start)}`;
  return {
    start: slice.start,
    end: slice.end,
    block: blocks[0],
    color,
    step,
    slice,
    label: slice.name,
    describe,
  };
}

// Bars that overlap in time go in separate rows, as far as `mostRows` allows. Past that they
// lose their labels.
function stackedLane(fields, bars, rowHeight, mostRows) {
  const ends = [];
  const latest = [];
  for (const bar of bars.sort((a, b) => a.start - b.start)) {
    bar.row = ends.findIndex((end) => end <= bar.start + 0.0015);
    if (bar.row < 0)
      bar.row = ends.length < mostRows ? ends.length : ends.indexOf(Math.min(...ends));
    if (ends[bar.row] > bar.start + 0.0015) bar.label = latest[bar.row].label = "";
    latest[bar.row] = bar;
    ends[bar.row] = Math.max(ends[bar.row] ?? 0, bar.end);
  }
  const pitch = ends.length > 1 ? Math.min(rowHeight, 15) : rowHeight;
  const margin = rowHeight > 16 ? 4 : 1;
  for (const bar of bars) Object.assign(bar, { y: margin + bar.row * pitch, height: pitch - 1 });
  return { ...fields, bars, height: 2 * margin + Math.max(ends.length * pitch, rowHeight) - 1 };
}

function loopLanes() {
  const shown = blocks.filter((block) => block.title && duration(block) > 0);
  const bar = (block) => ({
    start: block.start,
    end: block.end,
    block: block.parent,
    color: PLAIN_COLOR,
    label: block.title,
    opens: block,
    describe: () =>
      `${block.title}\n${sayTime(block.period)} a round; double-click to see the first`,
  });
  return shown.length ? [stackedLane({ label: "blocks" }, shown.map(bar), 18, 6)] : [];
}

function deviceLanes() {
  const work = groupBy(
    steps.filter((step) => !step.link && step.kind !== "join"),
    (s) => s.device,
  );
  const slices = groupBy(
    (measured?.slices ?? []).filter((slice) => !("from" in slice)),
    (s) => s.device,
  );
  return plan.devices.flatMap(({ id, busy_us }) => {
    const note = sayShare(busy_us, plan.makespan_us);
    const fields = { key: id, label: sayPlace(id), note, hasOverhead: busy_us > 0 };
    const lane = stackedLane(fields, (work.get(id) ?? []).map(stepBar), 22, 6);
    if (!measured) return [lane];
    const bars = (slices.get(id) ?? []).map(sliceBar);
    return [lane, stackedLane({ label: "measured", isMeasured: true }, bars, 22, 6)];
  });
}

function linkLanes() {
  const copies = groupBy(
    steps.filter((step) => step.link),
    (step) => sayPath(step.link),
  );
  const slices = groupBy(
    (measured?.slices ?? []).filter((slice) => "from" in slice),
    sayPath,
  );
  const keys = [...new Set([...copies.keys(), ...slices.keys()])];
  const rows = keys.length > 12 ? 1 : 3;
  return keys
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .flatMap((key) => {
      const planned = copies.get(key) ?? [];
      const note = planned.length ? sayBytes(planned[0].link.bytes) : "";
      const lane = stackedLane({ key, label: key, note }, planned.map(stepBar), 14, rows);
      if (!slices.has(key)) return [lane];
      const bars = slices.get(key).map(sliceBar);
      return [lane, stackedLane({ label: "measured", isMeasured: true }, bars, 14, rows)];
    });
}

function timelineLanes() {
  const links = linkLanes();
  return [...loopLanes(), ...deviceLanes(), ...(links.length ? [heading("Links"), ...links] : [])];
}

// ---- Memory

const buffers = [...groupBy(plan.allocations, (allocation) => allocation.buffer)]
  .map(([name, parts]) => ({ name, bytes: sum(parts, (part) => part.bytes) }))
  .sort((a, b) => b.bytes - a.bytes);
const bufferColors = new Map(buffers.map(({ name }, at) => [name, PALETTE[at % PALETTE.length]]));

// Height is bytes, on one scale for all places; an allocation is where it lies in its place's pool.
function memoryLanes(room) {
  const pools = [...groupBy(plan.allocations, (allocation) => allocation.place)]
    .map(([place, parts]) => ({
      place,
      parts,
      bytes: largest(parts, (part) => part.offset + part.bytes),
    }))
    .sort((a, b) => `${a.place}`.localeCompare(`${b.place}`, "en", { numeric: true }));
  const scale = clamp(room / pools.length - 14, 48, 360) / largest(pools, (pool) => pool.bytes);
  return pools.map(({ place, parts, bytes }) => {
    const height = Math.max(bytes * scale, 26) + 14;
    const limit = plan.devices[place]?.memory_bytes;
    const bars = parts.map((part) => ({
      start: part.start,
      end: part.end,
      block: blocks[part.block],
      y: height - 6 - (part.offset + part.bytes) * scale,
      height: Math.max(part.bytes * scale - 1, 1),
      color: bufferColors.get(part.buffer),
      label: `${part.name}, ${sayBytes(part.bytes)}`,
      describe: () =>
        `${part.name}\n${sayBytes(part.bytes)}, needed from ` +
        `${sayTime(part.start)} to ${sayTime(part.end)}`,
    }));
    const detail = limit ? `${sayBytes(bytes)} of ${sayBytes(limit)}` : sayBytes(bytes);
    return { label: sayPlace(place), detail, height, bars };
  });
}
