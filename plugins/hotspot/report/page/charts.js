// Load per rank, imbalance against moves, and imbalance over time.

// Each rank's load in one row of the model, or in all of them if `row` is null.
function rankTotals({ dataset, columns, load }, row) {
  const totals = new Float64Array(columns);
  dataset.layers.forEach((number, layer) => {
    if (row !== null && number !== row) return;
    rowOf(load, columns, layer).forEach((value, rank) => (totals[rank] += value));
  });
  const mean = sum(totals) / columns;
  return { totals, ratios: totals.map((total) => total && total / mean) };
}

function drawRankBars(holder, { dataset, style, byRank }, row, yMost) {
  const { columns, firstRank } = byRank;
  const { totals, ratios } = rankTotals(byRank, row);
  const chart = makeChart(holder, {
    height: 150,
    xMost: columns,
    xTicks: (width) =>
      range(columns, binaryStep(width / columns, 30)).map((rank) => [rank + 0.5, firstRank + rank]),
    xTitle: `rank, in ${row === null ? "all layers together" : `layer ${row}`}; 1× is the mean`,
    yLeast: 0,
    yMost,
    ySuffix: "×",
  });
  const { x, y } = chart;
  const gap = x(1) - x(0) > 4 ? 0.1 : 0;
  ratios.forEach((ratio, rank) => {
    const [left, right] = [x(rank + gap), x(rank + 1 - gap)];
    chart.add(
      svgBox(`bar ${style}`, left, y(ratio), right - left, y(0) - y(ratio)),
      chart.strip(rank, rank + 1, {
        Rank: firstRank + rank,
        ...loadFact(dataset, totals[rank]),
        Ratio: formatRatio(ratio),
      }),
    );
  });
  chart.add(chart.level(1));
}

function drawMovesCurve(holder, { plan, after }) {
  const { curve, lower_bound: bound, headline, held_out: heldOut, moves } = plan;
  const points = [...curve, { moves, imbalance: headline.after }];
  const xMost = Math.max(1, largest(points.map(({ moves }) => moves))) * 1.04;
  const chart = makeChart(holder, {
    height: 230,
    xMost,
    xTicks: (width) => wholeTicks(xMost, width).map((moves) => [moves, moves]),
    xTitle: `moves per layer, of ${counted(after.ranks * after.slots, "slot")}`,
    yLeast: 1,
    yMost: largest([headline.eplb, ...points.map(({ imbalance }) => imbalance)]),
  });
  const { x, y } = chart;
  chart.add(
    chart.level(headline.eplb, "rival"),
    chart.curve("after", curve.map((point) => [point.moves, point.imbalance])),
    svg("circle", { class: "ring after", cx: x(moves), cy: y(headline.after), r: 5 }),
  );
  // The bound holds for the load that was seen.
  if (!heldOut) chart.add(chart.level(bound));
  const last = heldOut ? `on ${heldOut}` : `- - lower bound ${formatImbalance(bound)}`;
  chart.add(chart.key([["after", `○ ${after.title}`], ["rival", "··· EPLB's method"], ["", last]]));
  for (const { moves, imbalance, limit } of points) {
    const facts = {
      "--max-moves": limit ?? null,
      "Moves per layer": formatNumber(moves),
      Imbalance: formatImbalance(imbalance),
    };
    const target = svg("circle", { class: "target", cx: x(moves), cy: y(imbalance), r: 9 });
    chart.add(withTooltip(target, () => facts));
  }
}

// Names the least limit on the curve that brings most of what any point on it gains.
function cheapestLimit({ curve }) {
  const gainAt = ({ imbalance }) => curve[0].imbalance - imbalance;
  const most = largest(curve.map(gainAt));
  const point = most > 0.01 && curve.find((one) => one.limit && gainAt(one) >= 0.9 * most);
  if (!point) return "";
  return `--max-moves ${point.limit} brings ${formatShare(gainAt(point) / most)} of the gain.`;
}

function windowName({ first, last }) {
  return first === last ? `window ${first}` : `windows ${first}–${last}`;
}

// A series has a side's title and style, and its imbalance in each window; null without load.
function drawTimeline(holder, windows, series, current, onChoose) {
  const xMost = windows.at(-1).last + 1;
  const chart = makeChart(holder, {
    height: 230,
    xMost,
    xTicks: (width) => wholeTicks(xMost, width).map((number) => [number + 0.5, number]),
    xTitle: windows.length < xMost ? `window; ${xMost} summed into ${windows.length}` : "window",
    yLeast: 1,
    yMost: largest(series.flatMap(({ values }) => values)),
  });
  for (const { style, values } of series) {
    const points = windows.map(({ first, last }, i) => [(first + last + 1) / 2, values[i]]);
    chart.add(chart.curve(style, points.filter(([, value]) => value !== null)));
  }
  chart.add(chart.key(series.map(({ style, title }) => [style, `● ${title}`])));
  windows.forEach((stretch, i) => {
    const facts = { Time: windowName(stretch) };
    for (const { title, values } of series) {
      facts[title] = values[i] === null ? "no load" : formatImbalance(values[i]);
    }
    const strip = chart.strip(stretch.first, stretch.last + 1, facts);
    strip.classList.toggle("current", i === current);
    strip.addEventListener("click", () => onChoose(i === current ? null : i));
    chart.add(strip);
  });
}
