"""A loaded model."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn, Self, TypeAlias

from gearshift import _options
from gearshift._async_runs import AsyncRuns
from gearshift._binding import IOBinding
from gearshift._devices import DeviceArray
from gearshift._errors import InvalidArgumentError
from gearshift._host import FilePath, Pins, PluginPath, make_host, path_text
from gearshift._kv_cache import KvCache, SessionPairs
from gearshift._loader import Loader
from gearshift._model import Feed, Model, Recipe
from gearshift._ports import Port
from gearshift._profile import Profile
from gearshift._providers import ProviderOptions
from gearshift._settings import DATA_FOLDER, SessionOptions
from gearshift._types import Array
from gearshift._values import OrtValue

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
    # Those of the option auto_gears: their input shapes, with their hits.
    added_gears: list[tuple[list[tuple[int, ...]], int]] = field(default_factory=list)


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Session:
    """Loads a model from its path or its bytes. Any number of threads may share a session.

    The arguments before `gears` are ONNX Runtime's, and those that follow take precedence.

    gears: sizes by the model's names for them. Each gear is compiled as a static model.
    fallback: whether shapes that fit no gear run on a dynamic graph, or are refused.
    threads: for each run; by default, the CPUs that the process may use.
    streams: how many independent branches of the model may run at once.
    cache: a folder in which compiled models are kept, to shorten later loads.
    backend: one that a plugin offers, beside the CPU. plugin_path is searched first.
    pins, lock: as the command's --pin and --lock, such as pins={"backend.cpu": "=1.0"}.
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
        enable_fallback: object = None,
        gears: _options.Gear | Iterable[_options.Gear] = (),
        fallback: bool = True,
        threads: int | None = None,
        streams: int = 1,
        cache: FilePath | None = None,
        backend: str | None = None,
        plugin_path: PluginPath = (),
        pins: Pins = (),
        lock: FilePath | None = None,
        kv_cache_in_place: bool = False,
        map_weights: bool = False,
        workers: int = 2,
        queue_length: int = 1024,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._sess_options = given = SessionOptions._copy_of(sess_options)
        if threads is None and given.intra_op_num_threads > 0:
            threads = given.intra_op_num_threads
        settings = {
            "gears": _options.gears_text(gears),
            "ge.compileHybridMode": bool(fallback),
            "threads": threads,
            "streams": streams,
            "ge.graph_compiler_cache_dir": None if cache is None else path_text(cache),
            "kv_cache_in_place": kv_cache_in_place,
            "map_weights": map_weights,
            **({} if backend is None else {"backend": backend}),
            **(options or {}),
        }
        # Libraries read these two of ONNX Runtime's session.
        self._model_path, self._model_bytes = _source_of(path_or_bytes)
        host = make_host(plugin_path, pins=pins, lock=lock, severity=given.log_severity_level)
        folder = given._entries.get(DATA_FOLDER)  # Beside bytes, a path tells only its folder.
        path = self._model_path or (f"{path_text(folder)}/model" if folder else "")
        profile = Profile(host, given.profile_file_prefix) if given.enable_profiling else None
        recipe = Recipe(host, path, self._model_bytes, settings, given._fixed_sizes, profile)
        self._loader = Loader(recipe, providers, provider_options)
        graph = self._loader.model.graph
        if not fallback and not self.statistics().gear_hits:
            raise InvalidArgumentError("fallback=False leaves nothing to run on; add a gear")
        self._async_runs = AsyncRuns(workers, queue_length, in_order=graph.has_state())
        pairs = [(self._loader.model.inputs[i], output) for i, output in graph.kv_caches()]
        self._kv_pairs = SessionPairs(pairs) if pairs else None
        self._profile = profile
        if profile is not None:
            profile.write_at_end_of(self._loader)

    def __copy__(self) -> Self:
        """It shares the model, as threads do."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> NoReturn:
        raise TypeError("a Session cannot be pickled or deep-copied; share it, or make another")

    def get_inputs(self) -> list[Port]:
        return _copies(self._loader.model.inputs)

    def get_outputs(self) -> list[Port]:
        return _copies(self._loader.model.outputs)

    def get_overridable_initializers(self) -> list[Port]:
        """The inputs that have a default, and that a run may feed."""
        return _copies(self._loader.model.defaults)

    def get_modelmeta(self) -> ModelMetadata:
        name, fields, metadata = self._loader.model.graph.description()
        return ModelMetadata(
            producer_name=fields.get("producer_name", ""),
            graph_name=name,
            domain=fields.get("domain", ""),
            description=fields.get("doc_string", ""),
            graph_description=fields.get("graph_doc_string", ""),
            version=int(fields.get("model_version", 2**63 - 1)),  # As in ONNX Runtime.
            custom_metadata_map=metadata,
        )

    def get_session_options(self) -> SessionOptions:
        return SessionOptions._copy_of(self._sess_options)

    def get_providers(self) -> list[str]:
        return list(self._loader.providers)

    def get_provider_options(self) -> ProviderOptions:
        return deepcopy(self._loader.providers)

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        """Loads the model again, if they choose another backend. A failure changes nothing."""
        self._loader.set_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """A failed run is never tried again on another provider, so this changes nothing."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Writes the Chrome trace of the runs so far, and returns its path; or else ""."""
        return "" if self._profile is None else self._profile.end()

    def get_profiling_start_time_ns(self) -> int:
        return 0 if self._profile is None else self._profile.started_ns

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        run_options: object = None,
        *,
        kv_cache: KvCache | None = None,
    ) -> list[Array]:
        """Returns the named outputs, or all of them. `kv_cache` supplies the pasts, and grows."""
        model = self._model_for(kv_cache)
        chosen = _chosen(model, output_names)
        self._async_runs.await_earlier(run_options)
        if kv_cache is None:
            outputs = model.run(model.arguments(input_feed), {}, run_options)
        else:
            with kv_cache._alone():
                arguments = model.arguments(kv_cache._added_to(input_feed))
                outputs = model.run(arguments, kv_cache._buffers(), run_options)
                kv_cache._advance(outputs)
        return _on_host(model, outputs, chosen)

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
        model = self._model_for(None)
        arguments = list(map(_snapshot, model.arguments(input_feed)))
        chosen = _chosen(model, output_names)

        def work() -> list[Array]:
            outputs, message = [], ""
            try:
                outputs = _on_host(model, model.run(arguments, {}, run_options), chosen)
            except Exception as error:
                message = str(error)
                raise
            finally:
                if callback is not None:
                    callback(outputs, user_data, message)
            return outputs

        return self._async_runs.submit(work)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        if iobinding._loader is not self._loader:
            raise InvalidArgumentError("this IOBinding belongs to another session")
        self._model_for(None)
        self._async_runs.await_earlier(run_options)
        iobinding._run(run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        binding = IOBinding(self)
        for name, value in input_dict_ort_values.items():
            binding.bind_ortvalue_input(name, value)
        names = list(output_names or (port.name for port in self._loader.model.outputs))
        for name in names:
            binding.bind_output(name)
        self.run_with_iobinding(binding, run_options)
        values = dict(zip(dict.fromkeys(names), binding.get_outputs(), strict=True))
        return [values[name] for name in names]

    def new_kv_cache(self, batch: int = 1, *, head_size: int | None = None) -> KvCache:
        """An empty cache. `head_size` is for a model that leaves it open."""
        if self._kv_pairs is None:
            raise InvalidArgumentError("a KvCache needs a session with kv_cache_in_place=True")
        return KvCache(self._kv_pairs, batch, head_size)

    def statistics(self) -> Statistics:
        return Statistics(**self._loader.model.graph.statistics())

    def trim(self) -> None:
        """Gives idle memory back to the system now, without waiting for it to go by itself."""
        self._loader.model.graph.trim()

    def _model_for(self, kv_cache: KvCache | None) -> Model:
        # Ordinary arrays as pasts would be read in the wrong order.
        if kv_cache is None and self._kv_pairs is not None:
            raise InvalidArgumentError("with kv_cache_in_place, call run with a kv_cache")
        if kv_cache is not None and kv_cache._pairs != self._kv_pairs:
            raise InvalidArgumentError("this KvCache belongs to another session")
        return self._loader.model


def _source_of(model: object) -> tuple[str | None, bytes | None]:
    """A path or a content."""
    if isinstance(model, bytes | bytearray | memoryview):
        return None, bytes(model)
    if isinstance(model, str | os.PathLike):
        return path_text(model), None
    raise InvalidArgumentError(f"a model is a path or bytes, not a {type(model).__name__}")


def _copies(ports: list[Port]) -> list[Port]:
    return [replace(port, shape=list(port.shape)) for port in ports]


def _chosen(model: Model, names: Sequence[str] | None) -> list[int] | None:
    if not names:
        return None
    if isinstance(names, str):
        raise InvalidArgumentError(f"output_names is a list, such as [{names!r}]")
    return list(map(model.output_number, names))


def _on_host(model: Model, outputs: list[Any], chosen: list[int] | None) -> list[Array]:
    if chosen is not None:
        outputs = [outputs[i] for i in chosen]
    if model.recipe.device_outputs:
        return [each.numpy() if isinstance(each, DeviceArray) else each for each in outputs]
    return outputs


def _snapshot(argument: Any) -> Any:
    if isinstance(argument, list):
        return list(map(_snapshot, argument))
    if isinstance(argument, DeviceArray):
        return DeviceArray.copy_of(argument.numpy(), argument.place)
    return None if argument is None else argument.copy()
