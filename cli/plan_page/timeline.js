// One run from left to right, with a lane for the host's calls, the Neural Engine and the CPU.
const TIMELINE = { left: 92, top: 22, lane: 34, gap: 6, leastDrag: 5 };
const wholeRun = () => ({ from: 0, to: plan.latency_us || 1 });
let view = wholeRun();

// What a segment spends before its first layer and after its last.
function hostSpans(segment) {
  const end = segment.start_us + segment.latency_us;
  const workStart = layers[segment.first_layer]?.start_us ?? end;
  const bound = segment.copy_us > segment.dispatch_us ? "copies" : "overhead";
  return [
    { lane: "host", bound, start: segment.start_us, end: workStart },
    { lane: "host", bound, start: workStart + segment.work_us, end },
  ].filter((span) => span.end - span.start > segment.latency_us * 1e-6);
}

const spans = plan.segments.flatMap(hostSpans).concat(
  layers.map((layer) => ({
    lane: layer.engine,
    bound: layer.bound,
    start: layer.start_us,
    end: layer.start_us + layer.time_us,
    layer,
  })),
);
const lanes = ["host", "ane", "cpu"].filter((lane) => spans.some((span) => span.lane === lane));

function timeTicks(most) {
  const rough = (view.to - view.from) / most;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const [size, unit] = view.to >= 2000 ? [1000, "ms"] : [1, "\u00b5s"];
  const ticks = [];
  for (let i = Math.ceil(view.from / step); i * step <= view.to; i++) {
    ticks.push({ at: i * step, text: `${Number(((i * step) / size).toPrecision(9))} ${unit}` });
  }
  return ticks;
}

function spanMarks(span, xOf) {
  const x = xOf(Math.max(span.start, view.from));
  const room = xOf(Math.min(span.end, view.to)) - x;
  const y = TIMELINE.top + lanes.indexOf(span.lane) * (TIMELINE.lane + TIMELINE.gap);
  const width = room > 3 ? room - 1 : room + 0.3;
  const mark = svg("rect", { class: "mark", tone: span.bound, x, y, width, height: TIMELINE.lane });
  if (room > 6) mark.setAttribute("rx", 2);
  if (span.layer) mark.dataset.layer = span.layer.index;
  const text = span.layer ? span.layer.op : { copies: "copies", overhead: "call" }[span.bound];
  const fits = room > 7 * text.length + 10;
  return [mark, fits && svg("text", { class: "label", x: x + 5, y: y + 21 }, text)];
}

function drawTimeline() {
  const width = byId("timeline").clientWidth;
  const height = TIMELINE.top + lanes.length * (TIMELINE.lane + TIMELINE.gap);
  const scale = (width - TIMELINE.left) / (view.to - view.from);
  const xOf = (us) => TIMELINE.left + (us - view.from) * scale;
  const ticks = timeTicks(Math.max(2, width / 110)).flatMap(({ at, text }) => [
    svg("line", { class: "grid", x1: xOf(at), x2: xOf(at), y1: 4, y2: height }),
    xOf(at) < width - 55 && svg("text", { x: xOf(at) + 4, y: 13 }, text),
  ]);
  const names = lanes.map((lane, i) => {
    const y = TIMELINE.top + i * (TIMELINE.lane + TIMELINE.gap) + 21;
    return svg("text", { x: 0, y }, ENGINES[lane] ?? "Host");
  });
  const marks = spans
    .filter((span) => span.end > view.from && span.start < view.to)
    .flatMap((span) => spanMarks(span, xOf));
  const brush = svg("rect", { id: "brush", class: "brush", y: 0, height, width: 0 });
  show("timeline", svg("svg", { width, height }, ticks, names, marks, brush));
  markSelection();
}

function zoomTo(from, to) {
  const whole = wholeRun().to;
  const length = Math.min(whole, Math.max(to - from, whole * 1e-6));
  const start = Math.max(0, Math.min(from, whole - length));
  view = { from: start, to: start + length };
  drawTimeline();
}

function zoomBy(factor) {
  const centre = selected ? selected.start_us + selected.time_us / 2 : (view.from + view.to) / 2;
  const half = ((view.to - view.from) * factor) / 2;
  zoomTo(centre - half, centre + half);
}

function startDrag(down) {
  const box = byId("timeline").getBoundingClientRect();
  const xOf = (event) => Math.max(TIMELINE.left, Math.min(event.clientX - box.left, box.width));
  const ends = (event) => [xOf(down), xOf(event)].sort((a, b) => a - b);
  const timeAt = (x) =>
    view.from + ((x - TIMELINE.left) / (box.width - TIMELINE.left)) * (view.to - view.from);
  const drag = new AbortController();
  const listen = (name, listener) => addEventListener(name, listener, { signal: drag.signal });
  const stop = () => {
    drag.abort();
    byId("brush").setAttribute("width", 0);
  };
  listen("pointermove", (event) => {
    const [left, right] = ends(event);
    fill(byId("brush"), { x: left, width: right - left }, []);
  });
  listen("pointercancel", stop);
  listen("pointerup", (event) => {
    const [left, right] = ends(event);
    stop();
    if (right - left >= TIMELINE.leastDrag) zoomTo(timeAt(left), timeAt(right));
  });
}

byId("timeline").onpointerdown = startDrag;
byId("zoom-in").onclick = () => zoomBy(1 / 3);
byId("zoom-out").onclick = () => zoomBy(3);
byId("zoom-all").onclick = () => zoomTo(0, Infinity);
show("timeline-legend", boundLegend(spans.map((span) => span.bound)));
drawAtEveryWidth("timeline", drawTimeline);
