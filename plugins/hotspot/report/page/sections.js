// Decides which sections a choice has something for, and fills them.

function reveal(wantedById) {
  for (const [id, wanted] of Object.entries(wantedById)) find(`#${id}`).hidden = !wanted;
  return wantedById;
}

function caption(view) {
  const details = view.layout ? [view.layout.title, shapeOf(view)] : [];
  if (view.balance) details.push(`imbalance ${formatImbalance(view.balance.mean)}`);
  return html("figcaption", {}, html("b", { class: view.style }, view.title), details.join(" · "));
}

// All holders are in the page before any is drawn into, so that they know their widths.
function makeHolders(parent, views, captionOf = () => []) {
  const holders = views.map(() => html("div", { class: "scroller" }));
  const figures = views.map((view, i) => html("figure", {}, captionOf(view), holders[i]));
  parent.replaceChildren(...figures);
  return holders;
}

// The maps of one section share a scale, and scroll together.
function drawMaps(id, views, gridOf, optionsOf) {
  const grids = views.map(gridOf);
  const loaded = grids.filter((grid) => grid.load);
  const scale = loaded.length > 0 ? ratioScale(loaded) : replicaScale();
  const units = [...new Set(grids.map((grid) => grid.unit))].join(" and ");
  const quantity = loaded.length > 0 ? quantityOf(views[0].dataset) : "Replicas";
  find(`${id} h2`).textContent = `${quantity} per ${units}`;
  find(`${id} .legend`).replaceChildren(...scale.legend());

  const holders = makeHolders(find(`${id} .maps`), views, caption);
  holders.forEach((holder, i) => {
    drawHeatMap(holder, grids[i], { scale, ...optionsOf(views[i]) });
    holder.addEventListener("scroll", () => {
      for (const other of holders) other.scrollLeft = holder.scrollLeft;
    });
  });
}

function drawRanks(views, mapOptions) {
  const row = mapOptions.chosen;
  const worst = views.map(({ balance }) => balance?.worstFirst[0].imbalance ?? 1);
  const mostImbalance = Math.max(1.01, ...worst);
  const height = views[0].dataset.timed ? mapOptions.height : 250;
  const optionsOf = (view) => ({ ...mapOptions, height, view, mostImbalance });
  drawMaps("#ranks", views, (view) => view.byRank, optionsOf);

  const yMost = Math.max(1, ...views.map(({ byRank }) => largest(rankTotals(byRank, row).ratios)));
  makeHolders(find("#ranks .bars"), views).forEach((holder, i) => {
    drawRankBars(holder, views[i], row, yMost);
  });
}

const timelines = new Map(); // By layout, since each takes a pass over every window.

function timelineOf(side) {
  if (!timelines.has(side.layout)) {
    const imbalanceIn = ({ load }) => makeView(side, load).balance?.mean ?? null;
    timelines.set(side.layout, side.dataset.windows.map(imbalanceIn));
  }
  return { title: side.title, style: side.style, values: timelines.get(side.layout) };
}

// `choice` has the window, the row and enlarge; `choose` changes some of them.
function drawSections(views, choice, choose) {
  const [{ dataset, balance, byExpert }] = views;
  const onChoose = (row) =>
    choose({ row: row !== choice.row && dataset.layers.includes(row) ? row : null });
  const mapOptions = { enlarge: choice.enlarge, chosen: choice.row, onChoose, height: 370 };
  const ranked = views.filter(({ byRank }) => byRank && (dataset.timed || byRank.columns > 1));
  const own = ranked.filter((view) => view.dataset === dataset);

  // Neighbours share a row, so all are shown or hidden before any is measured.
  const has = reveal({
    cells: !dataset.ranks_only,
    ranks: ranked.length > 0,
    moves: own.length === 2,
    time: dataset.windows.length > 0 && own.length > 0,
    worst: balance !== null,
    hottest: byExpert !== null && sum(byExpert.load) > 0,
  });
  if (has.cells) drawMaps("#cells", views, (one) => one.bySlot ?? one.byExpert, () => mapOptions);
  if (has.ranks) drawRanks(ranked, mapOptions);
  if (has.moves) {
    drawMovesCurve(find("#moves .chart"), dataset);
    find("#moves .hint b").textContent = cheapestLimit(dataset.plan);
  }
  if (has.time) {
    const onWindow = (index) => choose({ window: index });
    const series = own.map(timelineOf);
    drawTimeline(find("#time .chart"), dataset.windows, series, choice.window, onWindow);
  }
  if (has.worst) drawTable(find("#worst .table"), worstLayers(views), onChoose);
  if (has.hottest) drawTable(find("#hottest .table"), hottestExperts(views), onChoose);
}
