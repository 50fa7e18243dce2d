// The heading, the main figures and the advice.
function drawSummary() {
  document.title = `${plan.model} on ${plan.chip}: anekit plan`;
  show("title", `${plan.model} on ${plan.chip}`);
  const size = `${counted(layers.length, "layer")} in ${counted(plan.segments.length, "segment")}`;
  show("subtitle", `Function ${plan.function}, called through ${plan.api}: ${size}.`);
  show("footer", `Written by anekit ${plan.version}. Every figure comes from its cost model.`);

  const range = `likely ${time(plan.latency_low_us)} to ${time(plan.latency_high_us)}`;
  const energy = scaled(plan.energy_mj * 1000, ["\u00b5", "m", ""], "J");
  const rate = plan.latency_us > 0 ? (plan.flops / plan.latency_us) * 1e6 : 0;
  const calls = `${counted(plan.calls, "call")}, ${counted(plan.engines, "engine")}`;
  const figures = [
    ["Latency", time(plan.latency_us), range],
    ["Neural Engine power", amount(plan.watts, "W"), `${energy} a run`],
    ["Rate", amount(rate, "FLOPS"), `${amount(plan.flops, "FLOP")} a run`],
    ["FLOPs on the engine", percent(plan.ane_flops, plan.flops), calls],
    ["DRAM traffic", amount(plan.traffic, "B"), "a run"],
  ];
  const muted = (text) => html("span", { class: "muted" }, text);
  show(
    "figures",
    figures.map(([name, value, note]) =>
      html("div", {}, muted(name), html("b", {}, value), muted(note)),
    ),
  );

  const shares = Object.entries(plan.time_by_bound_us)
    .filter(([, us]) => us > plan.latency_us / 1000)
    .sort((a, b) => b[1] - a[1]);
  show(
    "shares",
    shares.map(([tone, us]) => html("div", { style: `flex: ${us / plan.latency_us}`, tone })),
  );
  show(
    "shares-legend",
    shares.map(([bound, us]) => keyed(bound, `${percent(us, plan.latency_us)} ${BOUNDS[bound]}`)),
  );
}

function adviceCard(advice, isAdvised) {
  const OPS_SHOWN = 3;
  let outcome = `${time(plan.latency_us)} becomes ${time(advice.latency_us / advice.batch)}`;
  outcome += advice.batch > 1 ? ` for the same work, in runs of ${time(advice.latency_us)}.` : ".";
  if (advice.ops.length > 0) {
    const more = advice.ops.length - OPS_SHOWN;
    const named = advice.ops.slice(0, OPS_SHOWN).map(opText).join(", ");
    outcome += ` Changes ${named}${more > 0 ? ` and ${more} more` : ""}.`;
  }
  const remedy = advice.remedy.startsWith("anekit ")
    ? html("code", {}, advice.remedy)
    : `${advice.remedy[0].toUpperCase()}${advice.remedy.slice(1)}.`;
  return html(
    "div",
    { class: isAdvised ? "advice" : "advice rejected" },
    html("b", {}, `${advice.speedup.toFixed(2)}\u00d7`),
    html(
      "div",
      {},
      html("b", {}, advice.summary),
      html("p", { class: "muted" }, outcome),
      isAdvised && html("p", {}, remedy),
    ),
  );
}

function drawAdvice() {
  if (!plan.advice) return show("advice", html("p", {}, "This plan was made without advice."));
  const rejected = plan.not_advised.map((advice) => adviceCard(advice, false));
  const heading = `${counted(rejected.length, "change")} tried, and not advised`;
  show(
    "advice",
    plan.advice.length === 0 && html("p", {}, "No known change is predicted to save time."),
    plan.advice.map((advice) => adviceCard(advice, true)),
    rejected.length > 0 &&
      html("details", {}, html("summary", { class: "muted" }, heading), rejected),
  );
}

drawSummary();
drawAdvice();
