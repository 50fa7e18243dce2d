// The table of layers, and check's findings. Both show a page at a time.
const COLUMNS = [
  { title: "#", key: "index", isNumber: true },
  { title: "Layer", key: "name" },
  { title: "Op", key: "op", cell: (layer) => [layer, ...layer.fused].map((o) => o.op).join(" + ") },
  { title: "Bound by", key: "bound", cell: (layer) => keyed(layer.bound, BOUNDS[layer.bound]) },
  { title: "Time", key: "time_us", isNumber: true, cell: (layer) => time(layer.time_us) },
  { title: "Work", key: "flops", isNumber: true, cell: (layer) => amount(layer.flops, "FLOP") },
  { title: "DRAM", key: "traffic", isNumber: true, cell: (layer) => amount(layer.traffic, "B") },
  { title: "Tiles", key: "tiles", isNumber: true },
  { title: "Notes", key: "notes" },
];
const FIRST_ROWS = 12;
const MORE_ROWS = 200;
const FINDINGS_SHOWN = 50;
const listing = { key: "time_us", direction: -1, length: FIRST_ROWS };
const entries = layers.map((layer) => ({ ...layer, notes: traitsOf(layer).join(", ") }));

function columnHeading(column) {
  const isSorted = listing.key === column.key;
  const arrow = listing.direction > 0 ? " \u2191" : " \u2193";
  const button = html("button", {}, column.title, isSorted && arrow);
  button.onclick = () => {
    const usual = column.isNumber && column.key !== "index" ? -1 : 1;
    Object.assign(listing, { key: column.key, direction: isSorted ? -listing.direction : usual });
    drawLayers();
  };
  return html("th", { class: column.isNumber ? "number" : "" }, button);
}

function layerRow(layer) {
  const cells = COLUMNS.map(({ key, isNumber, cell }) =>
    html("td", { class: isNumber ? "number" : "" }, cell ? cell(layer) : String(layer[key])),
  );
  return html("tr", { "data-layer": layer.index, tabindex: 0 }, cells);
}

function drawLayers() {
  const { key, direction, length } = listing;
  const wanted = byId("filter").value.toLowerCase();
  const textOf = (layer) => [layer.name, layer.op, BOUNDS[layer.bound], layer.notes].join(" ");
  const found = entries
    .filter((layer) => textOf(layer).toLowerCase().includes(wanted))
    .sort((a, b) => direction * ((a[key] > b[key]) - (a[key] < b[key])));
  show(
    "layers",
    html("thead", {}, html("tr", {}, COLUMNS.map(columnHeading))),
    html("tbody", {}, found.slice(0, length).map(layerRow)),
  );
  const total = time(found.reduce((sum, layer) => sum + layer.time_us, 0));
  show("layer-count", `${counted(found.length, "layer")}, ${total} in all. Click one for details.`);
  byId("more-layers").hidden = found.length <= length;
  markSelection();
}

function findingText({ line, op, name, message }) {
  const place = [line > 0 && `line ${line}`, op, name].filter(Boolean).join(" ");
  return place ? `${place}: ${message}` : message;
}

// The rules write code between backquotes.
const withCode = (text) =>
  text.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

function findingGroup(findings) {
  const { rule, severity, remedy } = findings[0];
  const more = findings.length - FINDINGS_SHOWN;
  return html(
    "details",
    {},
    html(
      "summary",
      {},
      html("span", { class: "badge", tone: severity }, `${severity} ${rule}`),
      withCode(plan.rules[rule]),
      html("span", { class: "muted" }, ` ${counted(findings.length, "place")}`),
    ),
    html("p", {}, html("b", {}, "Remedy: "), withCode(remedy)),
    html(
      "ul",
      { class: "muted" },
      findings.slice(0, FINDINGS_SHOWN).map((finding) => html("li", {}, findingText(finding))),
      more > 0 && html("li", {}, `and ${more} more; see anekit check --verbose`),
    ),
  );
}

function drawFindings() {
  const groups = ["error", "warning", "note"].flatMap((severity) =>
    Object.keys(plan.rules)
      .map((rule) => plan.findings.filter((f) => f.severity === severity && f.rule === rule))
      .filter((findings) => findings.length > 0),
  );
  show("findings", groups.length > 0 ? groups.map(findingGroup) : html("p", {}, "Nothing found."));
}

byId("filter").oninput = drawLayers;
byId("more-layers").onclick = () => {
  listing.length += MORE_ROWS;
  drawLayers();
};
drawLayers();
drawFindings();
