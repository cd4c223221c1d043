// Polls the server, tells its state, and draws the chosen model.

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 5000;

// What the header calls each state, and what the notice under it says.
const STATES = {
  live: ["Live"],
  loading: ["Loading", "This model is still loading."],
  draining: ["Stopping", "The server is finishing its open requests, and takes no new ones."],
  locked: ["Key needed"],
  gone: ["No answer", "The server does not answer. The page keeps trying."],
};

let latest = null; // The last answer of /live.
let trouble = null; // "locked" or "gone", if a later request failed.
let chosenName = null;

const chosenModel = () => latest.models.find(({ name }) => name === chosenName) ?? latest.models[0];

// A screen reader repeats whatever is set anew.
function setText(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

// The buttons are kept while the names are, and the keyboard's focus with them.
function drawModelButtons() {
  const nav = find("#models");
  const names = latest.models.map(({ name }) => name);
  if (JSON.stringify(names) !== JSON.stringify([...nav.children].map((one) => one.title))) {
    nav.replaceChildren(...names.map((name) => html("button", { title: name, dir: "auto" }, name)));
  }
  for (const button of nav.children) button.ariaPressed = button.title === chosenModel().name;
}

function currentState() {
  if (trouble) return trouble;
  if (latest.draining) return "draining";
  return chosenModel().ready ? "live" : "loading";
}

function drawState() {
  const state = currentState();
  const [name, notice = ""] = STATES[state];
  const isNewlyLocked = state === "locked" && find("#unlock").hidden;
  document.body.dataset.state = state;
  setText("#state", name);
  setText("#notice", notice);
  find("#notice").hidden = !notice;
  find("#unlock").hidden = state !== "locked";
  find("main").hidden = state === "locked" || !latest;
  if (isNewlyLocked) find("#key").focus();
}

function draw() {
  if (!latest && !trouble) return;
  drawState();
  if (find("main").hidden) return;
  const model = chosenModel();
  const { scrollX, scrollY } = window;
  document.title = `${model.name} · Gearshift`;
  find("#uptime").textContent = `up ${formatAge(latest.uptime_seconds)}`;
  drawModelButtons();
  showChat(model); // First, since the charts take the width that it leaves.
  drawCards(histories.get(model.name));
  drawExperts(model.experts);
  drawGears(model.gears);
  if (window.scrollY !== scrollY) window.scrollTo(scrollX, scrollY);
}

async function poll() {
  try {
    const response = await ask("live", { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    latest = await response.json();
    trouble = null;
    remember(latest);
  } catch (error) {
    trouble = error.status === 401 ? "locked" : "gone";
  }
  find("#unlock .error").textContent = trouble === "locked" && apiKey ? "That key is wrong." : "";
  if (trouble !== "locked") setTimeout(poll, POLL_MILLISECONDS);
  draw();
}

find("#unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = find("#unlock button");
  apiKey = find("#key").value.trim();
  find("#key").value = "";
  button.disabled = true; // A second submit would start a second round of polls.
  await poll();
  button.disabled = false;
});

find("#models").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  chosenName = target.title;
  draw();
});
find("#download").addEventListener("click", () => downloadLoad(chosenModel().name));
window.addEventListener("resize", draw);
// A chart that was replaced under the pointer never hears it leave.
document.addEventListener("pointermove", hideTooltip, { capture: true });
poll();
