"""A loaded model."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Self, TypeAlias

from gearshift import _options
from gearshift._async_runs import AsyncRuns
from gearshift._errors import InvalidArgumentError
from gearshift._host import FilePath, PluginPath, make_host, path_text
from gearshift._kv_cache import KvCache, SessionPairs
from gearshift._native import Graph
from gearshift._onnxruntime import get_available_providers
from gearshift._ports import Array, Port, as_input

Feed: TypeAlias = Mapping[str, Any]
Callback: TypeAlias = Callable[[list[Array], Any, str], object]


@dataclass(frozen=True)
class Statistics:
    gear_hits: list[int]  # In the order of the session's gears.
    dynamic_runs: int
    # Up to 64 sets of input shapes that fitted no gear, with their counts, the commonest first.
    misses: list[tuple[list[tuple[int, ...]], int]]
    unlisted_misses: int
    cache: Literal["off", "miss", "hit"]  # Of the compile cache, when the model was loaded.
    weight_bytes: int  # Apart from what is mapped.
    peak_bytes: int  # Of intermediate tensors, summed over the executors.
    cached_bytes: int  # Idle now. It goes back after a while, or with trim().


class Session:
    """Loads a model from its path or its bytes. Any number of threads may share a session.

    The arguments before `gears` are ONNX Runtime's. Of those that follow the model, only
    `sess_options.intra_op_num_threads` has an effect.

    gears: sizes by the model's names for them. Each gear is compiled as a static model.
    fallback: whether shapes that fit no gear run on a dynamic graph, or are refused.
    threads: for each run; by default, the CPUs that the process may use.
    streams: how many independent branches of the model may run at once.
    cache: a folder in which compiled models are kept, to shorten later loads.
    backend: one that a plugin offers, beside the CPU. plugin_path is searched first.
    kv_cache_in_place: runs take a KvCache in place of a decoder's past inputs.
    workers: how many asynchronous runs may be under way at once; one, if the model has state.
    queue_length: how many may wait behind them, before run_async itself waits.
    options: any other that `gearshift plugins options` lists. They override the arguments above.
    """

    def __init__(
        self,
        path_or_bytes: FilePath | bytes | bytearray | memoryview,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        disabled_optimizers: object = None,
        gears: _options.Gear | Iterable[_options.Gear] = (),
        fallback: bool = True,
        threads: int | None = None,
        streams: int = 1,
        cache: FilePath | None = None,
        backend: str | None = None,
        plugin_path: PluginPath = (),
        kv_cache_in_place: bool = False,
        map_weights: bool = False,
        workers: int = 2,
        queue_length: int = 1024,
        options: Mapping[str, object] | None = None,
    ) -> None:
        if threads is None:
            threads = getattr(sess_options, "intra_op_num_threads", 0) or None
        settings = {
            "gears": _options.gears_text(gears),
            "ge.compileHybridMode": bool(fallback),
            "threads": threads,
            "streams": streams,
            "ge.graph_compiler_cache_dir": None if cache is None else path_text(cache),
            "backend": backend,
            "kv_cache_in_place": kv_cache_in_place,
            "map_weights": map_weights,
            **(options or {}),
        }
        path, content = _source_of(path_or_bytes)
        self._graph = Graph(make_host(plugin_path), path, content, _options.as_text(settings))
        if not fallback and not self.statistics().gear_hits:
            raise InvalidArgumentError("fallback=False leaves nothing to run on; add a gear")
        self._async_runs = AsyncRuns(workers, queue_length, in_order=self._graph.has_state())
        self._inputs = self.get_inputs()
        self._outputs = self.get_outputs()
        self._positions = {port.name: i for i, port in enumerate(self._outputs)}
        self._bfloat16s = [
            i for i, port in enumerate(self._outputs) if port.element_type == "bfloat16"
        ]
        pairs = [(self._inputs[i], output) for i, output in self._graph.kv_caches()]
        self._kv_pairs = SessionPairs(pairs) if pairs else None

    def __copy__(self) -> Self:
        """It shares the model, as threads do."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> NoReturn:
        raise TypeError("a Session cannot be pickled or deep-copied; share it, or make another")

    def get_inputs(self) -> list[Port]:
        return [Port(*port) for port in self._graph.inputs()]

    def get_outputs(self) -> list[Port]:
        return [Port(*port) for port in self._graph.outputs()]

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        run_options: object = None,
        *,
        kv_cache: KvCache | None = None,
    ) -> list[Array]:
        """Returns the named outputs, or all of them. `kv_cache` supplies the pasts, and grows."""
        chosen = self._chosen(output_names)
        self._async_runs.await_earlier(run_options)
        if kv_cache is None:
            outputs = self._run(self._arrays(input_feed, None), {}, run_options)
        else:
            with kv_cache._alone():
                arrays = self._arrays(self._with_pasts(input_feed, kv_cache), kv_cache)
                outputs = self._run(arrays, kv_cache._buffers(), run_options)
                kv_cache._advance(outputs)
        return outputs if chosen is None else [outputs[i] for i in chosen]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callback | None = None,
        user_data: object = None,
        run_options: object = None,
    ) -> Future[list[Array]]:
        """As run, on a worker thread. It copies the inputs, so they may be reused at once.

        The callback gets the outputs, `user_data` and an error message, which is "" on success.
        """
        arrays = [array.copy() for array in self._arrays(input_feed, None)]
        chosen = self._chosen(output_names)

        def work() -> list[Array]:
            outputs, message = [], ""
            try:
                outputs = self._run(arrays, {}, run_options)
                if chosen is not None:
                    outputs = [outputs[i] for i in chosen]
            except Exception as error:
                message = str(error)
                raise
            finally:
                if callback is not None:
                    callback(outputs, user_data, message)
            return outputs

        return self._async_runs.submit(work)

    def new_kv_cache(self, batch: int = 1, *, head_size: int | None = None) -> KvCache:
        """An empty cache. `head_size` is for a model that leaves it open."""
        if self._kv_pairs is None:
            raise InvalidArgumentError("a KvCache needs a session with kv_cache_in_place=True")
        return KvCache(self._kv_pairs, batch, head_size)

    def statistics(self) -> Statistics:
        return Statistics(**self._graph.statistics())

    def trim(self) -> None:
        """Gives idle memory back to the system now, without waiting for it to go by itself."""
        self._graph.trim()

    def _run(
        self, arrays: list[Array], buffers: dict[int, Array], run_options: object
    ) -> list[Array]:
        outputs = self._graph.run(arrays, buffers, run_options)
        for i in self._bfloat16s:
            outputs[i] = outputs[i].view(self._outputs[i].dtype)
        return outputs

    def _with_pasts(self, feed: Feed, kv_cache: KvCache) -> Feed:
        if kv_cache._pairs != self._kv_pairs:
            raise InvalidArgumentError("this KvCache belongs to another session")
        pasts = kv_cache._pasts()
        if twice := pasts.keys() & feed.keys():
            raise InvalidArgumentError(f"the KvCache supplies '{min(twice)}'; leave it out")
        return {**feed, **pasts}

    def _arrays(self, feed: Feed, kv_cache: KvCache | None) -> list[Array]:
        # Ordinary arrays as pasts would be read in the wrong order.
        if self._kv_pairs is not None and kv_cache is None:
            raise InvalidArgumentError("with kv_cache_in_place, call run with a kv_cache")
        arrays = [as_input(port, feed[port.name]) for port in self._inputs if port.name in feed]
        if not len(arrays) == len(self._inputs) == len(feed):
            names = [port.name for port in self._inputs]
            if unknown := [name for name in feed if name not in names]:
                raise InvalidArgumentError(f"the model has no inputs {unknown}, but {names}")
            missing = [name for name in names if name not in feed]
            raise InvalidArgumentError(f"the inputs {missing} are missing")
        return arrays

    def _chosen(self, names: Sequence[str] | None) -> list[int] | None:
        if not names:
            return None
        if isinstance(names, str):
            raise InvalidArgumentError(f"output_names is a list, such as [{names!r}]")
        try:
            return [self._positions[name] for name in names]
        except KeyError as error:
            known = list(self._positions)
            raise InvalidArgumentError(f"the model has no output {error}, but {known}") from None


def _source_of(model: object) -> tuple[str, bytes]:
    """A path or a content; the other is empty."""
    if isinstance(model, bytes | bytearray | memoryview):
        return "", bytes(model)
    if isinstance(model, str | os.PathLike):
        return path_text(model), b""
    raise InvalidArgumentError(f"a model is a path or bytes, not a {type(model).__name__}")
