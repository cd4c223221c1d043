"""A checkpoint that generates, embeds or ranks text."""

import json
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from gearshift import _options
from gearshift._errors import InvalidArgumentError, UnsupportedError
from gearshift._host import FilePath, Pins, PluginPath, interruptibly, make_host, path_text
from gearshift._native import Engine, Request

Prompt: TypeAlias = str | Sequence[int]
Message: TypeAlias = Mapping[str, Any]
Pieces: TypeAlias = Generator[str, None, None]


class Sampling(TypedDict, total=False):
    """The keys of a request, by OpenAI's names. docs/reference/text-steps.md describes them."""

    max_tokens: int | None
    min_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    logprobs: int | None
    logit_bias: Mapping[int, float] | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    ignore_eos: bool | None
    response_format: Mapping[str, Any] | None
    score_from: int | None
    add_special_tokens: bool | None
    add_generation_prompt: bool | None
    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    chat_template_kwargs: Mapping[str, Any] | None


@dataclass(frozen=True)
class Logprob:
    id: int
    logprob: float  # The model's own, whatever the sampling.
    top: list[tuple[int, float]]  # As many of the likeliest as `logprobs` asked for.


@dataclass(frozen=True)
class Completion:
    text: str
    ids: list[int]  # With the token that ended the text, if one did.
    finish_reason: str  # "stop" or "length"
    prompt_tokens: int
    cached_tokens: int
    logprobs: list[Logprob]
    prompt_logprobs: list[Logprob]  # Those that `score_from` asked for.
    message: dict[str, Any] | None = None  # A chat's answer in OpenAI's form, with its tool calls.


