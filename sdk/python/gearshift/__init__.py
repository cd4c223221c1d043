"""Runs checkpoints on text, and ONNX models behind the interface of ONNX Runtime's sessions.

llm = gearshift.LLM("HuggingFaceTB/SmolLM2-135M-Instruct", weights="q4")
print(llm.generate(["The capital of France is"], max_tokens=8)[0].text)

session = gearshift.Session("model.onnx", gears=[{"batch": 1, "sequence": 16}], threads=2)
outputs = session.run(None, {"input_ids": ids, "attention_mask": mask})
"""

from gearshift._binding import IOBinding
from gearshift._errors import (
    CancelledError,
    Error,
    FailedPreconditionError,
    FileError,
    InvalidArgumentError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    UnsupportedError,
)
from gearshift._host import set_default_logger_severity
from gearshift._kv_cache import KvCache
from gearshift._llm import LLM, Completion, Logprob
from gearshift._native import RELEASE as _RELEASE
from gearshift._onnxruntime import (
    disable_telemetry_events,
    enable_telemetry_events,
    preload_dlls,
    replace_onnxruntime,
    set_default_logger_verbosity,
    set_seed,
)
from gearshift._planner import rebalance_experts
from gearshift._ports import Port
from gearshift._providers import get_all_providers, get_available_providers, get_device
from gearshift._session import ModelMetadata, Session, Statistics
from gearshift._settings import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from gearshift._steps import lock_plugins, run_pipeline, run_step
from gearshift._values import OrtValue

__version__ = _RELEASE
InferenceSession = Session
NodeArg = Port

__all__ = [
    "LLM",
    "CancelledError",
    "Completion",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FailedPreconditionError",
    "FileError",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgumentError",
    "KvCache",
    "Logprob",
    "ModelMetadata",
    "NodeArg",
    "NotFoundError",
    "OrtValue",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Port",
    "RunOptions",
    "Session",
    "SessionOptions",
    "Statistics",
    "UnsupportedError",
    "__version__",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "lock_plugins",
    "preload_dlls",
    "rebalance_experts",
    "replace_onnxruntime",
    "run_pipeline",
    "run_step",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
