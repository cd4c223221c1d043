"""Element types, by ONNX's numbers and names, and by NumPy's."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gearshift._errors import InvalidArgumentError, UnsupportedError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

_OF_NUMPY = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
_OF_ML_DTYPES = {
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
}
NAMES = _OF_NUMPY | _OF_ML_DTYPES
NUMBERS = {name: number for number, name in NAMES.items()}

_ONNX_NAMES = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0"}


def needs_ml_dtypes(name: str) -> bool:
    return name in _OF_ML_DTYPES.values()


def tensor_type(name: str) -> str:
    """As ONNX Runtime writes it, such as tensor(float)."""
    return f"tensor({_ONNX_NAMES.get(name, name.replace('_', ''))})"


def dtype_of(element_type: Any) -> DType:
    """From ONNX's number for a type, or from anything that NumPy takes for one."""
    named = NAMES.get(element_type) if isinstance(element_type, int) else element_type
    if isinstance(named, str) and needs_ml_dtypes(named):
        try:
            import ml_dtypes  # noqa: F401 (it teaches NumPy the names)
        except ImportError:
            raise UnsupportedError(f"NumPy has {named} only after: pip install ml_dtypes") from None
    try:
        dtype = None if named is None else np.dtype(named)
    except TypeError:
        dtype = None
    if dtype is None or dtype.name not in NUMBERS:
        raise InvalidArgumentError(f"{element_type!r} is not a type that a tensor can have")
    return dtype.newbyteorder("=")
