"""Converts between the names of types in ONNX Runtime, ONNX, NumPy and torch."""

from typing import Any

from gearshift import InvalidArgumentError, Port, Session
from gearshift._types import NUMBERS, dtype_of, tensor_type

_NAMES = {tensor_type(name): name for name in NUMBERS}


def _name_of(ort_type: str) -> str:
    if ort_type not in _NAMES:
        raise InvalidArgumentError(f"{ort_type} is not the type of a tensor")
    return _NAMES[ort_type]


def _type_among(ports: list[Port], name: str) -> str:
    types = {port.name: port.type for port in ports}
    if name not in types:
        raise InvalidArgumentError(f"'{name}' is not among {list(types)}")
    return types[name]


def _ports_of(session: Session) -> list[Port]:
    return [*session.get_inputs(), *session.get_outputs()]


def _torch_type(name: str) -> Any:
    import torch

    return getattr(torch, name)


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: Session, name: str) -> str:
        return _type_among(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: Session, name: str) -> str:
        return _type_among(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return dtype_of(_name_of(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(_name_of(ort_type))

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return NUMBERS[_name_of(ort_type)]

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(dtype_of(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return dtype_of(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_numpy_type_map(ort_session: Session) -> dict[str, Any]:
        return {port.name: port.dtype.type for port in _ports_of(ort_session)}

    @staticmethod
    def get_io_torch_type_map(ort_session: Session) -> dict[str, Any]:
        return {port.name: _torch_type(port.element_type) for port in _ports_of(ort_session)}

    @staticmethod
    def get_io_onnx_type_map(ort_session: Session) -> dict[str, int]:
        return {port.name: NUMBERS[port.element_type] for port in _ports_of(ort_session)}
