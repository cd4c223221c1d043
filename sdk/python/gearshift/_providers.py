"""ONNX Runtime's execution providers, as choices of a backend."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from gearshift._errors import Error, InvalidArgumentError
from gearshift._host import run_command
from gearshift._settings import Keys, did_you_mean

ProviderOptions: TypeAlias = dict[str, dict[str, str]]


def _named(stems: str) -> list[str]:
    return [f"{stem}ExecutionProvider" for stem in stems.split()]


CPU, CUDA, OPENCL, _AZURE = _named("CPU CUDA OpenCL Azure")
NAMES = {"cuda": CUDA, "opencl": OPENCL}  # By backend.
_BACKENDS = {
    **dict.fromkeys(_named("CUDA Tensorrt NvTensorRTRTX"), "cuda"),
    **dict.fromkeys(_named("OpenCL ROCM MIGraphX Dml WebGpu"), "opencl"),
}
_OTHERS = _named("""
    OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Rknpu WebNN Xnnpack CANN ACL ArmNN SNPE Azure
""")

CPU_KEYS = Keys("provider option", "", "arena_extend_strategy use_arena device_id", {})
GPU_KEYS = Keys(
    "provider option",
    used="device_id gpu_mem_limit",
    ignored="""
        arena_extend_strategy do_copy_in_default_stream use_ep_level_unified_stream
        enable_cuda_graph use_tf32 prefer_nhwc fuse_conv_bias sdpa_kernel
        enable_skip_layer_norm_strict_mode cudnn_conv_algo_search cudnn_conv_use_max_workspace
        cudnn_conv1d_pad_to_nc1d miopen_conv_exhaustive_search miopen_conv_use_max_workspace
        tunable_op_enable tunable_op_tuning_enable tunable_op_max_tuning_duration_ms
        trt_fp16_enable trt_max_workspace_size trt_builder_optimization_level trt_cuda_graph_enable
        trt_engine_cache_enable trt_engine_cache_path trt_timing_cache_enable trt_timing_cache_path
        trt_profile_min_shapes trt_profile_opt_shapes trt_profile_max_shapes
    """,
    off_only=dict.fromkeys(
        (
            "has_user_compute_stream",
            "user_compute_stream",
            "gpu_external_alloc",
            "gpu_external_free",
            "gpu_external_empty_cache",
        ),
        "0",
    ),
)


@cache
def devices() -> list[dict[str, Any]]:
    """Another process asks the drivers, so that this one may still fork."""
    try:
        found: list[dict[str, Any]] = run_command("gpu", "devices")["devices"]
    except Error:  # The plugin is optional.
        return []
    return [device for device in found if not device.get("refusal")]


def default_device(backend: str) -> int:
    own = (each for each in devices() if each["backend"] == backend and each["is_default"])
    return next((int(each["device"]) for each in own), 0)


def get_available_providers() -> list[str]:
    """Libraries take the first. OpenCL may be a laptop's small GPU, so it follows the CPU."""
    gpus = {device["backend"] for device in devices() if device["is_gpu"]}
    return [CUDA] * ("cuda" in gpus) + [CPU] + [OPENCL] * ("opencl" in gpus)


def get_all_providers() -> list[str]:
    return [*_BACKENDS, CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"


@dataclass(frozen=True)
class Choice:
    providers: ProviderOptions  # Those in use, with their options.
    settings: dict[str, object]  # The runtime options that say the same.


def choose(providers: Any, provider_options: Any) -> Choice:
    """The first that this machine has. Like ONNX Runtime, it warns of those that it passes over."""
    for name, options in _listed(providers, provider_options):
        if name == CPU:
            return Choice({CPU: options}, {})
        if name in _BACKENDS and _has_device_for(name):
            backend = _BACKENDS[name]
            options.setdefault("device_id", str(default_device(backend)))
            settings: dict[str, object] = {
                "backend": backend,
                f"{backend}.device": options["device_id"],
                f"{backend}.memory_bytes": _memory_limit(options),
            }
            return Choice({name: options, CPU: {}}, settings)
        if name != _AZURE:  # It runs no model, and ONNX Runtime lists it on every machine.
            warnings.warn(
                f"{name} is not available; Gearshift has {get_available_providers()}", stacklevel=4
            )
    return Choice({CPU: {}}, {})


def _memory_limit(options: Mapping[str, str]) -> str | None:
    limit = options.get("gpu_mem_limit")
    return None if limit == str(2**64 - 1) else limit  # That is ONNX Runtime's default.


def _has_device_for(name: str) -> bool:
    """OpenCL on a processor is slow, and serves only those who name it."""
    own = (device for device in devices() if device["backend"] == _BACKENDS[name])
    return any(device["is_gpu"] or name == OPENCL for device in own)


def _listed(providers: Any, provider_options: Any) -> list[tuple[str, dict[str, str]]]:
    if isinstance(providers, str):
        raise InvalidArgumentError(f"providers is a list, such as [{providers!r}]")
    given = list(providers or ())
    apart = list(provider_options or [None] * len(given)) if given else []
    if len(apart) != len(given) or isinstance(provider_options, Mapping):
        raise InvalidArgumentError("provider_options is a list, with an entry for each provider")
    listed = []
    for provider, more in zip(given, apart, strict=True):
        name, options = (provider, more) if isinstance(provider, str) else provider
        known = [CPU, *_BACKENDS, *_OTHERS]
        if name not in known:
            raise InvalidArgumentError(f"there is no provider '{name}'{did_you_mean(name, known)}")
        texts = {key: str(value) for key, value in (options or {}).items()}
        if name not in _OTHERS:
            for key, value in texts.items():
                (CPU_KEYS if name == CPU else GPU_KEYS).check(key, value)
        listed.append((name, texts))
    return listed
