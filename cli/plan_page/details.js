// Any element with `data-layer` shows a tip under the pointer, and the layer's details on a click.
let selected = null;

function layerAt(event) {
  const node = event.target.closest?.("[data-layer]");
  return node ? layers[node.dataset.layer] : null;
}

function traitsOf(layer) {
  return [
    layer.w8a8 ? "W8A8" : layer.int8_weights && "int8 weights",
    layer.winograd && "Winograd",
    layer.in_notch && "in the DMA notch",
    layer.zero_share >= 0.05 && `${percent(layer.zero_share, 1)} zeros`,
    layer.split !== "none" && `split by ${layer.split}`,
  ].filter(Boolean);
}

function factsOf(layer) {
  const onEngine = layer.engine === "ane";
  const where = (isResident) => (isResident ? "on chip" : "streamed");
  const facts = {
    Result: layer.type,
    "Fused ops": layer.fused.map((op) => op.op).join(", "),
    "Runs on": `${ENGINES[layer.engine]}, segment ${layer.segment}`,
    Time: `${time(layer.time_us)}, ${percent(layer.time_us, plan.latency_us)} of the run`,
    "Bound by": BOUNDS[layer.bound],
    Work: amount(layer.flops, "FLOP"),
    DRAM: amount(layer.traffic, "B"),
    Channels: layer.out_channels && `${layer.in_channels} to ${layer.out_channels}`,
    Groups: layer.passes && `${layer.channel_group} channels a core \u00d7 ${layer.passes}`,
    Tiles: onEngine && String(layer.tiles),
    Input: onEngine && where(layer.input_resident),
    Weights:
      onEngine &&
      layer.weight_bytes &&
      `${amount(layer.weight_bytes, "B")}, ${where(layer.weights_resident)}`,
    Output: onEngine && where(layer.output_resident),
    Notes: traitsOf(layer).join(", "),
  };
  return Object.entries(facts).filter(([, value]) => value);
}

function markSelection() {
  for (const node of document.querySelectorAll(".selected, .source")) {
    node.classList.remove("selected", "source");
  }
  if (!selected) return;
  for (const node of document.querySelectorAll(`[data-layer="${selected.index}"]`)) {
    node.classList.add("selected");
  }
  const sources = new Set(selected.sources);
  for (const node of byId("graph").querySelectorAll("[data-layer]")) {
    if (sources.has(Number(node.dataset.layer))) node.classList.add("source");
  }
}

function select(layer) {
  selected = layer;
  markSelection();
  byId("details").hidden = !layer;
  if (!layer) return;
  const close = html("button", {}, "Close");
  close.onclick = () => select(null);
  const rows = factsOf(layer).flatMap(([name, value]) => [
    html("dt", {}, name),
    html("dd", {}, value),
  ]);
  show("details", close, html("b", {}, opText(layer)), html("dl", {}, rows));
}

addEventListener("pointermove", (event) => {
  const layer = event.target.closest?.("svg") && layerAt(event);
  const tip = byId("tip");
  tip.hidden = !layer;
  if (!layer) return;
  const cost = `${time(layer.time_us)}, ${BOUNDS[layer.bound]}`;
  show("tip", html("b", {}, opText(layer)), html("p", { class: "muted" }, cost));
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 340))}px`;
  tip.style.top = `${event.clientY + 16}px`;
});

addEventListener("click", (event) => {
  if (layerAt(event)) select(layerAt(event));
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") select(null);
  if (event.key === "Enter" && layerAt(event)) select(layerAt(event));
});
