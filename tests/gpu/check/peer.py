"""Times transformers on random bfloat16 weights, eagerly and compiled with a static cache.

usage: peer.py CONFIG_FOLDER SEQUENCES PROMPT_TOKENS NEW_TOKENS SIGNALS

It compiles while all layers share one set of weights, which leaves the device's memory to others,
and then makes the file SIGNALS.ready. It times nothing until SIGNALS.go is there.
"""

import os
import statistics
import sys
import threading
import time
import traceback
from pathlib import Path

import torch
import transformers

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
UNTIMED_STEPS = 4
REPETITIONS = 3


def say(*words):
    print(*words, flush=True)


def random_like(weight):
    made = torch.empty(weight.shape, dtype=torch.bfloat16, device=DEVICE)
    return made.normal_(0, 0.02) if weight.dim() > 1 else made.fill_(1)


def model_with_shared_weights(config):
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    by_shape = {}
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight.shape not in by_shape:
                by_shape[weight.shape] = random_like(weight)
            setattr(module, name, torch.nn.Parameter(by_shape[weight.shape], requires_grad=False))
    model.model.rotary_emb = type(model.model.rotary_emb)(config).to(DEVICE)
    return model.eval()


class Decoder:
    """Greedy steps. Each step's ids reach the host, as they do when text is streamed."""

    def __init__(self, model, sequences, cache):
        self.model = model
        self.cache = cache
        self.first_ids = torch.randint(model.config.vocab_size, (sequences, 1), device=DEVICE)
        self.ids = self.first_ids.clone()
        self.step = self.forward

    def forward(self):
        logits = self.model(self.ids, past_key_values=self.cache, use_cache=True).logits
        self.ids.copy_(logits.argmax(-1))

    def restart(self):
        self.ids.copy_(self.first_ids)
        if isinstance(self.cache, transformers.StaticCache):
            self.cache.reset()
        else:
            self.cache = transformers.DynamicCache(config=self.model.config)

    def compile(self):
        self.forward()  # The cache takes its memory in the first step.
        self.step = torch.compile(self.forward, dynamic=False)
        self.step()

    def record(self):
        """What the mode reduce-overhead does, without its checks in each step."""
        self.step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.step()
        self.step = graph.replay

    def rate(self, steps):
        self.restart()
        for step in range(UNTIMED_STEPS + steps):
            if step == UNTIMED_STEPS:
                start = time.perf_counter()
            self.step()
            self.ids.tolist()
        return steps * len(self.ids) / (time.perf_counter() - start)


def prompt_rate(model, tokens):
    ids = torch.randint(model.config.vocab_size, (1, tokens), device=DEVICE)
    start = time.perf_counter()
    model(ids, use_cache=True, logits_to_keep=1).logits.argmax(-1).tolist()
    return tokens / (time.perf_counter() - start)


def attempt(what, work):
    try:
        work()
    except Exception as error:
        traceback.print_exc()
        say("note", what, "failed:", repr(error)[:200])
        return False
    return True


def use_experts(model, kernel):
    if hasattr(model.config, "num_experts_per_tok"):
        model.set_experts_implementation(kernel)


def time_eagerly(model, sequences, prompt_tokens, new_tokens):
    def run(kernel):
        use_experts(model, kernel)
        # An eager step takes as long at any of these depths, so a few tell.
        decoder = Decoder(model, sequences, None)
        say("figure", sequences, "eager", decoder.rate(min(new_tokens, 16)))
        if prompt_tokens and kernel == "grouped_mm":
            rates = [prompt_rate(model, prompt_tokens) for _ in range(1 + REPETITIONS)]
            say("figure prompt eager", statistics.median(rates[1:]))

    has_choice = sequences == 1 and hasattr(model.config, "num_experts_per_tok")
    for kernel in ["grouped_mm", "batched_mm"][: 1 + has_choice]:
        attempt(f"eager {kernel}", lambda kernel=kernel: run(kernel))


def time_compiled(decoder, new_tokens):
    def run():
        rates = [decoder.rate(new_tokens) for _ in range(REPETITIONS)]
        say("figure", len(decoder.ids), "compiled", statistics.median(rates))

    attempt("the compiled model", run)
    if DEVICE == "cuda" and attempt(
        "recording a graph", lambda: (decoder.restart(), decoder.record())
    ):
        attempt("the replayed model", run)


def main(folder, sequences, prompt_tokens, new_tokens, signals, *, may_compile):
    model = model_with_shared_weights(transformers.AutoConfig.from_pretrained(folder))
    # Gathering each choice's matrices is transformers' own default for decoding one sequence.
    compiled_kernel = "batched_mm" if sequences == 1 else "grouped_mm"
    use_experts(model, compiled_kernel)
    cache = transformers.StaticCache(config=model.config, max_cache_len=new_tokens + 16)
    decoder = Decoder(model, sequences, cache)
    is_compiled = False
    if may_compile:
        start = time.perf_counter()
        is_compiled = attempt("compiling", decoder.compile)
        say(
            f"note torch {torch.__version__}, transformers {transformers.__version__},",
            f"{time.perf_counter() - start:.0f} s of compiling",
        )
    Path(f"{signals}.ready").touch()
    while not Path(f"{signals}.go").exists():
        time.sleep(0.1)

    for weight in model.parameters():
        weight.data = random_like(weight)
    time_eagerly(model, sequences, prompt_tokens, new_tokens)
    if is_compiled:
        use_experts(model, compiled_kernel)
        time_compiled(decoder, new_tokens)
    Path(f"{signals}.done").touch()


def give_up_compiling_when_called(signals):
    """A compilation cannot be stopped, so the process starts again without one."""
    while not Path(f"{signals}.go").exists():
        time.sleep(0.1)
    if not Path(f"{signals}.ready").exists():
        say("note compiling took too long")
        os.execv(sys.executable, [sys.executable, *sys.argv, "eager"])


if __name__ == "__main__":
    folder, *sizes, signals = sys.argv[1:6]
    may_compile = len(sys.argv) == 6
    if may_compile:
        threading.Thread(target=give_up_compiling_when_called, args=[signals], daemon=True).start()
    with torch.no_grad():
        main(folder, *map(int, sizes), signals, may_compile=may_compile)
