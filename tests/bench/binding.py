"""Just enough of embed.h and hybrid.h, through ctypes, to run a float32 model in this process."""

import ctypes as c
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_TYPES: dict[np.dtype[Any], int] = {np.dtype(np.float32): 1, np.dtype(np.int64): 7}
_DTYPES = {number: dtype for dtype, number in _TYPES.items()}
_PATHS = {1: "gear", 2: "dynamic"}
_CACHE_OUTCOMES = ("off", "miss", "hit")
_GRAPH = 0


def _struct(name: str, /, **fields: Any) -> Any:
    """A struct that only C fills in may leave out members at its end."""
    return type(name, (c.Structure,), {"_fields_": list(fields.items())})


_pointer, _size, _text = c.c_void_p, c.c_size_t, c.c_char_p
_Status = _struct("gs_status", size=_size, message=_text, release=c.CFUNCTYPE(None, _pointer))
_Option = _struct("gs_option", name=_text, value=_text)
_Options = _struct("gs_options", items=c.POINTER(_Option), count=_size)
_Source = _struct("gs_model_source", size=_size, path=_text)
_Shape = _struct("gs_shape", rank=_size, sizes=c.c_int64 * 8)
_Tensor = _struct(
    "gs_tensor", type=c.c_int32, flags=c.c_uint32, shape=_Shape, handle=_pointer, offset=_size
)
_Allocate = c.CFUNCTYPE(_pointer, _pointer, _size, c.c_int32, c.POINTER(_Shape), _size)
_Allocator = _struct("gs_output_allocator", context=_pointer, allocate=_Allocate)
_Route = _struct("gs_route", path=c.c_int32, gear=c.c_int32)


def _fallible(*arguments: Any) -> Any:
    return c.CFUNCTYPE(c.POINTER(_Status), *arguments)


_Hybrid = _struct(
    "gs_hybrid",
    size=_size,
    create=_fallible(_pointer, _Options, _pointer),
    destroy=c.CFUNCTYPE(None, _pointer),
    add_graph=_fallible(_pointer, c.c_uint64, c.POINTER(_Source), _Options),
    replace_model=_pointer,
    build_graph=_fallible(_pointer, c.c_uint64, _pointer, _size),
    run_graph=_fallible(_pointer, c.c_uint64, _pointer, _size, _Allocator, c.POINTER(_Route)),
    unused=_pointer * 9,
    trim=_fallible(_pointer, c.c_uint64),
    cache_outcome=_fallible(_pointer, c.c_uint64, c.POINTER(c.c_int32)),
)
_Feature = _struct(
    "gs_feature", table=c.POINTER(_Hybrid), self=_pointer, major=c.c_uint32, minor=c.c_uint32
)
_Host = _struct(
    "gs_host",
    size=_size,
    release=_text,
    executable_path=_text,
    plugin_folders=_pointer,
    log=_pointer,
    acquire=_fallible(_pointer, _text, _text, _text, c.POINTER(_Feature)),
)


def _check(status: Any) -> None:
    if status:
        message = status.contents.message.decode(errors="replace")
        if status.contents.release:
            status.contents.release(status)
        raise RuntimeError(message)


class Graph:
    """A built model. `path` tells where its last run went."""

    def __init__(self, hybrid: Any, manager: c.c_void_p) -> None:
        self._run_graph = hybrid.run_graph
        self._cache_outcome = hybrid.cache_outcome
        self._trim = hybrid.trim
        self._manager = manager
        self._allocator = _Allocator(None, _Allocate(self._allocate))
        self._route = _Route()
        self._outputs: dict[int, Array] = {}

    @property
    def path(self) -> str:
        return _PATHS[self._route.path]

    @property
    def cache(self) -> str:
        outcome = c.c_int32()
        _check(self._cache_outcome(self._manager, _GRAPH, outcome))
        return _CACHE_OUTCOMES[outcome.value]

    def run(self, inputs: "Inputs", buffers: Mapping[int, Array] | None = None) -> list[Array]:
        """An output that has a buffer is written there, and the buffer must have room for it."""
        self._outputs = dict(buffers or {})
        tensors = inputs.tensors
        _check(
            self._run_graph(
                self._manager, _GRAPH, tensors, len(tensors), self._allocator, self._route
            )
        )
        return [self._outputs[index] for index in range(len(self._outputs))]

    def trim(self) -> None:
        _check(self._trim(self._manager, _GRAPH))

    def _allocate(self, _context: int, index: int, dtype: int, shape: Any, _bytes: int) -> int:
        if index not in self._outputs:
            sizes = shape.contents.sizes[: shape.contents.rank]
            self._outputs[index] = np.empty(sizes, _DTYPES[dtype])
        return self._outputs[index].ctypes.data


class Inputs:
    """Arrays, in the model's order, described as gs_tensors."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays = [np.asarray(array, order="C") for array in arrays]
        self.tensors = (_Tensor * len(arrays))(
            *((_TYPES[a.dtype], 0, (a.ndim, a.shape), a.ctypes.data, 0) for a in self._arrays)
        )


class Runtime:
    """A host, with the plugins beside its library. It lives as long as the process."""

    def __init__(self, library: Path) -> None:
        create_host = c.CDLL(str(library)).gs_host_create
        create_host.restype = c.POINTER(_Status)
        host = c.POINTER(_Host)()
        _check(create_host(None, c.byref(host)))
        self.release: str = host.contents.release.decode()
        self._feature = _Feature()
        interface = b"gearshift.hybrid/1"
        _check(host.contents.acquire(host, b"hybrid.manager", b"1", interface, self._feature))

    @contextmanager
    def load(self, model: Path, options: Mapping[str, str]) -> Iterator[Graph]:
        hybrid = self._feature.table.contents
        manager = c.c_void_p()
        _check(hybrid.create(self._feature.self, _Options(), c.byref(manager)))
        try:
            pairs = [(name.encode(), value.encode()) for name, value in options.items()]
            items = (_Option * len(pairs))(*pairs)
            source = _Source(c.sizeof(_Source), bytes(model))
            _check(hybrid.add_graph(manager, _GRAPH, source, _Options(items, len(items))))
            _check(hybrid.build_graph(manager, _GRAPH, None, 0))
            yield Graph(hybrid, manager)
        finally:
            hybrid.destroy(manager)
