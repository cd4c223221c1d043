"""Tensors in the memory of a second backend."""

import ctypes
import math
from dataclasses import dataclass
from functools import cache
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from gearshift._errors import Error, InvalidArgumentError
from gearshift._host import make_host
from gearshift._native import Block, Device
from gearshift._types import Array, DType

_BACKENDS = {"cuda": "cuda", "gpu": "cuda"} | dict.fromkeys(("opencl", "dml", "webgpu"), "opencl")

# Those whose address a caller has been told, and may bind.
_blocks: WeakValueDictionary[int, Block] = WeakValueDictionary()


@dataclass(frozen=True)
class Place:
    backend: str
    number: int

    @classmethod
    def named(cls, device_type: str, device_id: int) -> Self | None:
        """By ONNX Runtime's name for a kind of device. None is the host."""
        if device_type == "cpu":
            return None
        if device_type not in _BACKENDS:
            raise InvalidArgumentError(f"no device is '{device_type}', but {['cpu', *_BACKENDS]}")
        return cls(_BACKENDS[device_type], device_id)


@cache
def device_at(place: Place) -> Device:
    return Device(make_host(), place.backend, [(f"{place.backend}.device", str(place.number))])


@dataclass(frozen=True)
class DeviceArray:
    place: Place
    block: Block
    dtype: DType
    shape: tuple[int, ...]
    is_foreign: bool = False  # Another library's memory, which no kernel is given.

    @classmethod
    def empty(cls, place: Place, dtype: DType, shape: tuple[int, ...]) -> Self:
        return cls(
            place, device_at(place).allocate(math.prod(shape) * dtype.itemsize), dtype, shape
        )

    @classmethod
    def copy_of(cls, array: Array, place: Place) -> Self:
        copy = cls.empty(place, array.dtype, array.shape)
        copy.write(array)
        return copy

    @classmethod
    def at(cls, address: int, place: Place, dtype: DType, shape: tuple[int, ...]) -> Self:
        size = math.prod(shape) * dtype.itemsize
        if (own := _blocks.get(address)) is not None:
            if size > own.bytes:
                raise InvalidArgumentError(f"{size} bytes do not fit a value of {own.bytes}")
            return cls(place, own, dtype, shape)
        if place.backend != "cuda":
            raise InvalidArgumentError(f"{address:#x} is not the data_ptr() of an OrtValue")
        return cls(place, device_at(place).borrow(address, size), dtype, shape, is_foreign=True)

    def address(self) -> int:
        _blocks[self.block.address] = self.block
        return self.block.address

    def numpy(self) -> Array:
        self._await_owner()
        array = np.empty(self.shape, self.dtype)
        self.block.download(array)
        return array

    def write(self, array: Array) -> None:
        self._await_owner()
        self.block.upload(np.require(array, self.dtype, "C"))

    def _await_owner(self) -> None:
        """Its streams are not ours, and only a wait for the whole device covers them."""
        if not self.is_foreign:
            return
        cuda = ctypes.CDLL("libcuda.so.1")
        device, context = ctypes.c_int(), ctypes.c_void_p()
        code = (
            cuda.cuDeviceGet(ctypes.byref(device), self.place.number)
            or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
            or cuda.cuCtxPushCurrent_v2(context)
        )
        if code == 0:
            code = cuda.cuCtxSynchronize()
            cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
            cuda.cuDevicePrimaryCtxRelease_v2(device)
        if code != 0:
            raise Error(f"waiting for CUDA device {self.place.number} failed with error {code}")