class LLM:
    """Loads a checkpoint's folder, a GGUF file or a hub id.

    Any number of threads may share it, and their requests run together.

    weights: "stored", or "q8" or "q4" to quantise them at load.
    context: the most tokens of one sequence; by default, the model's own limit.
    kv_bytes, kv_type: the size of the cache of keys and values, and "f32", "f16" or "q8".
    max_sequences: how many requests run together.
    threads, cache, backend, plugin_path, pins, lock: as for a Session.
    options: any other that `gearshift plugins options` lists. They override the arguments above.
    """

    def __init__(
        self,
        model: FilePath,
        *,
        weights: Literal["stored", "q8", "q4"] = "stored",
        context: int | None = None,
        kv_bytes: int | str | None = None,
        kv_type: Literal["f32", "f16", "q8"] | None = None,
        max_sequences: int | None = None,
        threads: int | None = None,
        cache: FilePath | None = None,
        backend: str | None = None,
        plugin_path: PluginPath = (),
        pins: Pins = (),
        lock: FilePath | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        settings = _options.as_text(
            {
                "checkpoint.weights": weights,
                "checkpoint.context": context,
                "checkpoint.kv_type": kv_type,
                "kv_bytes": kv_bytes,
                "max_sequences": max_sequences,
                "threads": threads,
                "ge.graph_compiler_cache_dir": None if cache is None else path_text(cache),
                "backend": backend,
                **(options or {}),
            }
        )
        host, name = make_host(plugin_path, pins=pins, lock=lock), path_text(model)
        self._engine = interruptibly(host, lambda: Engine(host, name, settings))
        self.info: dict[str, Any] = json.loads(self._engine.describe())

    @overload
    def generate(
        self,
        prompts: Prompt | Iterable[Prompt],
        *,
        stream: Literal[False] = False,
        **sampling: Unpack[Sampling],
    ) -> list[Completion]: ...

    @overload
    def generate(
        self, prompts: Prompt, *, stream: Literal[True], **sampling: Unpack[Sampling]
    ) -> Pieces: ...

    def generate(
        self,
        prompts: Prompt | Iterable[Prompt],
        *,
        stream: bool = False,
        **sampling: Unpack[Sampling],
    ) -> list[Completion] | Pieces:
        """Completes each prompt, a text or a list of ids, with up to 256 tokens by default.

        It is greedy unless it is given a temperature. With stream, it gives one prompt's text
        piece by piece.
        """
        requests = [{"max_tokens": 256, "prompt": prompt} for prompt in _listed(prompts)]
        if not stream:
            return self._complete(requests, sampling)
        if len(requests) != 1:
            raise InvalidArgumentError(f"a stream takes one prompt, not {len(requests)}")
        return self._stream(requests[0], sampling)

    @overload
    def chat(
        self,
        messages: Sequence[Message],
        *,
        stream: Literal[False] = False,
        **sampling: Unpack[Sampling],
    ) -> Completion: ...

    @overload
    def chat(
        self, messages: Sequence[Message], *, stream: Literal[True], **sampling: Unpack[Sampling]
    ) -> Pieces: ...

    def chat(
        self, messages: Sequence[Message], *, stream: bool = False, **sampling: Unpack[Sampling]
    ) -> Completion | Pieces:
        """Answers a conversation, with up to 2,048 tokens by default."""
        request = {"max_tokens": 2048, "messages": messages}
        if stream:
            return self._stream(request, sampling)
        return self._complete([request], sampling, is_chat=True)[0]

    def embed(self, texts: str | Iterable[str]) -> NDArray[np.float32]:
        """Gives a row for each text."""
        listed = [texts] if isinstance(texts, str) else texts
        return self._encode("embedder", [(text, None) for text in listed])

    def rerank(self, query: str, documents: Iterable[str]) -> NDArray[np.float32]:
        """Gives a score for each document, in their order: the higher, the more relevant."""
        listed = [documents] if isinstance(documents, str) else documents
        return self._encode("reranker", [(query, document) for document in listed])[:, -1]

    def statistics(self) -> dict[str, int]:
        """The counts of steps, tokens and pages since the load."""
        counts: dict[str, int] = json.loads(self._engine.statistics())
        return counts

    def _submit(self, request: Mapping[str, object], sampling: Sampling) -> Request:
        if unknown := sampling.keys() - Sampling.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        return self._engine.submit(json.dumps({**request, **sampling}, default=_plain))

    def _complete(
        self, requests: Iterable[Mapping[str, object]], sampling: Sampling, is_chat: bool = False
    ) -> list[Completion]:
        with ExitStack() as unfinished:
            pending = []
            for request in requests:
                pending.append(self._submit(request, sampling))
                unfinished.callback(pending[-1].cancel)
            completions = [_completion_of(each, is_chat) for each in pending]
            unfinished.pop_all()
        return completions

    def _stream(self, request: Mapping[str, object], sampling: Sampling) -> Pieces:
        def pieces() -> Pieces:
            pending = self._submit(request, sampling)
            try:
                yield ""
                yield from iter(pending.next_text, "")
            finally:
                pending.cancel()

        # Once it has started, a bad request has been refused, and dropping it cancels a good one.
        stream = pieces()
        next(stream)
        return stream

    def _encode(self, kind: str, texts: list[tuple[str, str | None]]) -> NDArray[np.float32]:
        if self.info["kind"] != kind:
            raise UnsupportedError(f"the model's kind is {self.info['kind']}, not {kind}")
        rows = np.empty((len(texts), self.info["output_size"]), np.float32)
        before = self.statistics()["truncated"]
        self._engine.encode(texts, rows)
        if self.statistics()["truncated"] > before:
            limit = self.info["context"]
            warnings.warn(f"texts of more than {limit} tokens lost their ends", stacklevel=3)
        return rows


def _listed(prompts: Prompt | Iterable[Prompt]) -> list[Any]:
    if isinstance(prompts, str):
        return [prompts]
    items = list(prompts)
    return [items] if items and isinstance(items[0], int | np.integer) else items


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a request cannot hold a {type(value).__name__}")


def _message_of(content: str, reasoning: str, calls: list[tuple[str, str, str]]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": content or (None if calls else "")}
    if reasoning:
        message["reasoning_content"] = reasoning
    if calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in calls
        ]
    return message


def _completion_of(request: Request, is_chat: bool) -> Completion:
    answer = request.finish()
    text, reason, prompt_tokens, cached_tokens, tokens, scored_prompt = answer[:6]
    return Completion(
        text,
        [token[0] for token in tokens],
        reason,
        prompt_tokens,
        cached_tokens,
        [Logprob(*token) for token in tokens],
        [Logprob(*token) for token in scored_prompt],
        _message_of(*answer[6:]) if is_chat else None,
    )
