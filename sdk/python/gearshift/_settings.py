"""ONNX Runtime's settings. Each takes effect, is harmless to ignore and listed here, or raises."""

import difflib
import os
import warnings
from collections.abc import Callable, Collection, Mapping
from enum import Enum
from operator import index
from types import SimpleNamespace
from typing import Any, ClassVar, NoReturn, Self

from gearshift._errors import InvalidArgumentError, NotFoundError, UnsupportedError


class GraphOptimizationLevel(Enum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(Enum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(Enum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class Keys:
    """The keys of some settings that are given as text.

    `off_only` maps those that we cannot follow to the values with which they ask for nothing.
    """

    def __init__(self, kind: str, used: str, ignored: str, off_only: Mapping[str, str]) -> None:
        self.kind, self.used, self.ignored = kind, used.split(), ignored.split()
        self.off_only = off_only

    def check(self, key: str, value: object) -> None:
        if key in self.off_only:
            if str(value).lower() not in ("", "false", self.off_only[key].lower()):
                raise UnsupportedError(f"Gearshift cannot follow the {self.kind} {key}={value}")
        elif key not in self.used and key not in self.ignored:
            hint = did_you_mean(key, [*self.used, *self.ignored, *self.off_only])
            raise InvalidArgumentError(f"Gearshift knows no {self.kind} '{key}'{hint}")


DATA_FOLDER = "session.model_external_initializers_file_folder_path"
SHRINKAGE = "memory.enable_memory_arena_shrinkage"

SESSION_KEYS = Keys(
    "config entry",
    used=DATA_FOLDER,
    ignored="""
        session.intra_op.allow_spinning session.inter_op.allow_spinning session.force_spinning_stop
        session.intra_op.spin_duration_us session.inter_op.spin_duration_us
        session.intra_op.spin_backoff_max session.inter_op.spin_backoff_max
        session.intra_op_thread_affinities session.dynamic_block_base
        session.use_env_allocators session.use_device_allocator_for_initializers
        session.disable_prepacking session.set_denormal_as_zero session.x64quantprecision
        session.disable_quant_qdq session.disable_double_qdq_remover session.qdqisint8allowed
        session.enable_quant_qdq_cleanup session.disable_qdq_constant_folding
        session.qdq_matmulnbits_accuracy_level session.qdq_matmulnbits_block_size
        session.disable_aot_function_inlining session.graph_optimizations_loop_level
        session.strict_shape_type_inference session.allow_released_opsets_only
        session.use_ort_model_bytes_directly session.use_ort_model_bytes_for_initializers
        session.save_model_format session.optimized_model_external_initializers_file_name
        session.optimized_model_external_initializers_min_size_in_bytes
        optimization.enable_gelu_approximation optimization.enable_cast_chain_elimination
        optimization.disable_specified_optimizers optimization.minimal_build_optimizations
        optimization.constant_folding_max_output_size_in_bytes
        mlas.disable_kleidiai mlas.use_lut_gemm mlas.enable_gemm_fastmath_arm64_bfloat16
    """,
    off_only={
        "session.load_model_format": "ONNX",
        "session.disable_cpu_ep_fallback": "0",
        "ep.context_enable": "0",
    },
)
RUN_KEYS = Keys(
    "run config entry",
    used=SHRINKAGE,
    ignored="disable_synchronize_execution_providers gpu_graph_id",
    off_only={},
)


def did_you_mean(name: str, known: Collection[str]) -> str:
    return "".join(
        f"; did you mean '{each}'?" for each in difflib.get_close_matches(name, known, 1)
    )


def _refused(what: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise UnsupportedError(f"Gearshift has no {what}; {advice}")

    return refuse


class _Settings(SimpleNamespace):
    """Its settings are the annotated attributes, and keep the types of their defaults."""

    _keys: ClassVar[Keys]
    _entries: Mapping[str, str] = {}

    def __init__(self, **settings: object) -> None:
        for name, value in settings.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        known = type(self)._names()
        if name not in known:
            raise AttributeError(
                f"{type(self).__name__} has no '{name}'{did_you_mean(name, known)}"
            )
        kind = type(getattr(type(self), name))
        read: Any = {int: index, str: os.fspath, bool: lambda flag: bool(index(flag))}.get(
            kind, kind
        )
        try:
            vars(self)[name] = read(getattr(value, "value", value))
        except (TypeError, ValueError):
            raise TypeError(f"{name} is a {kind.__name__}, which {value!r} is not") from None

    @classmethod
    def _names(cls) -> list[str]:
        declared = (name for base in cls.__mro__ for name in vars(base).get("__annotations__", ()))
        return [name for name in declared if not name.startswith("_")]

    def _add_entry(self, key: str, value: str) -> None:
        self._keys.check(key, value)
        vars(self)["_entries"] = {**self._entries, key: value}

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise NotFoundError(f"the {self._keys.kind} '{key}' has not been added")
        return self._entries[key]


class SessionOptions(_Settings):
    """docs/reference/onnxruntime.md tells what each does."""

    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""

    # These are ignored.
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    use_per_session_threads: bool = True
    use_deterministic_compute: bool = False
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_verbosity_level: int = 0
    logid: str = ""

    _keys = SESSION_KEYS
    _fixed_sizes: Mapping[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        if index(dim_value) < 1:
            raise InvalidArgumentError(f"'{dim_name}' must be at least 1, not {dim_value}")
        vars(self)["_fixed_sizes"] = {**self._fixed_sizes, dim_name: index(dim_value)}

    add_free_dimension_override_by_denotation = _refused("denotations", "override it by name")
    register_custom_ops_library = _refused("such libraries", "its operators come from plugins")
    add_initializer = _refused("shared initializers", "map_weights=True shares a model's weights")
    add_external_initializers = _refused("supplied initializers", "keep them in a file")
    add_external_initializers_from_files_in_memory = add_external_initializers

    @classmethod
    def _copy_of(cls, given: object) -> Self:
        """Also of ONNX Runtime's own class, as far as that shows its settings."""
        copy = cls(**{name: getattr(given, name) for name in cls._names() if hasattr(given, name)})
        if isinstance(given, cls):
            vars(copy).update(vars(given))
        if copy.optimized_model_filepath:
            raise UnsupportedError(
                "Gearshift writes no optimized_model_filepath; cache= keeps compiled models"
            )
        return copy


class RunOptions(_Settings):
    """While `terminate` is set, its runs stop."""

    terminate: bool = False

    # These are ignored.
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    _keys = RUN_KEYS

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    add_active_adapter = _refused("adapters", "merge it into the model")


def shrinks_memory(run_options: object) -> bool:
    return isinstance(run_options, RunOptions) and bool(run_options._entries.get(SHRINKAGE))


def check_overrides(given: Collection[str], names: Collection[str]) -> None:
    """One set of options may serve several models, so only a set that fits nowhere is an error."""
    unknown = [name for name in given if name not in names]
    message = f"the model's inputs have no open sizes {unknown}, but {sorted(names)}"
    if len(unknown) == len(given):
        raise InvalidArgumentError(message)
    if unknown:
        warnings.warn(message, stacklevel=2)
