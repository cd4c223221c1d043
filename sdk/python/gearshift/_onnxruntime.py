"""What a script for ONNX Runtime sets up, so that `import gearshift as ort` is enough."""

from enum import Enum
from types import SimpleNamespace


class GraphOptimizationLevel(Enum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(Enum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions(SimpleNamespace):
    """Takes any setting. Only `intra_op_num_threads` has an effect."""

    intra_op_num_threads: int = 0

    def add_session_config_entry(self, key: str, value: str) -> None:
        setattr(self, key, value)


class RunOptions(SimpleNamespace):
    """Takes any setting. Only `terminate` has an effect: while it is set, its runs stop."""

    terminate: bool = False


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


def get_device() -> str:
    return "CPU"
