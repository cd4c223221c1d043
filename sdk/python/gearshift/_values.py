"""ONNX Runtime's OrtValue."""

import ctypes
import math
from collections.abc import Iterable
from operator import index
from typing import Any, Self, TypeAlias

import numpy as np

from gearshift._devices import DeviceArray, Place
from gearshift._errors import InvalidArgumentError
from gearshift._types import NUMBERS, Array, dtype_of, tensor_type

Tensor: TypeAlias = Array | DeviceArray


class OrtValue:
    """A tensor on the host or on a device. A run may also give a sequence, or no value."""

    def __init__(self, contents: Tensor | list[Array] | None, data_type: str = "") -> None:
        self._contents = contents
        self._data_type = data_type

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """On the host, it shares the memory of a contiguous array."""
        array = np.require(numpy_obj, dtype_of(np.asarray(numpy_obj).dtype), ["C", "A", "E"])
        place = Place.named(device_type, device_id)
        return cls(array if place is None else DeviceArray.copy_of(array, place))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """Reads the same bits as another type of the same width."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgumentError(f"{data.dtype} is not as wide as {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Iterable[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        sizes, dtype = _checked_sizes(shape), dtype_of(element_type)
        place = Place.named(device_type, device_id)
        return cls(
            np.zeros(sizes, dtype) if place is None else DeviceArray.empty(place, dtype, sizes)
        )

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """Shares the memory of a tensor on the host."""
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    @classmethod
    def _at(
        cls, address: int, place: Place | None, element_type: Any, shape: Iterable[int]
    ) -> Self:
        """Over the caller's memory."""
        sizes, dtype = _checked_sizes(shape), dtype_of(element_type)
        count = math.prod(sizes)
        if count == 0:
            return cls(np.empty(sizes, dtype))
        if address == 0:
            raise InvalidArgumentError(f"a tensor of shape {list(sizes)} has the address 0")
        if place is not None:
            return cls(DeviceArray.at(address, place, dtype, sizes))
        memory = (ctypes.c_byte * (count * dtype.itemsize)).from_address(address)
        return cls(np.frombuffer(memoryview(memory), dtype).reshape(sizes))

    def numpy(self) -> Array:
        """The array itself on the host, and a copy from a device."""
        tensor = self._tensor()
        return tensor.numpy() if isinstance(tensor, DeviceArray) else tensor

    def update_inplace(self, data: "Array | OrtValue") -> None:
        tensor = self._tensor()
        array = data.numpy() if isinstance(data, OrtValue) else np.asarray(data)
        if array.dtype != tensor.dtype or array.size != math.prod(tensor.shape):
            raise InvalidArgumentError(
                f"{array.dtype}{list(array.shape)} cannot fill {tensor.dtype}{list(tensor.shape)}"
            )
        if isinstance(tensor, DeviceArray):
            tensor.write(array)
        else:
            tensor[...] = array.reshape(tensor.shape)

    def data_ptr(self) -> int:
        tensor = self._tensor()
        return tensor.address() if isinstance(tensor, DeviceArray) else tensor.ctypes.data

    def device_name(self) -> str:
        return self._contents.place.backend if isinstance(self._contents, DeviceArray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        return tensor_type(self._tensor().dtype.name) if self.is_tensor() else self._data_type

    def element_type(self) -> int:
        return NUMBERS[self._tensor().dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * self._tensor().dtype.itemsize

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray | DeviceArray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._contents, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return np.empty(0).__dlpack_device__()

    def _tensor(self) -> Tensor:
        if isinstance(self._contents, np.ndarray | DeviceArray):
            return self._contents
        raise InvalidArgumentError(f"this value is no tensor, but of type {self._data_type}")


def _checked_sizes(shape: Iterable[int]) -> tuple[int, ...]:
    sizes = tuple(map(index, shape))
    if min(sizes, default=0) < 0:
        raise InvalidArgumentError(f"the shape {list(sizes)} has a negative size")
    return sizes
