// Keeps the reader's choice, fills the selectors, and draws the page whenever the choice changes.

const report = JSON.parse(find("#report").textContent);
const AFTER = "after";

// `compare` is AFTER, another dataset or null. `window` is an index and `row` a layer's number;
// for either, null means all.
const choice = { enlarge: false };

function startWith(dataset) {
  return { dataset, compare: dataset.after ? AFTER : null, window: null, row: null };
}

function choose(changes) {
  Object.assign(choice, changes);
  draw();
}

// `options` are pairs of a value and its name.
function fillSelector(id, options, current, onChange) {
  const select = find(id);
  select.replaceChildren(...options.map(([, name]) => html("option", {}, name)));
  select.selectedIndex = options.findIndex(([value]) => value === current);
  select.disabled = options.length < 2;
  select.onchange = () => choose(onChange(options[select.selectedIndex][0]));
}

const datasetName = (dataset) => `${dataset.label}, ${dataset.stage}`;

function drawSelectors() {
  const { dataset } = choice;
  const withLabel = (label) => report.datasets.filter((other) => other.label === label);
  const labels = [...new Set(report.datasets.map(({ label }) => label))];
  fillSelector("#label", labels.map((label) => [label, label]), dataset.label, (label) =>
    startWith(withLabel(label).find(({ stage }) => stage === dataset.stage) ?? withLabel(label)[0]),
  );
  const stages = withLabel(dataset.label).map((other) => [other, other.stage]);
  fillSelector("#stage", stages, dataset, startWith);

  const windows = dataset.windows.map((stretch, index) => [index, windowName(stretch)]);
  fillSelector("#window", [[null, "all"], ...windows], choice.window, (i) => ({ window: i }));

  // Counts, times and bare placements have no scale in common.
  const isAlike = (other) =>
    other.timed === dataset.timed &&
    other.ranks_only === dataset.ranks_only &&
    !other.load === !dataset.load;
  const others = [
    ...(dataset.after ? [[AFTER, dataset.after.title]] : []),
    ...report.datasets
      .filter((other) => other !== dataset && isAlike(other))
      .map((other) => [other, datasetName(other)]),
    [null, "nothing"],
  ];
  fillSelector("#compare", others, choice.compare, (compare) => ({ compare }));
  for (const id of ["#window", "#compare"]) find(id).parentElement.hidden = find(id).disabled;

  const layers = dataset.layers.map((row, layer) => [row, `layer ${layerName(dataset, layer)}`]);
  fillSelector("#layer", [[null, "all layers"], ...layers], choice.row, (row) => ({ row }));
}

// Another dataset has its own time, so it is always shown whole.
function chosenViews(stretch) {
  const { dataset, compare } = choice;
  const view = (source, layout, title, style) => {
    const { load } = source === dataset && stretch ? stretch : source;
    return makeView({ dataset: source, layout, title, style }, load);
  };
  if (compare === AFTER) {
    return [
      view(dataset, dataset.before, "Before", "before"),
      view(dataset, dataset.after, "After", "after"),
    ];
  }
  const alone = (source, style) =>
    view(source, source.own ?? source.before, datasetName(source), style);
  return [alone(dataset, "before"), ...(compare ? [alone(compare, "after")] : [])];
}

function draw() {
  const stretch = choice.dataset.windows[choice.window];
  const views = chosenViews(stretch);
  // Charts are replaced, and the reader should not lose their place.
  const scrollers = () => [...document.querySelectorAll(".scroller")];
  const scrolled = scrollers().map((holder) => holder.scrollLeft);
  const { scrollX, scrollY } = window;
  hideTooltip();
  drawSelectors();
  drawSummary(views, stretch);
  drawSections(views, choice, choose);
  scrollers().forEach((holder, i) => (holder.scrollLeft = scrolled[i] ?? 0));
  window.scrollTo(scrollX, scrollY);
}

document.title = `Expert load: ${report.input}`;
find("#input").textContent = report.input;
find("#enlarge").checked = false;
find("#enlarge").onchange = (event) => choose({ enlarge: event.target.checked });
let drawnWidth = document.body.clientWidth;
choose(startWith(report.datasets[0]));

// A scroll bar that comes or goes changes the width too.
new ResizeObserver(() => {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  requestAnimationFrame(draw);
}).observe(document.body);
