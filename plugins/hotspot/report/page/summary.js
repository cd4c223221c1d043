// The headline, the verdict under it, and the figures beside it.

function shapeOf({ layout }) {
  const ranks = counted(layout.ranks, "rank");
  return layout.experts ? `${ranks} × ${counted(layout.slots, "slot")}` : ranks;
}

function busiestRank({ dataset, balance }) {
  const excess = formatShare(Math.max(0, balance.mean - 1));
  const [subject, verb] = dataset.timed ? ["slowest", "takes"] : ["busiest", "carries"];
  const amount = balance.mean >= 2 ? formatRatio(balance.mean) : `${excess} more than`;
  return `the ${subject} rank ${verb} ${amount} the mean`;
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const imbalanceFigure = (view, name = view.title) =>
  [name, formatImbalance(view.balance.mean), view.style];

function summariseLayout(view) {
  const { bySlot, dataset } = view;
  const cells = range(bySlot.experts.length);
  const repeats = cells.filter((cell) =>
    repeatsOnRank(bySlot, Math.floor(cell / bySlot.columns), cell % bySlot.columns),
  );
  return {
    headline: `A placement of ${counted(dataset.experts, "expert")} on ${shapeOf(view)}`,
    verdict: dataset.advice,
    figures: [
      ["Spare slots per layer", formatNumber(bySlot.columns - dataset.experts)],
      ["Most replicas", largest(bySlot.copies.map(largest))],
      ["Repeats on a rank", formatNumber(repeats.length)],
    ],
  };
}

function summariseExperts({ byExpert, dataset }) {
  const peaks = dataset.layers
    .map((_, layer) => largest(rowOf(byExpert.ratios, byExpert.columns, layer)))
    .filter((peak) => peak > 0);
  const idle = byExpert.load.filter((load) => load === 0).length / byExpert.load.length;
  const subject = dataset.timed ? "slowest expert takes" : "hottest expert carries";
  return {
    headline: `A layer's ${subject} ${formatRatio(sum(peaks) / peaks.length)} the mean`,
    verdict: dataset.advice,
    figures: [
      ["Hottest of all", formatRatio(largest(peaks))],
      ["Experts without load", formatShare(idle)],
    ],
  };
}

function summariseLoneTrace({ byRank, dataset }) {
  const headline = `One rank spent ${formatTime(sum(byRank.load))} on experts`;
  return { headline, verdict: dataset.advice, figures: [] };
}

function summariseRanks(view, other) {
  const [worst] = view.balance.worstFirst;
  const worstName = `Worst layer: ${layerName(view.dataset, worst.layer)}`;
  return {
    headline: capitalised(busiestRank(view)),
    verdict: other?.balance ? `In ${other.title}, ${busiestRank(other)}.` : view.dataset.advice,
    figures: other?.balance
      ? [imbalanceFigure(view), imbalanceFigure(other)]
      : [imbalanceFigure(view, "Imbalance"), [worstName, formatImbalance(worst.imbalance)]],
  };
}

// Says which load the figures are for.
function basisOf({ held_out: heldOut, seen, lower_bound: bound, dispatch }) {
  const rule = `Dispatch: ${dispatch}.`;
  if (!heldOut) return `All figures are for this load; later traffic will differ. ${rule}`;
  const [before, after, eplb] = [seen.before, seen.after, seen.eplb].map(formatImbalance);
  return (
    `These figures are for ${heldOut}, with plans made from the earlier ones. ` +
    `Planned and scored on all windows, as in the maps: ${before} → ${after}, ` +
    `EPLB's method ${eplb}, lower bound ${formatImbalance(bound)}. ${rule}`
  );
}

// The verdict, the bound and the moves belong to the whole recording.
function summarisePlan(before, after, isWhole) {
  const { dataset } = before;
  const { plan } = dataset;
  const figuresOf = (from, to) => [
    ["Imbalance before", formatImbalance(from), before.style],
    ["Imbalance after", formatImbalance(to), after.style],
  ];
  if (!isWhole) {
    return {
      headline: capitalised(busiestRank(before)),
      verdict: `After, ${busiestRank(after)}.`,
      figures: figuresOf(before.balance.mean, after.balance.mean),
    };
  }
  return {
    headline: capitalised(busiestRank({ dataset, balance: { mean: plan.headline.before } })),
    notes: plan.notes,
    verdict: plan.verdict,
    basis: basisOf(plan),
    isHeldOut: plan.held_out !== null,
    figures: [
      ...figuresOf(plan.headline.before, plan.headline.after),
      ["EPLB's method", formatImbalance(plan.headline.eplb)],
      ...(plan.held_out ? [] : [["Lower bound", formatImbalance(plan.lower_bound)]]),
      ["Moves per layer", plan.moves.toFixed(1)],
    ],
  };
}

// Phases that take turns add up to a map that looks better than any of them.
function notesOnSum({ balance, byRank }) {
  const ofSum = balance && balanceOf(byRank).mean;
  if (!balance || balance.mean - ofSum < Math.max(0.02, (balance.mean - 1) / 2)) return [];
  return [
    `The windows differ: their imbalance is ${formatImbalance(balance.mean)}, but that of their ` +
      `sum, which the maps show, is ${formatImbalance(ofSum)}. Choose one under Time to see it.`,
  ];
}

function summarise([view, other], isWhole) {
  if (!view.dataset.load) return summariseLayout(view);
  if (view.balance && other?.dataset === view.dataset) return summarisePlan(view, other, isWhole);
  if (view.balance) return summariseRanks(view, other);
  if (view.dataset.ranks_only) return summariseLoneTrace(view);
  if (view.byExpert && sum(view.byExpert.load) > 0) return summariseExperts(view);
  return { headline: "Nothing was recorded in this stretch", figures: [] };
}

function drawSummary(views, stretch) {
  const { dataset, layout } = views[0];
  const summary = summarise(views, !stretch);
  const { headline, verdict = "", basis = "", figures } = summary;
  const notes = [...notesOnSum(views[0]), ...(summary.notes ?? [])];
  find("#basis").textContent = basis;
  find("#held").hidden = !summary.isHeldOut;
  find("#headline").textContent = headline;
  const [, answer = "", reason] = verdict.match(/^(Rebalancing [^:]*)?(.*)/s);
  find("#verdict").replaceChildren(html("b", {}, answer), reason);
  find("#figures").replaceChildren(
    ...figures.map(([name, value, style = ""]) =>
      html("div", {}, html("dt", {}, name), html("dd", { class: style }, value)),
    ),
  );
  const facts = [
    counted(dataset.layers.length, "MoE layer"),
    dataset.dense_layers.length > 0 && `${dataset.dense_layers.length} dense`,
    !dataset.ranks_only && counted(dataset.experts, "expert"),
    layout && shapeOf(views[0]),
    stretch && `${windowName(stretch)} alone`,
    !stretch && dataset.window_count > 1 && counted(dataset.window_count, "window"),
  ];
  find("#shape").textContent = facts.filter(Boolean).join(" · ");

  find("#notes").replaceChildren(...notes.map((note) => html("li", {}, note)));
  find("#notes").hidden = notes.length === 0;
}
