// Rate against work for each byte of DRAM traffic, both on log scales. Layers that touch no DRAM
// have no finite place on that axis, and stand in a strip of their own.
const ROOFLINE = { height: 380, left: 86, top: 12, bottom: 42, strip: 76 };
const working = layers
  .filter((layer) => layer.engine === "ane" && layer.flops > 0 && layer.time_us > 0)
  .sort((a, b) => b.time_us - a.time_us);
const rateOf = (layer) => (layer.flops / layer.time_us) * 1e6;

// Covers `values` with whole decades, which it lays from pixel `from` to pixel `to`.
function logAxis(values, from, to) {
  const logs = values.map(Math.log10);
  const low = Math.floor(logs.reduce((a, b) => Math.min(a, b)));
  const high = Math.ceil(logs.reduce((a, b) => Math.max(a, b)));
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)),
    at: (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from),
  };
}

function roofPath(peak, bandwidth, x, y, end) {
  const start = Math.max(x.ticks[0], y.ticks[0] / bandwidth);
  const ridge = `${x.at(peak / bandwidth)} ${y.at(peak)}`;
  return `M${x.at(start)} ${y.at(start * bandwidth)}L${ridge}H${end}`;
}

function roofMarks(x, y, width) {
  const { fp16_flops: fp16, int8_ops: int8, weight_bytes_per_s: weights } = plan.roofs;
  const tensors = plan.roofs.activation_bytes_per_s;
  const roof = (look, peak, bandwidth) =>
    svg("path", { class: look, d: roofPath(peak, bandwidth, x, y, width) });
  return [
    roof("roof other", fp16, tensors),
    int8 > fp16 && roof("roof other", int8, weights),
    roof("roof", fp16, weights),
  ];
}

function drawRoofline() {
  if (working.length === 0) return show("roofline", "No layer computes on the Neural Engine.");
  const { height, left, top, bottom, strip } = ROOFLINE;
  const width = byId("roofline").clientWidth;
  const [right, floor] = [width - strip, height - bottom];
  const { fp16_flops: fp16, int8_ops: int8, weight_bytes_per_s: weights } = plan.roofs;
  const tensors = plan.roofs.activation_bytes_per_s;
  const streaming = working.filter((layer) => layer.traffic > 0);
  const intensities = streaming.map((layer) => layer.flops / layer.traffic);
  const x = logAxis(intensities.concat(1, int8 / weights, fp16 / tensors), left, right);
  const y = logAxis(working.map(rateOf).concat(fp16 / 50, int8 * 1.3), floor, top);

  const label = (at, text, anchor) => svg("text", { ...at, "text-anchor": anchor }, text);
  const grid = [
    x.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: x.at(tick), x2: x.at(tick), y1: top, y2: floor }),
      label({ x: x.at(tick), y: floor + 16 }, amount(tick, ""), "middle"),
    ]),
    y.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: width, y1: y.at(tick), y2: y.at(tick) }),
      label({ x: left - 8, y: y.at(tick) + 4 }, amount(tick, "FLOPS"), "end"),
    ]),
    label({ x: right + strip / 2 + 6, y: floor + 16 }, "on chip", "middle"),
    label({ x: (left + right) / 2, y: height - 4 }, "FLOP for each byte of DRAM traffic", "middle"),
  ];
  const dots = working.map((layer) =>
    svg("circle", {
      class: "mark",
      tone: layer.bound,
      cx: layer.traffic > 0 ? x.at(layer.flops / layer.traffic) : right + strip / 2 + 6,
      cy: y.at(rateOf(layer)),
      r: 3 + 8 * Math.sqrt(layer.time_us / slowest),
      "data-layer": layer.index,
    }),
  );
  show("roofline", svg("svg", { width, height }, ...grid, roofMarks(x, y, width), dots));
  const solid = `Solid: ${amount(weights, "B/s")} of weights, ${amount(fp16, "FLOPS")} in fp16.`;
  const packed = int8 > fp16 ? `, ${amount(int8, "OPS")} in W8A8` : "";
  const dashed = `Dashed: ${amount(tensors, "B/s")} of other tensors${packed}.`;
  show(
    "roofline-legend",
    boundLegend(working.map((layer) => layer.bound)),
    html("span", { class: "muted" }, `${solid} ${dashed}`),
  );
  markSelection();
}

drawAtEveryWidth("roofline", drawRoofline);
