// The graph runs in columns from left to right, and wraps like text, so that a deep model fills
// the page rather than leaving it. Each segment has its own columns.
const NAMED = { width: 112, height: 36, gapX: 22, gapY: 10, margin: 20, mostLanes: 6 };
const COMPACT = { width: 12, height: 9, gapX: 7, gapY: 3, margin: 12, mostLanes: 12 };
const MOST_NAMED = 60;
let showsNames = layers.length <= MOST_NAMED;

// Each layer takes the first column with room after those of its sources.
function placeInColumns(mostLanes) {
  const columns = [];
  const places = [];
  let firstOpen = 0;
  for (const layer of layers) {
    if (layer.index === plan.segments[layer.segment].first_layer) firstOpen = columns.length;
    while (columns[firstOpen]?.count >= mostLanes) firstOpen++;
    let column = layer.sources.reduce((at, i) => Math.max(at, places[i].column + 1), firstOpen);
    while (columns[column]?.count >= mostLanes) column++;
    columns[column] ??= { count: 0, engine: layer.engine, segment: layer.segment };
    places.push({ column, lane: columns[column].count++ });
  }
  return { columns, places };
}

function layOut(size, width) {
  const { columns, places } = placeInColumns(size.mostLanes);
  const perRow = Math.max(1, Math.floor(width / (size.width + size.gapX)));
  const pitch = width / perRow;
  const rows = [];
  let top = 0;
  for (let first = 0; first < columns.length; first += perRow) {
    const count = Math.max(...columns.slice(first, first + perRow).map((column) => column.count));
    const height = count * (size.height + size.gapY) - size.gapY + 2 * size.margin;
    rows.push({ top, height });
    top += height + 4;
  }
  for (const place of places) {
    place.row = Math.floor(place.column / perRow);
    place.x = (place.column % perRow) * pitch + (pitch - size.width) / 2;
    place.y = rows[place.row].top + size.margin + place.lane * (size.height + size.gapY);
  }
  const bands = columns.flatMap(({ engine, segment }, i) => {
    const { top, height } = rows[Math.floor(i / perRow)];
    const x = Math.round((i % perRow) * pitch);
    const end = Math.round(((i % perRow) + 1) * pitch);
    const startsSegment = i > 0 && columns[i - 1].segment !== segment;
    return [
      svg("rect", { class: "band", tone: engine, x, y: top, width: end - x, height }),
      startsSegment && svg("path", { class: "boundary", d: `M${x + 0.5} ${top}v${height}` }),
    ];
  });
  return { places, rows, bands, height: top };
}

// An edge that passes other columns runs along the top of its row, clear of their layers.
function edgePath(from, to, size, rows, width) {
  const bend = size.gapX / 2;
  const curve = (x0, y0, x1, y1) => `C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
  const [x0, y0] = [from.x + size.width, from.y + size.height / 2];
  const [x1, y1] = [to.x, to.y + size.height / 2];
  const wraps = from.row !== to.row;
  if (to.column === from.column + 1) {
    return wraps ? `M${x0} ${y0}H${width}M0 ${y1}H${x1}` : `M${x0} ${y0}${curve(x0, y0, x1, y1)}`;
  }
  const rail = (place) => rows[place.row].top + size.margin * (0.3 + 0.2 * (from.column % 3));
  const leave = `M${x0} ${y0}${curve(x0, y0, x0 + 2 * bend, rail(from))}`;
  const cross = wraps ? `H${Math.max(width, x0 + 2 * bend)}M${-bend} ${rail(to)}` : "";
  return `${leave}${cross}H${x1 - 2 * bend}${curve(x1 - 2 * bend, rail(to), x1, y1)}`;
}

function nodeMarks(layer, { x, y }, size) {
  const box = { x, y, width: size.width, height: size.height, rx: showsNames ? 6 : 2 };
  const weight = Math.sqrt(layer.time_us / slowest) * (showsNames ? 0.4 : 0.9);
  const look = { class: "mark", tone: layer.engine, "fill-opacity": 0.08 + weight };
  const mark = svg("rect", { ...box, ...look, "data-layer": layer.index });
  if (!showsNames) return [mark];
  const op = layer.fused.length > 0 ? `${layer.op} +${layer.fused.length}` : layer.op;
  return [
    svg("rect", { ...box, class: "backing" }),
    mark,
    svg("text", { class: "op", x: x + 7, y: y + 15 }, clipped(op, 15)),
    svg("text", { class: "name", x: x + 7, y: y + 28 }, clipped(layer.name, 17)),
  ];
}

function drawGraph() {
  const size = showsNames ? NAMED : COMPACT;
  const width = byId("graph").clientWidth;
  const { places, rows, bands, height } = layOut(size, width);
  const edges = layers.flatMap((layer) =>
    layer.sources.map((i) => edgePath(places[i], places[layer.index], size, rows, width)),
  );
  const paths = svg("path", { class: "edges", d: edges.join("") });
  const nodes = layers.flatMap((layer) => nodeMarks(layer, places[layer.index], size));
  show("graph", svg("svg", { width, height }, bands, paths, nodes));
  byId("graph-names").setAttribute("aria-pressed", showsNames);
  markSelection();
}

byId("graph-names").onclick = () => {
  showsNames = !showsNames;
  drawGraph();
};
show(
  "graph-legend",
  Object.entries(ENGINES).map(([engine, name]) => {
    const count = layers.filter((layer) => layer.engine === engine).length;
    return count > 0 && keyed(engine, `${name}: ${counted(count, "layer")}`);
  }),
  plan.segments.length > 1 && html("span", { class: "muted" }, "A dashed line starts a segment."),
);
drawAtEveryWidth("graph", drawGraph);
