// Colour scales and their legends. A scale has colourOf(grid, layer, column) and legend().

// Blue through white to orange: these differ in lightness, and under each kind of colour blindness.
const COOL = [[243, 243, 240], [190, 218, 235], [112, 172, 212], [44, 116, 180], [14, 58, 118]];
const HOT = [[243, 243, 240], [253, 214, 158], [244, 152, 66], [204, 80, 20], [122, 28, 8]];
const NO_LOAD = [186, 186, 186];

// On a page whose style sets --theme to dark, they brighten away from the mean.
const ON_DARK = [
  [[36, 43, 55], [34, 72, 110], [42, 108, 168], [84, 156, 220], [160, 208, 248]],
  [[36, 43, 55], [110, 64, 40], [190, 98, 36], [244, 152, 66], [255, 222, 168]],
  [78, 84, 94],
];
const isDark = () => getComputedStyle(document.body).getPropertyValue("--theme").trim() === "dark";

// The ratios at which a scale may end, and the share of cells that may lie beyond each end.
const CLAMPS = [1.1, 1.25, 1.5, 2, 4, 8, 16, 32, 64, 128, 256];
const OUTLIERS = 0.01;

const cssColour = (colour) => `rgb(${colour.join(" ")})`;

function blend(ramp, fraction) {
  const position = Math.min(fraction, 1) * (ramp.length - 1);
  const below = Math.min(Math.floor(position), ramp.length - 2);
  const mix = (from, i) => Math.round(from + (ramp[below + 1][i] - from) * (position - below));
  return ramp[below].map(mix);
}

function swatch(colour, meaning) {
  const patch = html("i");
  patch.style.background = cssColour(colour);
  return html("span", {}, patch, meaning);
}

// Logarithmic in a cell's ratio to its layer's mean. Each half is fitted to the bulk of the cells
// on its own side, so a few hot experts take no contrast from the rest.
function ratioScale(grids) {
  const [cool, hot, noLoad] = isDark() ? ON_DARK : [COOL, HOT, NO_LOAD];
  const all = grids.flatMap((grid) => Array.from(grid.ratios));
  const ratios = Float64Array.from(all.filter((ratio) => ratio > 0)).sort();
  const skipped = Math.floor(ratios.length * OUTLIERS);
  const clampFor = (ratio) => CLAMPS.find((clamp) => clamp >= ratio) ?? CLAMPS.at(-1);
  const coolest = clampFor(1 / (ratios.at(skipped) ?? 1));
  const hottest = clampFor(ratios.at(-1 - skipped) ?? 1);

  function colourOf(grid, layer, column) {
    const ratio = grid.ratios[layer * grid.columns + column];
    if (ratio === 0) return noLoad;
    return ratio < 1
      ? blend(cool, -Math.log(ratio) / Math.log(coolest))
      : blend(hot, Math.log(ratio) / Math.log(hottest));
  }

  function legend() {
    const [margin, half, steps] = [26, 120, 24];
    const bar = svg("svg", { width: 2 * (margin + half), height: 28 });
    for (let step = -steps; step < steps; step++) {
      const box = svgBox("", margin + half + (step * half) / steps, 2, half / steps, 11);
      const colour = blend(step < 0 ? cool : hot, Math.abs(step + 0.5) / steps);
      bar.append(filled(box, { fill: cssColour(colour) }, []));
    }
    const rounded = (factor) => Number(factor.toPrecision(factor < 1.3 || factor > 99 ? 3 : 2));
    const below = (factor) => (factor < 2 ? (1 / factor).toFixed(2) : `1/${rounded(factor)}`);
    const marks = [`≤ ${below(coolest)}`, below(Math.sqrt(coolest)), 1];
    marks.push(rounded(Math.sqrt(hottest)), `≥ ${rounded(hottest)}`);
    bar.append(...marks.map((mark, i) => svgText(mark, margin + (i * half) / 2, 21)));
    const idle = ratios.length < all.length ? [swatch(noLoad, "no load")] : [];
    return [html("span", {}, "Ratio to the layer's mean"), bar, ...idle];
  }

  return { colourOf, legend };
}

// For a placement that came without load.
function replicaScale() {
  const kinds = [
    [COOL[0], "the only copy"],
    [COOL[2], "one of 2"],
    [COOL[4], "one of 3 or more"],
    [HOT[2], "again on the same rank"],
  ];
  function colourOf(grid, layer, column) {
    const copies = grid.copies[layer][grid.experts[layer * grid.columns + column]];
    return kinds[repeatsOnRank(grid, layer, column) ? 3 : Math.min(copies, 3) - 1][0];
  }
  return { colourOf, legend: () => kinds.map((kind) => swatch(...kind)) };
}
