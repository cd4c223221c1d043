// Requests to the server. Their paths are relative, so a proxy may put the page under a prefix.

let apiKey = "";

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// OpenAI's errors are objects, and the others text.
const messageOf = (error) => String(error?.message ?? error);

async function ask(path, { headers = {}, ...options } = {}) {
  if (apiKey) headers.Authorization = `Bearer ${apiKey}`;
  const response = await fetch(path, { cache: "no-store", headers, ...options });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Refused(response.status, messageOf(error ?? `HTTP status ${response.status}`));
}

const explain = (error) =>
  error instanceof Refused ? error.message : "The connection to the server was lost.";

// Yields the events of a completion. A stream that merely ends has failed.
async function* streamOf(path, request, signal) {
  const streaming = { stream: true, stream_options: { include_usage: true } };
  const body = JSON.stringify({ ...request, ...streaming });
  const headers = { "Content-Type": "application/json" };
  const response = await ask(path, { method: "POST", headers, body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let isComplete = false;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((one) => one.startsWith("data: "))) {
      isComplete = line === "data: [DONE]";
      if (isComplete) break;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Refused(response.status, messageOf(event.error));
      yield event;
    }
  }
  if (!isComplete) throw new Error("the stream was cut off");
}

// A plain link could not send the key.
async function download(path, fileName) {
  const address = URL.createObjectURL(await (await ask(path)).blob());
  html("a", { href: address, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
