// The last minutes of each model's counters, and the rates and means that follow from them.

const KEPT_SECONDS = 300;
const SMOOTHING_SECONDS = 4;

// By model: samples of { time, metrics }, oldest first, on the server's clock.
const histories = new Map();

function remember({ uptime_seconds: time, models }) {
  for (const { name, metrics, gears } of models) {
    let samples = histories.get(name) ?? [];
    if (samples.at(-1)?.time > time) samples = []; // Another server has taken the address.
    const runs = gears && { gear_hits: gears.hits, gear_runs: gears.hits + gears.misses };
    samples.push({ time, metrics: { ...metrics, ...runs } });
    histories.set(name, samples.filter((sample) => time - sample.time <= KEPT_SECONDS));
  }
}

// A reading takes a sample and an earlier one, and gives a number, or null if there is none.
const growth = (name, now, then) => now.metrics[name] - then.metrics[name];
const quotient = (above, below) => (below > 0 && above >= 0 ? above / below : null);

const level = (name) => (now) => now.metrics[name] ?? null;
const rate = (name) => (now, then) => quotient(growth(name, now, then), now.time - then.time);
const ratio = (part, whole) => (now, then) =>
  quotient(growth(part, now, then), growth(whole, now, then));
const mean = (histogram) => ratio(`${histogram}_sum`, `${histogram}_count`);
const overall = (part, whole) => (now) => quotient(now.metrics[part], now.metrics[whole]);

// A pair of age and value for each sample.
function seriesOf(samples, reading) {
  let from = 0;
  return samples.map((now, i) => {
    while (from + 1 < i && now.time - samples[from].time > SMOOTHING_SECONDS + 0.5) from++;
    return [samples.at(-1).time - now.time, reading(now, samples[from])];
  });
}
