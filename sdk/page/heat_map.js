// A heat map of layers by slots, ranks or experts. A canvas with one pixel for each cell is
// stretched under an SVG, which holds the axes, the rank boundaries and the dense layers.

const MAP_MARGIN = { left: 42, top: 2, right: 12, bottom: 32 };
const IMBALANCE_BARS_WIDTH = 70;
const ENLARGED_CELL = 10;
const LEAST_BOUNDARY_GAP = 7;

function paintCells(grid, scale) {
  const { rows, layers } = grid.dataset;
  const canvas = html("canvas", { width: grid.columns, height: rows, role: "img" });
  canvas.ariaLabel = `Heat map of layers by ${grid.unit}s`;
  const image = new ImageData(grid.columns, rows);
  layers.forEach((row, layer) => {
    for (let column = 0; column < grid.columns; column++) {
      const pixel = [...scale.colourOf(grid, layer, column), 255];
      image.data.set(pixel, 4 * (row * grid.columns + column));
    }
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function cellFacts(grid, row, column) {
  const { dataset } = grid;
  const layer = dataset.layers.indexOf(row);
  if (layer < 0) {
    return { Layer: row, Experts: dataset.dense_layers.includes(row) ? "none: dense" : "no data" };
  }
  const cell = layer * grid.columns + column;
  const expert = grid.unit === "expert" ? column : (grid.experts?.[cell] ?? null);
  const copies = grid.copies?.[layer][expert];
  return {
    Layer: layerName(dataset, layer),
    Slot: grid.unit === "slot" ? column : null,
    Rank: grid.slots ? grid.firstRank + Math.floor(column / grid.slots) : null,
    Expert: expert >= dataset.experts ? "shared" : expert,
    Replicas: copies > 1 ? copies : null,
    ...(grid.load && loadFact(dataset, grid.load[cell])),
    Ratio: grid.load ? formatRatio(grid.ratios[cell]) : null,
  };
}

// Runs of dense layers become one band each.
function denseBands({ dense_layers: dense }, box) {
  return dense
    .filter((row) => !dense.includes(row - 1))
    .flatMap((first) => {
      let count = 1;
      while (dense.includes(first + count)) count++;
      const [top, height] = [box.y(first), count * box.cellHeight];
      const band = svgBox("dense", box.x(0), top, box.width, height);
      const name = svgText("dense", box.x(0) + 6, top + height / 2, "start");
      return height < 11 ? [band] : [band, name];
    });
}

function layerAxis({ rows }, box) {
  const step = Math.max(1, roundStep(15 / box.cellHeight));
  const title = svgText("layer", -box.y(rows / 2), 7);
  return [
    filled(title, { transform: "rotate(-90)" }, []),
    ...range(rows, step).map((row) =>
      svgText(row, box.x(0) - 5, Math.max(6, box.y(row + 0.5)), "end"),
    ),
  ];
}

// Counts ranks where there are several. Boundaries that would hide the cells are thinned out.
function columnAxis(grid, box) {
  const groupsSlots = grid.unit === "slot" && grid.slots < grid.columns;
  const slots = groupsSlots ? grid.slots : 1;
  const first = groupsSlots || grid.unit === "rank" ? grid.firstRank : 0;
  const [count, size] = [grid.columns / slots, slots * box.cellWidth];
  const bottom = box.y(grid.dataset.rows);
  const marks = range(count, binaryStep(size, 30)).flatMap((item) => {
    const x = box.x((item + 0.5) * slots);
    return [svgLine("tick", x, bottom, x, bottom + 3), svgText(first + item, x, bottom + 11)];
  });

  const step = binaryStep(size, LEAST_BOUNDARY_GAP);
  const weight = !groupsSlots ? "faint" : size < 30 ? "medium" : "strong";
  for (const item of range(count, step).slice(1)) {
    const x = box.x(item * slots);
    marks.push(svgLine(`boundary ${weight}`, x, box.y(0), x, bottom));
  }

  const thinning = step > 1 ? `; a line every ${step} ranks` : "";
  const title = groupsSlots ? `rank, ${counted(slots, "slot")} each${thinning}` : grid.unit;
  return [...marks, svgText(title, box.middle, bottom + 25)];
}

// An even map is blank, which should not look like a failure to draw.
function evennessRemark({ dataset, unit, columns, ratios }, box) {
  if (!ratios || columns === 1) return [];
  const spread = largest(ratios.map((ratio) => Math.abs(ratio - 1)));
  if (spread > 0.02) return [];
  const share = formatShare(Math.max(1, Math.ceil(spread * 1000)) / 1000);
  const text = `every ${unit} is within ${share} of the mean`;
  return [filled(svgText(text, box.middle, box.y(dataset.rows / 2)), { class: "remark" }, [])];
}

// Beside each row, a bar from 1 to that layer's imbalance.
function imbalanceBars({ dataset, style, balance }, most, box) {
  const [left, room] = [box.x(0) + box.width + 8, IMBALANCE_BARS_WIDTH - 14];
  const bottom = box.y(dataset.rows);
  const height = box.cellHeight - (box.cellHeight > 3 ? 1 : 0);
  const bars = balance.worstFirst.map(({ layer, imbalance }) => {
    const length = Math.max(0, (room * (imbalance - 1)) / (most - 1));
    return svgBox("bar", left, box.y(dataset.layers[layer]), length, height);
  });
  return [
    svg("g", { class: style }, bars),
    svgLine("tick", left, box.y(0), left, bottom + 3),
    svgLine("grid", left + room, box.y(0), left + room, bottom + 3),
    svgText("1", left + 2, bottom + 11),
    svgText(most.toFixed(2), left + room, bottom + 11),
    svgText("imbalance", left + room / 2, bottom + 25),
  ];
}

function cellOutlines({ dataset, columns }, isOutlined, box) {
  return dataset.layers.flatMap((row, layer) =>
    range(columns)
      .filter((column) => isOutlined(layer, column))
      .map((column) => svgBox("outline", box.x(column), box.y(row), box.cellWidth, box.cellHeight)),
  );
}

// Options: the scale and the height to aim at. Perhaps: enlarge; the chosen row and onChoose(row);
// isOutlined(layer, column); and, for imbalance bars, the view and the largest imbalance on show.
function drawHeatMap(holder, grid, options) {
  const { dataset, columns } = grid;
  const { left, top, right, bottom } = MAP_MARGIN;
  const { chosen = null } = options;
  const hasBars = Boolean(options.view?.balance);
  const beside = left + right + (hasBars ? IMBALANCE_BARS_WIDTH : 0);
  const visible = holder.clientWidth - beside;
  const cellWidth = Math.max(visible / columns, options.enlarge ? ENLARGED_CELL : 1);
  const fitting = Math.min(28, Math.floor(options.height / dataset.rows));
  const cellHeight = Math.max(fitting, options.enlarge ? ENLARGED_CELL : 2);
  const [width, height] = [Math.round(cellWidth * columns), cellHeight * dataset.rows];
  const x = (column) => left + column * cellWidth;
  const y = (row) => top + row * cellHeight;
  const box = { x, y, cellWidth, cellHeight, width, middle: left + visible / 2 };

  const canvas = paintCells(grid, options.scale);
  for (const [name, pixels] of Object.entries({ left, top, width, height })) {
    canvas.style[name] = `${pixels}px`;
  }
  const cursor = svgBox("cursor", 0, 0, 0, 0);
  const overlay = svg(
    "svg",
    { width: width + beside, height: top + height + bottom },
    columnAxis(grid, box),
    denseBands(dataset, box),
    layerAxis(dataset, box),
    evennessRemark(grid, box),
    svgBox("frame", left, top, width, height),
    hasBars ? imbalanceBars(options.view, options.mostImbalance, box) : [],
    options.isOutlined ? cellOutlines(grid, options.isOutlined, box) : [],
    chosen === null ? [] : svgBox("chosen", left, y(chosen), width, cellHeight),
    cursor,
  );

  function cellAt(event) {
    const corner = canvas.getBoundingClientRect();
    const index = (offset, size, count) =>
      Math.max(0, Math.min(Math.floor(offset / size), count - 1));
    return [
      index(event.clientY - corner.top, cellHeight, dataset.rows),
      index(event.clientX - corner.left, cellWidth, columns),
    ];
  }
  withTooltip(canvas, (event) => {
    const [row, column] = cellAt(event);
    filled(cursor, { x: x(column), y: y(row), width: cellWidth, height: cellHeight }, []);
    return cellFacts(grid, row, column);
  });
  canvas.addEventListener("pointerleave", () => cursor.setAttribute("width", 0));
  canvas.addEventListener("click", (event) => options.onChoose?.(cellAt(event)[0]));
  holder.replaceChildren(html("div", { class: "map" }, canvas, overlay));
}
