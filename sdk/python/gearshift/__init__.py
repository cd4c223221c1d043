"""Runs checkpoints on text, and ONNX models behind the interface of ONNX Runtime's sessions.

llm = gearshift.LLM("HuggingFaceTB/SmolLM2-135M-Instruct", weights="q4")
print(llm.generate(["The capital of France is"], max_tokens=8)[0].text)

session = gearshift.Session("model.onnx", gears=[{"batch": 1, "sequence": 16}], threads=2)
outputs = session.run(None, {"input_ids": ids, "attention_mask": mask})
"""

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
from gearshift._kv_cache import KvCache
from gearshift._llm import LLM, Completion, Logprob
from gearshift._native import RELEASE as _RELEASE
from gearshift._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
)
from gearshift._planner import rebalance_experts
from gearshift._ports import Port
from gearshift._session import Session, Statistics
from gearshift._steps import run_pipeline, run_step

__version__ = _RELEASE
InferenceSession = Session

__all__ = [
    "LLM",
    "CancelledError",
    "Completion",
    "Error",
    "ExecutionMode",
    "FailedPreconditionError",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "KvCache",
    "Logprob",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Port",
    "RunOptions",
    "Session",
    "SessionOptions",
    "Statistics",
    "UnsupportedError",
    "__version__",
    "get_available_providers",
    "get_device",
    "rebalance_experts",
    "run_pipeline",
    "run_step",
]
