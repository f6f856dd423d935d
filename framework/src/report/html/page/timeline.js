// Draws the timeline. A slice is a number that indexes the columns of `data`, and times are
// nanoseconds. The work of a frame depends on the pixels, not on the number of slices.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const TYPES = [
  { name: "range", fill: "#c9d3e0", ink: "#1c2026" },
  { name: "call", fill: "#8d96a3", ink: "#fff" },
  { name: "kernel", fill: "#2f6fd0", ink: "#fff" },
  { name: "upload", fill: "#c9770a", ink: "#fff" },
  { name: "download", fill: "#8a55c9", ink: "#fff" },
  { name: "other transfer", fill: "#148a86", ink: "#fff" },
];
const FIRST_GPU_TYPE = 2;
const CHANGED = { name: "changed", fill: "#ffd60a", ink: "#000" };
const WAIT = { name: "host wait", fill: "#d92d20", ink: "#fff" };
const OVERLAP = { name: "overlap", fill: "#2fb86b40" };
const ROW = 22;
const AXIS = 22;
const LABELS = 180;

const critical = new Set(data.critical);
const waits = new Set(data.waits);
const changed = new Set(data.changed);
const titleOf = (slice) => data.texts[data.title[slice]];

function formatTime(nanos, step = Math.abs(nanos) / 100) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(([, s]) => Math.abs(nanos) >= s) ?? ["ns", 1];
  const digits = step > 0 ? Math.min(9, Math.max(0, Math.ceil(-Math.log10(step / size) - 1e-9))) : 0;
  return `${(nanos / size).toFixed(digits)} ${unit}`;
}

