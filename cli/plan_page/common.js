// The plan, and helpers for the other scripts. Text from the model enters the page only as text
// nodes, through `fill`, so it can never become markup.
const plan = JSON.parse(document.getElementById("plan").textContent);
const layers = plan.layers.map((layer, index) => ({
  ...layer,
  index,
  traffic: layer.weight_traffic + layer.activation_traffic,
}));
const slowest = layers.reduce((most, layer) => Math.max(most, layer.time_us), 1e-9);

const BOUNDS = {
  compute: "multiply array",
  weights: "streaming weights",
  activations: "moving tensors",
  elementwise: "elementwise unit",
  overhead: "call and task overhead",
  copies: "host copies",
  cpu: "CPU",
};
const ENGINES = { ane: "Neural Engine", cpu: "CPU" };

const byId = (id) => document.getElementById(id);

// Sets attributes and appends children. `tone` names one of the style sheet's colours.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "tone") node.style.setProperty("--tone", `var(--${value})`);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child !== null && child !== false) node.append(child);
  }
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

// A namespace is a name: nothing is fetched from it.
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);

function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

function scaled(value, prefixes, unit) {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < prefixes.length - 1; step++) value /= 1000;
  return `${Number(value.toPrecision(3))} ${prefixes[step]}${unit}`;
}

const time = (microseconds) => scaled(microseconds, ["\u00b5", "m", ""], "s");
const amount = (value, unit) => scaled(value, ["", "k", "M", "G", "T", "P"], unit);
const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const clipped = (text, most) =>
  text.length > most ? `${text.slice(0, most - 6)}\u2026${text.slice(-5)}` : text;
const opText = (op) => `${op.op} ${clipped(op.name, 60)}${op.line ? ` (line ${op.line})` : ""}`;
const keyed = (tone, text) => html("span", {}, html("i", { class: "swatch", tone }), text);

function boundLegend(bounds) {
  const present = new Set(bounds);
  return Object.keys(BOUNDS)
    .filter((bound) => present.has(bound))
    .map((bound) => keyed(bound, BOUNDS[bound]));
}

// Charts are drawn in pixels, so that their text keeps its size.
function drawAtEveryWidth(id, draw) {
  let width = byId(id).clientWidth;
  draw();
  addEventListener("resize", () => {
    if (width !== byId(id).clientWidth) draw();
    width = byId(id).clientWidth;
  });
}
