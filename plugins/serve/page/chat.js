// The chat box. Each model has a conversation of its own, which lasts as long as the page.

const COMPLETION_TOKENS = 256;

const conversations = new Map();
let conversation = null;

// `messages` has what the model is told, `turns` what is shown, and `stopper` ends an open answer.
function newConversation(name, kind) {
  return { name, kind, messages: [], turns: [], stopper: null };
}

function showChat({ name, kind, ready }) {
  find("#chat").hidden = !ready || !["chat", "completion"].includes(kind);
  if (find("#chat").hidden || conversation?.name === name) return;
  if (!conversations.has(name)) conversations.set(name, newConversation(name, kind));
  conversation = conversations.get(name);
  find("#chat h2").textContent = kind === "chat" ? "Chat" : "Completion";
  drawConversation();
}

function drawConversation() {
  find("#turns").replaceChildren(...conversation.turns);
  find("#turns").scrollTop = find("#turns").scrollHeight;
  drawSendButton();
}

function drawSendButton() {
  find("#send").textContent = conversation.stopper ? "Stop" : "Send";
}

// Follows the growing text, unless the reader has scrolled up.
function keepingEndInView(change) {
  const log = find("#turns");
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  change();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

function answerTo({ name: model, kind, messages, stopper }, text) {
  const [path, request] =
    kind === "chat"
      ? ["v1/chat/completions", { messages: [...messages, { role: "user", content: text }] }]
      : ["v1/completions", { prompt: text, max_tokens: COMPLETION_TOKENS }];
  return streamOf(path, { model, ...request }, stopper.signal);
}

// Fills the turn as the answer comes, and returns what is to be said under it.
async function receive(events, [reasoning, text]) {
  const start = performance.now();
  let [first, tokens, reason] = [null, 0, null];
  for await (const { choices: [choice], usage } of events) {
    const thought = choice?.delta?.reasoning_content ?? "";
    const said = choice?.delta?.content ?? choice?.text ?? "";
    if (thought || said) first ??= performance.now();
    keepingEndInView(() => {
      if (thought) reasoning.append(thought);
      if (said) text.append(said);
    });
    tokens = usage?.completion_tokens ?? tokens;
    reason = choice?.finish_reason ?? reason;
  }
  const seconds = Math.max(1, performance.now() - first) / 1000;
  const facts = [
    counted(tokens, "token"),
    first && `first in ${SECONDS.format((first - start) / 1000)}`,
    first && tokens > 1 && `${rounded((tokens - 1) / seconds)} tokens/s`,
    reason === "length" && "reached the limit",
  ];
  return facts.filter(Boolean).join(" · ");
}

async function send(own, message) {
  const parts = ["reasoning", "text", "hint"].map((x) => html("p", { class: x, dir: "auto" }));
  const [, text, note] = parts;
  const turn = html("div", { class: "assistant", "aria-busy": true }, parts);
  own.turns.push(html("p", { class: "user text", dir: "auto" }, message), turn);
  own.stopper = new AbortController();
  drawConversation();

  const remark = await receive(answerTo(own, message), parts).catch((error) => {
    if (own.stopper.signal.aborted) return "Stopped";
    note.className = "error";
    return explain(error);
  });
  keepingEndInView(() => (note.textContent = remark));
  // A message that got no answer is left out, or it would spoil every later request too.
  if (text.textContent) {
    own.messages.push({ role: "user", content: message });
    own.messages.push({ role: "assistant", content: text.textContent });
  }
  turn.ariaBusy = false;
  own.stopper = null;
  drawSendButton();
}

function sendTyped() {
  const box = find("#message");
  if (conversation.stopper || !box.value.trim()) return;
  send(conversation, box.value);
  box.value = "";
}

find("#chat form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (conversation.stopper) conversation.stopper.abort();
  else sendTyped();
  find("#message").focus();
});

find("#message").addEventListener("keydown", (event) => {
  if (event.key === "Escape") conversation.stopper?.abort();
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  sendTyped();
});

find("#clear").addEventListener("click", () => {
  const { name, kind, stopper } = conversation;
  stopper?.abort();
  conversation = newConversation(name, kind);
  conversations.set(name, conversation);
  drawConversation();
});
