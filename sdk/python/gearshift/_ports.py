"""A model's inputs and outputs, and what makes a caller's value fit one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gearshift._errors import InvalidArgumentError, UnsupportedError

Array: TypeAlias = NDArray[Any]

_ONNX_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class Port:
    """An input or an output, with the attributes of ONNX Runtime's NodeArg."""

    name: str
    element_type: str  # NumPy's name for the type.
    shape: list[int | str | None]  # An open size is its symbol, or None if it has none.

    @property
    def type(self) -> str:
        return f"tensor({_ONNX_NAMES.get(self.element_type, self.element_type)})"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.element_type == "bfloat16":
            try:
                import ml_dtypes  # noqa: F401 (it teaches NumPy the name)
            except ImportError:
                raise UnsupportedError(
                    f"'{self.name}' is bfloat16, which NumPy has only after: pip install ml_dtypes"
                ) from None
        return np.dtype(self.element_type)


def as_input(port: Port, value: Any) -> Array:
    """The value itself if it is a contiguous and aligned array of the port's type, else a copy."""
    if type(value) is np.ndarray and value.dtype == port.dtype:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    try:
        array = np.asarray(value)
        if _fits(array, port.dtype, is_typed=hasattr(value, "dtype")):
            return np.require(value, port.dtype, ["C", "A", "E"])
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidArgumentError(f"input '{port.name}': {error}") from error
    raise InvalidArgumentError(
        f"input '{port.name}' must be {port.element_type}, not {array.dtype.name}"
    )


def _fits(array: Array, dtype: np.dtype[Any], is_typed: bool) -> bool:
    """An array keeps its type. Python's numbers take the port's, but a float is never cut short."""
    if is_typed:
        return bool(np.can_cast(array.dtype, dtype, "equiv"))
    kinds = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
    return array.size == 0 or array.dtype.kind in kinds
