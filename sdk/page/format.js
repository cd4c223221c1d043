// Numbers and names as people read them.

const DECIMAL = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const SIGNIFICANT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

const formatNumber = (value) =>
  value < 1 ? SIGNIFICANT.format(value) : DECIMAL.format(value < 10000 ? value : Math.round(value));
const formatImbalance = (value) => value.toFixed(3);
const formatRatio = (value) => `${value < 0.1 ? SIGNIFICANT.format(value) : value.toFixed(2)}×`;
const formatShare = (value) => `${(100 * value).toFixed(value < 0.1 ? 1 : 0)}%`;
const counted = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatTime(nanoseconds) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([least]) => nanoseconds >= least) ?? [1, "ns"];
  return `${formatNumber(nanoseconds / size)} ${unit}`;
}

const quantityOf = (dataset) => (dataset.timed ? "Time" : "Load");

const formatLoad = (dataset, value) => (dataset.timed ? formatTime : formatNumber)(value);
const loadFact = (dataset, value) => ({ [quantityOf(dataset)]: formatLoad(dataset, value) });

function layerName(dataset, layer) {
  const isDraft = dataset.has_draft && layer === dataset.layers.length - 1;
  return `${dataset.layers[layer]}${isDraft ? " (MTP)" : ""}`;
}
