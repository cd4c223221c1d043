// Works out what to draw: a view is one dataset's load, in one stretch of time, under one layout.
// Every table here is flat, with a row for each MoE layer.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const rowOf = (table, columns, layer) => table.slice(layer * columns, (layer + 1) * columns);

// Adds up each row's values by `targetOf(index)`, into rows of `targets` columns. A higher target,
// such as the shared expert's id, is dropped.
function fold(values, columns, targets, targetOf) {
  const folded = new Float64Array((values.length / columns) * targets);
  values.forEach((value, i) => {
    const target = targetOf(i);
    if (target < targets) folded[Math.floor(i / columns) * targets + target] += value;
  });
  return folded;
}

// What a heat map draws. `unit` says what a column is: "slot", "rank" or "expert".
function makeGrid(dataset, unit, columns, load) {
  const meanOf = (layer) => sum(rowOf(load, columns, layer)) / columns;
  const means = load && range(dataset.layers.length).map(meanOf);
  const ratios = load?.map((value, i) => value && value / means[Math.floor(i / columns)]);
  return { dataset, unit, columns, load, ratios };
}

function expertGrid(dataset, load) {
  const { columns, experts, own } = dataset;
  const byExpert = own?.recorded ? fold(load, columns, experts, (i) => own.experts[i]) : load;
  return makeGrid(dataset, "expert", experts, byExpert);
}

function slotGrid(dataset, layout, load, byExpert) {
  const { experts, ranks, slots, first_rank: firstRank } = layout;
  const columns = ranks * slots;
  const copies = dataset.layers.map((_, layer) => {
    const counts = [];
    for (const expert of rowOf(experts, columns, layer)) counts[expert] = (counts[expert] ?? 0) + 1;
    return counts;
  });
  const parts = new Map(layout.parts); // By the server's dispatch. Without them, shares are even.
  const share = (expert, i) => {
    if (expert >= byExpert.columns) return 0;
    const layer = Math.floor(i / columns);
    const part = parts.get(i) ?? 1 / copies[layer][expert];
    return part * byExpert.load[layer * byExpert.columns + expert];
  };
  const bySlot = !load || layout.recorded ? load : experts.map(share);
  return { ...makeGrid(dataset, "slot", columns, bySlot), slots, firstRank, experts, copies };
}

function repeatsOnRank({ experts, columns, slots }, layer, column) {
  const cell = layer * columns + column;
  return experts.slice(cell - (column % slots), cell).includes(experts[cell]);
}

// A layer without load has no imbalance, and is left out of the mean. If the load is a sum of
// windows, `ofWindows` has each layer's imbalance with them kept apart.
function balanceOf(byRank, ofWindows) {
  const layers = byRank.dataset.layers.map((_, layer) => {
    const ratios = rowOf(byRank.ratios, byRank.columns, layer);
    const imbalance = ofWindows?.[layer] ?? largest(ratios);
    return imbalance > 0 ? { layer, imbalance, busiest: ratios.indexOf(largest(ratios)) } : null;
  });
  const worstFirst = layers.filter(Boolean).sort((a, b) => b.imbalance - a.imbalance);
  if (worstFirst.length === 0) return null;
  const mean = sum(worstFirst.map(({ imbalance }) => imbalance)) / worstFirst.length;
  return { layers, worstFirst, mean };
}

// A side has a dataset, a title, a style and perhaps a layout. What cannot be known is null.
function makeView(side, load) {
  const { dataset, layout } = side;
  const byExpert = load && !dataset.ranks_only ? expertGrid(dataset, load) : null;
  const bySlot = layout?.experts ? slotGrid(dataset, layout, load, byExpert) : null;
  let byRank = null;
  if (layout && load) {
    const { ranks, slots, first_rank: firstRank } = layout;
    const rankOf = (i) => Math.floor(i / slots) % ranks;
    const folded = fold(bySlot?.load ?? load, ranks * slots, ranks, rankOf);
    byRank = { ...makeGrid(dataset, "rank", ranks, folded), slots: 1, firstRank };
  }
  // One rank of a partial dump or of a trace says nothing about the others.
  const isLone = layout?.ranks === 1 && (dataset.partial || dataset.timed);
  const ofWindows = load === dataset.load ? layout?.imbalances : null;
  const balance = byRank && !isLone ? balanceOf(byRank, ofWindows) : null;
  return { ...side, byExpert, bySlot, byRank, balance };
}
