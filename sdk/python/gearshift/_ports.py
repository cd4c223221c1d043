"""A model's inputs and outputs, and what makes a caller's value fit one."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gearshift._devices import DeviceArray
from gearshift._errors import InvalidArgumentError
from gearshift._types import Array, DType, dtype_of, tensor_type
from gearshift._values import OrtValue


@dataclass(frozen=True)
class Port:
    """An input or an output, with the attributes of ONNX Runtime's NodeArg."""

    name: str
    element_type: str  # NumPy's name for the type.
    shape: list[int | str | None]  # An open size is its symbol, or None if it has none.
    has_rank: bool = field(default=True, repr=False)  # If not, the shape is empty.
    is_sequence: bool = field(default=False, repr=False)
    is_optional: bool = field(default=False, repr=False)

    @property
    def type(self) -> str:
        text = tensor_type(self.element_type)
        text = f"seq({text})" if self.is_sequence else text
        return f"optional({text})" if self.is_optional else text

    @cached_property
    def dtype(self) -> DType:
        return dtype_of(self.element_type)


def as_input(port: Port, value: Any) -> Array:
    """The value itself if it is a contiguous and aligned array of the port's type, else a copy."""
    if type(value) is np.ndarray and value.dtype == port.dtype:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    if isinstance(value, OrtValue | DeviceArray):
        return as_input(port, value.numpy())
    try:
        array = np.asarray(value)
        if _fits(array, port.dtype, is_typed=hasattr(value, "dtype")):
            return np.require(value, port.dtype, ["C", "A", "E"])
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidArgumentError(f"input '{port.name}': {error}") from error
    raise wrong_type(port, array.dtype)


def as_items(port: Port, value: Any) -> list[Array] | None:
    """For a sequence or an optional. An optional tensor is a list of one."""
    if isinstance(value, OrtValue):
        value = value._contents
    if value is None and port.is_optional:
        return None
    if not port.is_sequence:
        return [as_input(port, value)]
    if not isinstance(value, list | tuple):
        raise InvalidArgumentError(f"input '{port.name}' is a sequence; give a list of arrays")
    return [as_input(port, item) for item in value]


def wrong_type(port: Port, given: DType) -> InvalidArgumentError:
    return InvalidArgumentError(f"'{port.name}' must be {port.element_type}, not {given.name}")


def _fits(array: Array, dtype: DType, is_typed: bool) -> bool:
    """An array keeps its type. Python's numbers take the port's, but a float is never cut short."""
    if is_typed:
        return bool(np.can_cast(array.dtype, dtype, "equiv"))
    kinds = "b" if dtype.kind == "b" else "biu" if "int" in dtype.name else "biuf"
    return array.size == 0 or array.dtype.kind in kinds
