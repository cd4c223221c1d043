// Ticks, and the frame that the charts share.

const range = (count, step = 1) =>
  Array.from({ length: Math.ceil(count / step) }, (_, i) => i * step);

// The least of 1, 2, 5, 10, ... times a power of ten that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

// Whole numbers below `count`, far enough apart on an axis of `width` pixels.
const wholeTicks = (count, width) => range(count, Math.max(1, roundStep((55 * count) / width)));

// How many items of `size` pixels make up `room`. Ranks and experts come in powers of two.
const binaryStep = (size, room) => 2 ** Math.max(0, Math.ceil(Math.log2(room / size)));

// Fills `holder` with an empty chart. x runs from 0 to xMost, and y from yLeast to past yMost.
function makeChart(holder, { height, xMost, xTicks, xTitle, yLeast, yMost, ySuffix = "" }) {
  const width = Math.max(100, holder.clientWidth);
  const [left, right, top, bottom] = [46, width - 14, 18, height - (xTitle ? 36 : 22)];
  const wantedSteps = height < 140 ? 2 : height < 200 ? 3 : 5;
  const yStep = roundStep(Math.max(yMost - yLeast, 0.004) / wantedSteps);
  const ySteps = Math.floor((yMost - yLeast) / yStep) + 1;
  const x = (value) => left + (value / xMost) * (right - left);
  const y = (value) => bottom - ((value - yLeast) / (ySteps * yStep)) * (bottom - top);

  const root = svg("svg", { width, height });
  for (const step of range(ySteps + 1)) {
    const value = yLeast + step * yStep;
    root.append(
      svgLine("grid", left, y(value), right, y(value)),
      svgText(`${Number(value.toFixed(3))}${ySuffix}`, left - 6, y(value), "end"),
    );
  }
  for (const [value, name] of xTicks(right - left)) {
    root.append(svgLine("tick", x(value), bottom, x(value), bottom + 4));
    root.append(svgText(name, x(value), bottom + 12));
  }
  if (xTitle) root.append(svgText(xTitle, (left + right) / 2, height - 8));
  holder.replaceChildren(root);

  return {
    x,
    y,
    add: (...marks) => root.append(...marks),
    level: (value, style = "reference") => svgLine(style, left, y(value), right, y(value)),
    moment: (style, value) => svgLine(style, x(value), top, x(value), bottom),
    // Names the marks above the plot; `entries` are pairs of a style and a text.
    key: (entries) =>
      filled(
        svgText("", right, 6, "end"),
        { class: "key" },
        entries.map(([style, text]) => svg("tspan", { class: style, dx: 14 }, text)),
      ),
    // An invisible full-height strip that answers the pointer.
    strip: (from, to, facts) =>
      withTooltip(svgBox("target", x(from), top, x(to) - x(from), bottom - top), () => facts),
    // The same over the whole plot; `factsAt` takes the x under the pointer.
    sweep: (factsAt) =>
      withTooltip(svgBox("sweep", left, top, right - left, bottom - top), (event) => {
        const offset = event.clientX - root.getBoundingClientRect().left - left;
        return factsAt((xMost * offset) / (right - left));
      }),
    curve: (side, points) =>
      svg(
        "g",
        { class: side },
        svg("polyline", { class: "curve", points: points.map(([u, v]) => [x(u), y(v)]).join(" ") }),
        points.map(([u, v]) => svg("circle", { class: "dot", cx: x(u), cy: y(v), r: 3 })),
      ),
  };
}
