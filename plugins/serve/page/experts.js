// The heat map of recent routing, the ranks' imbalance over time, and the rebalances in both.

const LISTED_REBALANCES = 4;

// With a GPU, the CPU and the device stand in place of ranks, and hold unequal numbers of experts.
function viewOf({ layers, experts, ranks, load, placement, places }) {
  const dataset = { rows: layers, layers: range(layers), dense_layers: [], experts };
  const slots = placement && !places ? placement.length / layers / ranks : 0;
  const layout = slots > 0 ? { experts: placement, ranks, slots, first_rank: 0 } : null;
  return makeView({ dataset, layout, style: "after" }, load);
}

// The cells, as layer * experts + expert, that the map outlines, and what that means.
function outlinesOf({ layers, experts, placement, places, rebalances }) {
  if (!places) return [new Set(rebalances.at(-1)?.moved), "moved by the last rebalance"];
  const width = placement.length / layers;
  const cells = placement.flatMap((expert, i) =>
    expert >= 0 && i % width >= width / 2 ? [Math.floor(i / width) * experts + expert] : [],
  );
  return [new Set(cells), "on the device"];
}

function drawExpertMap(figures) {
  const view = viewOf(figures);
  const grid = view.bySlot ?? view.byExpert;
  const [outlined, meaning] = outlinesOf(figures);
  const expertAt = (layer, column) => grid.experts?.[layer * grid.columns + column] ?? column;
  const scale = ratioScale([grid]);
  const holder = find("#experts .scroller");
  const { scrollLeft } = holder;
  drawHeatMap(holder, grid, {
    scale,
    height: 250,
    view,
    mostImbalance: Math.max(1.25, view.balance?.worstFirst[0].imbalance ?? 1),
    isOutlined: (layer, column) => outlined.has(layer * figures.experts + expertAt(layer, column)),
  });
  holder.scrollLeft = scrollLeft;
  const key = html("span", {}, html("i", { class: "outlined" }), meaning);
  find("#experts .legend").replaceChildren(...(outlined.size > 0 ? [key] : []), ...scale.legend());
}

function rebalanceFacts({ age_seconds: age, to, moves, before, after, pause_seconds: pause }) {
  const [name, format] =
    to === "device" ? ["On the CPU", formatShare] : ["Imbalance", formatImbalance];
  return {
    When: `${formatAge(age)} ago`,
    Moves: formatNumber(moves),
    [name]: `${format(before)} → ${format(after)}`,
    Pause: SECONDS.format(pause),
  };
}

function drawBalance({ windows, rebalances, places }) {
  const busiest = places ? "expert" : "rank";
  find("#balance h3 .hint").textContent = `the busiest ${busiest}'s load over the mean`;
  const series = windows.map(({ age_seconds: age, imbalance }) => [age, imbalance]);
  const oldest = largest(series.map(([age]) => age));
  const chart = makeTimeChart(find("#balance .chart"), oldest, {
    height: 130,
    yLeast: 1,
    yMost: Math.max(1.05, ...series.map(([, value]) => value)),
  });
  drawLine(chart, "after", series, 1);
  const marked = rebalances.filter(({ age_seconds: age }) => chart.at(age) >= 0);
  for (const rebalance of marked) {
    const place = chart.at(rebalance.age_seconds);
    const reach = 5 / (chart.x(1) - chart.x(0));
    chart.add(chart.moment("rebalance", place));
    chart.add(chart.strip(place - reach, place + reach, rebalanceFacts(rebalance)));
  }
  if (marked.length > 0) chart.add(chart.key([["before", "- - rebalance"]]));

  const latest = rebalances.slice(-LISTED_REBALANCES).reverse().map(rebalanceFacts);
  const none = html("p", { class: "hint" }, "None so far. Experts move when the gain is real.");
  find("#rebalances").replaceChildren(latest.length > 0 ? tableOf(latest) : none);
}

function drawExperts(figures) {
  find("#experts").hidden = !figures;
  if (!figures) return;
  const { layers, experts, ranks, places, load } = figures;
  const where = places ? "CPU and device" : counted(ranks, "rank");
  const shape = `${counted(layers, "layer")} × ${counted(experts, "expert")}`;
  find("#experts .shape").textContent = `Recent load · ${shape} · ${where}`;
  const hasLoad = sum(load) > 0;
  find("#experts .waiting").hidden = hasLoad;
  for (const part of [".scroller", ".legend", "#download"]) {
    find(`#experts ${part}`).hidden = !hasLoad;
  }
  find("#balance").hidden = !hasLoad || ranks < 2;
  if (hasLoad) drawExpertMap(figures);
  if (hasLoad && ranks > 1) drawBalance(figures);
}

async function downloadLoad(name) {
  const note = find("#experts .error");
  note.textContent = "";
  const fileName = `${name.split("/").at(-1).replace(/[^\w.-]+/g, "_").slice(0, 60)}-load.db`;
  await download(`live/load?model=${encodeURIComponent(name)}`, fileName).catch((error) => {
    note.textContent = explain(error);
  });
}
