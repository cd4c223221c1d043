// The worst layers and the hottest experts.

const TABLE_ROWS = 10;

// Each entry has `row`, the layer that a click chooses, and `cells`, by heading.
function drawTable(holder, entries, onChoose) {
  const table = tableOf(entries.map(({ cells }) => cells));
  entries.forEach(({ row }, i) => {
    table.tBodies[0].rows[i].addEventListener("click", () => onChoose(row));
  });
  holder.replaceChildren(table);
}

function worstLayers([view, other]) {
  const { dataset, byRank, balance } = view;
  return balance.worstFirst.slice(0, TABLE_ROWS).map(({ layer, imbalance, busiest }) => {
    const row = dataset.layers[layer];
    const load = byRank.load[layer * byRank.columns + busiest];
    const cells = {
      Layer: layerName(dataset, layer),
      "Busiest rank": byRank.firstRank + busiest,
      [`Its ${quantityOf(dataset).toLowerCase()}`]: formatLoad(dataset, load),
      Imbalance: formatImbalance(imbalance),
    };
    if (other?.balance) {
      const there = other.balance.layers[other.dataset.layers.indexOf(row)];
      cells[other.title] = there ? formatImbalance(there.imbalance) : "–";
    }
    return { row, cells };
  });
}

// The cells with the highest ratios, highest first.
function hottestCells({ ratios, columns }, count) {
  const least = Float64Array.from(ratios).sort().at(-Math.min(count, ratios.length));
  return range(ratios.length)
    .filter((cell) => ratios[cell] >= least && ratios[cell] > 0)
    .sort((a, b) => ratios[b] - ratios[a])
    .slice(0, count)
    .map((cell) => ({ cell, layer: Math.floor(cell / columns), column: cell % columns }));
}

function hottestExperts(views) {
  const { dataset, byExpert } = views[0];
  const placed = views.filter((view) => view.dataset === dataset && view.bySlot);
  return hottestCells(byExpert, TABLE_ROWS).map(({ cell, layer, column: expert }) => {
    const cells = {
      Layer: layerName(dataset, layer),
      Expert: expert,
      Load: formatNumber(byExpert.load[cell]),
      Ratio: formatRatio(byExpert.ratios[cell]),
      "Share of layer": formatShare(byExpert.ratios[cell] / byExpert.columns),
    };
    if (placed.some(({ bySlot }) => bySlot.columns > dataset.experts)) {
      cells.Replicas = placed.map(({ bySlot }) => bySlot.copies[layer][expert]).join(" → ");
    }
    return { row: dataset.layers[layer], cells };
  });
}
