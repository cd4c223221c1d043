// A card for each figure: its latest value, and a chart of the last minutes.

const ROUNDED = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const rounded = (value) => ROUNDED.format(value);

// A unit says how values are printed, by what the axis multiplies them, and its least height.
const AMOUNT = { format: rounded, factor: 1, least: 2 };
const SHARE = { format: formatShare, factor: 100, least: 0.02, suffix: "%" };
const SECONDS = { format: (value) => formatTime(Number((1e9 * value).toPrecision(3))) };

// A model has the cards whose `needs` is among its metrics, and whose `unless` is not. The first
// line gives the large figure, and the second, or `aside`, the one beside it.
const CARDS = [
  {
    title: "Throughput",
    needs: "generation_tokens_total",
    unit: AMOUNT,
    lines: [["tokens/s", rate("generation_tokens_total")]],
    aside: ["prompt", rate("prompt_tokens_total")],
  },
  {
    title: "Throughput",
    needs: "e2e_request_latency_seconds_count",
    unless: "generation_tokens_total",
    unit: AMOUNT,
    lines: [["requests/s", rate("e2e_request_latency_seconds_count")]],
  },
  {
    title: "Time to first token",
    needs: "time_to_first_token_seconds_count",
    unit: SECONDS,
    lines: [["mean", mean("time_to_first_token_seconds")]],
  },
  {
    title: "Time between tokens",
    needs: "inter_token_latency_seconds_count",
    unit: SECONDS,
    lines: [["mean", mean("inter_token_latency_seconds")]],
  },
  {
    title: "Latency",
    needs: "e2e_request_latency_seconds_count",
    unless: "generation_tokens_total",
    unit: SECONDS,
    lines: [["mean", mean("e2e_request_latency_seconds")]],
  },
  {
    title: "Queue",
    needs: "num_requests_running",
    unit: AMOUNT,
    lines: [["running", level("num_requests_running")], ["waiting", level("num_requests_waiting")]],
  },
  {
    title: "KV cache",
    needs: "kv_cache_usage_perc",
    unit: SHARE,
    lines: [["in use", level("kv_cache_usage_perc")]],
    aside: ["prefix hits", overall("prefix_cache_hits_total", "prefix_cache_queries_total")],
  },
  {
    title: "Gear hits",
    needs: "gear_runs",
    unit: SHARE,
    lines: [["of runs", ratio("gear_hits", "gear_runs")]],
    aside: ["overall", overall("gear_hits", "gear_runs")],
  },
];

const LINE_STYLES = ["after", "before"];

function formatAge(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([least]) => seconds >= 2 * least) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

// Time runs from left to right, up to now; `at` gives the place of an age.
function makeTimeChart(holder, oldest, options) {
  const spans = [60, 120, 300, 600, 1800, 3600];
  const span = spans.find((one) => one >= oldest) ?? 3600 * Math.ceil(oldest / 3600);
  const xTicks = () => [[0, `−${formatAge(span)}`], [span, "now"]];
  const chart = makeChart(holder, { xMost: span, xTicks, ...options });
  return { ...chart, at: (age) => span - age };
}

// Each run of known values is a line of its own, so that a pause shows as a gap.
function drawLine(chart, style, series, floor = 0) {
  const runs = [[]];
  for (const [age, value] of series) {
    if (value === null) runs.push([]);
    else runs.at(-1).push([chart.x(chart.at(age)), chart.y(value)]);
  }
  for (const run of runs.filter(({ length }) => length > 0)) {
    const base = [run.at(-1), run[0]].map(([x]) => [x, chart.y(floor)]);
    const area = svg("polygon", { class: "area", points: [...run, ...base].join(" ") });
    const line = svg("polyline", { class: "curve", points: [run[0], ...run].join(" ") });
    chart.add(svg("g", { class: style }, area, line));
  }
}

function axisFor(unit, most) {
  if (unit !== SECONDS) return unit;
  const [factor, suffix] = most <= 0.4 ? [1000, " ms"] : [1, " s"];
  return { factor, suffix, least: 0.002 };
}

function drawCard(card, { unit, lines, aside }, samples) {
  const all = [...lines, ...(aside ? [aside] : [])];
  const series = all.map(([, reading]) => seriesOf(samples, reading));
  const print = (value) => (value === null ? "–" : unit.format(value));
  const [latest, other] = series.map((one) => one.findLast(([, x]) => x !== null)?.[1] ?? null);
  const figures = card.querySelector("p");
  figures.append(html("b", {}, print(latest)), all[0][0]);
  if (all.length > 1) {
    const style = lines.length > 1 ? LINE_STYLES[1] : "";
    figures.append(" · ", html("span", { class: style }, `${print(other)} ${all[1][0]}`));
  }

  const drawn = series.slice(0, lines.length);
  const most = largest(drawn.flat().map(([, value]) => value));
  const { factor, least, suffix } = axisFor(unit, most);
  const chart = makeTimeChart(card.lastChild, drawn[0][0][0], {
    height: 96,
    yLeast: 0,
    yMost: 0.999 * factor * Math.max(most, least), // Or 100% would get a step above it.
    ySuffix: suffix,
  });
  drawn.forEach((one, i) => {
    drawLine(chart, LINE_STYLES[i], one.map(([age, value]) => [age, value && factor * value]));
  });
  chart.add(
    chart.sweep((place) => {
      const i = Math.max(0, series[0].findLastIndex(([age]) => chart.at(age) <= place));
      const values = all.map(([name], line) => [name, print(series[line][i][1])]);
      return { When: `${formatAge(series[0][i][0])} ago`, ...Object.fromEntries(values) };
    }),
  );
}

function drawCards(samples) {
  const { metrics } = samples.at(-1);
  const wanted = CARDS.filter(({ needs, unless }) => needs in metrics && !(unless in metrics));
  const cards = wanted.map(({ title }) =>
    html("section", {}, html("h2", {}, title), html("p"), html("div")),
  );
  find("#cards").replaceChildren(...cards);
  cards.forEach((card, i) => drawCard(card, wanted[i], samples));
}

function drawGears(gears) {
  const shown = 12;
  find("#gears").hidden = !gears;
  if (!gears) return;
  const { hits, misses, built, dropped, building, list } = gears;
  const facts = [
    list.length > 0 ? `${list.length} in use` : "None yet: they are built for common shapes",
    built > 0 && `${built} built for this traffic`,
    dropped > 0 && `${dropped} dropped`,
    building > 0 && "building one",
    misses > 0 && `${counted(misses, "run")} without a gear`,
    list.length > shown && `showing the busiest ${shown}`,
  ];
  find("#gears .hint").textContent = facts.filter(Boolean).join(" · ");
  const items = list.slice(0, shown).map((gear) => {
    const bar = html("i");
    bar.style.setProperty("--share", `${(100 * gear.hits) / (hits + misses || 1)}%`);
    const runs = html("b", {}, counted(gear.hits, "run"));
    return html("li", {}, html("span", {}, gear.shape), runs, bar);
  });
  find("#gears ul").replaceChildren(...items);
}