// The first position for which `isPast` holds.
function search(count, isPast, low = 0) {
  for (let high = count; low < high; ) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The periods in which two or more of the operations run.
function overlapsOf(ops) {
  const starts = Float64Array.from(ops, (op) => data.start[op]).sort();
  const ends = Float64Array.from(ops, (op) => data.start[op] + data.length[op]).sort();
  const periods = [];
  for (let started = 0, ended = 0; ended < ends.length; ) {
    if (started < starts.length && starts[started] < ends[ended]) {
      if (++started - ended === 2) periods.push({ start: starts[started - 1] });
    } else if (started - ++ended === 1) {
      periods.at(-1).end = ends[ended - 1];
    }
  }
  return periods;
}

// Each run starts at its first operation, so that two runs line up and start-up lies to the left.
const rows = [];
const rowOf = new Int32Array(data.start.length);
const runs = data.runs.map((run, number) => {
  const lanes = run.lanes.map((lane) => Array.from({ length: lane.count }, (_, at) => lane.first + at));
  const all = lanes.flat();
  const ops = all.filter((slice) => data.type[slice] >= FIRST_GPU_TYPE);
  const shown = ops.length > 0 ? ops : all;
  const origin = shown.reduce((time, slice) => Math.min(time, data.start[slice]), Infinity);
  for (const slice of all) data.start[slice] -= origin;
  if (data.runs.length > 1) rows.push({ heading: `${number === 0 ? "Now" : "Before"}: ${run.name}` });
  lanes.forEach((slices, at) => {
    const label = run.lanes[at].label;
    rowOf.fill(rows.length, slices[0], slices.at(-1) + 1);
    rows.push({
      label: label === run.lanes[at - 1]?.label ? "" : label,
      slices,
      critical: slices.filter((slice) => critical.has(slice)),
      marked: slices.filter((slice) => waits.has(slice) || changed.has(slice)),
      run: number,
      isStream: data.type[slices[0]] >= FIRST_GPU_TYPE,
    });
  });
  const end = shown.reduce((time, slice) => Math.max(time, data.start[slice] + data.length[slice]), 1);
  return { end, overlaps: overlapsOf(ops) };
});
const endOf = (slice) => data.start[slice] + data.length[slice];

class Timeline {
  constructor(canvas, scroller, onMove) {
    Object.assign(this, { canvas, scroller, onMove, pen: canvas.getContext("2d") });
    this.selected = null;
    this.links = [];
    this.focusCritical = false;
    this.end = Math.max(...runs.map((run) => run.end));
    canvas.parentElement.style.height = `${AXIS + rows.length * ROW + 4}px`;
    new ResizeObserver(() => this.draw()).observe(scroller);
    scroller.addEventListener("scroll", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  get scale() { return (this.scroller.clientWidth - LABELS) / (this.to - this.from); }
  x(time) { return LABELS + (time - this.from) * this.scale; }
  time(x) { return this.from + (x - LABELS) / this.scale; }
  y(row) { return AXIS + row * ROW - this.scroller.scrollTop; }

  show(from, to) {
    const SHORTEST = 100;
    const LONGEST = 1e15;
    if (to - from > LONGEST) return;
    this.from = from;
    this.to = Math.max(to, from + SHORTEST);
    this.draw();
    this.onMove(this.from, this.to);
  }
  fit() { this.show(-0.03 * this.end, 1.02 * this.end); }
  pan(nanos) { this.show(this.from + nanos, this.to + nanos); }
  zoom(factor, around = (this.from + this.to) / 2) {
    this.show(around - (around - this.from) / factor, around + (this.to - around) / factor);
  }

  // Leaves the view alone if the slice is already plain to see.
  reveal(slice) {
    const y = this.y(rowOf[slice]);
    if (y < AXIS || y + ROW > this.scroller.clientHeight) this.scroller.scrollTop += y - this.scroller.clientHeight / 2;
    const length = Math.max(data.length[slice], 1000);
    if (data.start[slice] >= this.from && endOf(slice) <= this.to && length * this.scale >= 8) return;
    this.show(data.start[slice] - 4 * length, endOf(slice) + 4 * length);
  }

  // The nearest within a few pixels, or null.
  sliceAt(x, y) {
    const slices = y >= AXIS && x >= LABELS ? rows[Math.floor((y - this.y(0)) / ROW)]?.slices : null;
    if (!slices) return null;
    const time = this.time(x);
    const distance = (slice) => Math.max(0, data.start[slice] - time, time - endOf(slice)) * this.scale;
    const next = search(slices.length, (at) => endOf(slices[at]) >= time);
    return slices.slice(Math.max(0, next - 1), next + 1).filter((slice) => distance(slice) <= 3)
      .sort((a, b) => distance(a) - distance(b))[0] ?? null;
  }

  // Calls `paint(item, left, width)` for at most one of the sorted items in each pixel.
  sweep(items, startOf, endOfItem, paint) {
    const { from, to, scale } = this;
    for (let at = 0, time = from; ; ++at) {
      at = search(items.length, (other) => endOfItem(items[other]) >= time, at);
      if (at >= items.length || startOf(items[at]) > to) return;
      const left = (Math.max(from, startOf(items[at])) - from) * scale;
      const width = Math.max(1, (Math.min(to, endOfItem(items[at])) - from) * scale - left);
      paint(items[at], LABELS + left, width);
      time = from + (left + width) / scale;
    }
  }

  drawSlices(slices, y, alpha) {
    const pen = this.pen;
    pen.globalAlpha = alpha;
    this.sweep(slices, (slice) => data.start[slice], endOf, (slice, left, width) => {
      const mark = changed.has(slice) ? CHANGED : waits.has(slice) && WAIT;
      const style = mark || TYPES[data.type[slice]];
      pen.fillStyle = style.fill;
      pen.fillRect(left, y + 2, width > 3 ? width - 1 : Math.max(width, mark ? 2 : 1), ROW - 4);
      if (width > 30) this.drawText(titleOf(slice), left + 4, y, width - 8, style.ink);
    });
    pen.globalAlpha = 1;
  }

  drawText(text, x, y, width, ink) {
    const pen = this.pen;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, width, ROW);
    pen.clip();
    pen.fillStyle = ink;
    pen.fillText(text.slice(0, 300), x, y + ROW / 2 + 4);
    pen.restore();
  }

  drawSelection(ink) {
    const pen = this.pen;
    const clamp = (time) => Math.min(1e5, Math.max(-1e5, this.x(time)));
    const middle = (slice) => this.y(rowOf[slice]) + ROW / 2;
    pen.save();
    pen.beginPath();
    pen.rect(LABELS, AXIS, 1e5, 1e5);
    pen.clip();
    pen.strokeStyle = pen.fillStyle = ink;
    for (const slice of new Set([this.selected, ...this.links.flatMap((link) => [link.from, link.to])])) {
      const y = this.y(rowOf[slice]);
      const left = clamp(data.start[slice]);
      this.drawSlices([slice], y, 1);
      pen.lineWidth = slice === this.selected ? 2.5 : 1;
      pen.strokeRect(left, y + 2, Math.max(1, clamp(endOf(slice)) - left), ROW - 4);
    }
    pen.lineWidth = 1.2;
    pen.fillStyle = ink;
    for (const { from, to } of this.links) {
      const isOp = (slice) => data.type[slice] >= FIRST_GPU_TYPE;
      const [x0, y0] = [clamp(isOp(from) ? endOf(from) : data.start[from]), middle(from)];
      const [x1, y1] = [clamp(isOp(to) ? data.start[to] : endOf(to)), middle(to)];
      const angle = Math.atan2(y1 - y0, x1 - x0);
      pen.beginPath();
      pen.moveTo(x0, y0);
      pen.lineTo(x1, y1);
      pen.stroke();
      pen.beginPath();
      pen.moveTo(x1, y1);
      for (const side of [-0.45, 0.45]) pen.lineTo(x1 - 8 * Math.cos(angle + side), y1 - 8 * Math.sin(angle + side));
      pen.fill();
    }
    pen.restore();
  }

  drawAxis(width, paper, ink) {
    const pen = this.pen;
    pen.fillStyle = paper;
    pen.fillRect(0, 0, width, AXIS);
    const rough = 120 / this.scale;
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].map((factor) => factor * decade).find((size) => size >= rough);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; ++tick) {
      pen.fillStyle = ink;
      pen.fillRect(this.x(tick * step), AXIS - 12, 1, 12);
      this.drawText(formatTime(tick * step, step), this.x(tick * step) + 4, 0, 115, ink);
    }
  }

  draw() {
    const { canvas, pen } = this;
    const { clientWidth: width, clientHeight: height } = this.scroller;
    if (width <= LABELS) return;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const { color: ink, backgroundColor: paper } = getComputedStyle(document.body);
    const alpha = this.focusCritical ? 0.15 : this.selected !== null ? 0.55 : 1;
    rows.forEach((row, number) => {
      const y = this.y(number);
      if (y + ROW < AXIS || y > height) return;
      pen.fillStyle = "#8883";
      pen.fillRect(0, y, width, row.heading ? ROW : Number(row.label !== ""));
      this.drawText(row.heading ?? row.label, 14, y, row.heading ? width : LABELS - 18, ink);
      if (row.heading) return;
      if (row.isStream) {
        pen.fillStyle = OVERLAP.fill;
        this.sweep(runs[row.run].overlaps, (period) => period.start, (period) => period.end,
          (_, left, length) => pen.fillRect(left, y, length, ROW));
      }
      this.drawSlices(row.slices, y, alpha);
      // Drawn again, so that they are never lost among their neighbours.
      this.drawSlices(this.focusCritical ? row.critical : row.marked, y, 1);
    });
    if (this.selected !== null) this.drawSelection(ink);
    this.drawAxis(width, paper, ink);
  }
}
