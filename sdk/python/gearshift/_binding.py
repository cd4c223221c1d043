"""ONNX Runtime's IOBinding: a run's inputs, and the memory that its outputs go to."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gearshift._devices import DeviceArray, Place
from gearshift._errors import FailedPreconditionError, InvalidArgumentError
from gearshift._model import Model, Target
from gearshift._ports import wrong_type
from gearshift._values import OrtValue, Tensor

if TYPE_CHECKING:
    from gearshift._session import Session


class IOBinding:
    """Bound memory must last as long as runs use it. A binding serves one run at a time."""

    def __init__(self, session: "Session") -> None:
        self._loader = session._loader
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | Place | None] = {}  # Or where a new one is made.
        self._results: list[OrtValue] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._loader.model.input_named(name)
        is_wrapped = isinstance(arr_on_cpu, OrtValue)
        self._inputs[name] = arr_on_cpu._contents if is_wrapped else arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Iterable[int],
        buffer_ptr: int,
    ) -> None:
        place = Place.named(device_type, device_id)
        self.bind_ortvalue_input(name, OrtValue._at(buffer_ptr, place, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        model, tensor = self._loader.model, ortvalue._tensor()
        port = model.outputs[model.output_number(name)]
        if port.is_sequence or port.is_optional:
            raise InvalidArgumentError(f"'{name}' is {port.type}; bind it without memory")
        if tensor.dtype != port.dtype:
            raise wrong_type(port, tensor.dtype)
        if isinstance(tensor, np.ndarray) and not tensor.flags.writeable:
            raise InvalidArgumentError(f"the array for output '{name}' is read-only")
        self._outputs[name], self._results = ortvalue, None

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Iterable[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run makes a new value on that device."""
        place = Place.named(device_type, device_id)
        if buffer_ptr is None:
            self._loader.model.output_number(name)
            self._outputs[name], self._results = place, None
        elif element_type is None or shape is None:
            raise InvalidArgumentError("a buffer_ptr needs its element_type and its shape")
        else:
            self.bind_ortvalue_output(name, OrtValue._at(buffer_ptr, place, element_type, shape))

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs, self._results = {}, None

    def synchronize_inputs(self) -> None:
        """Nothing is left to wait for: each copy, and each run, is complete when it returns."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        if self._results is None:
            raise FailedPreconditionError("no run has succeeded since the outputs were bound")
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            np.array(value) if value.is_tensor() else value._contents
            for value in self.get_outputs()
        ]

    def _run(self, run_options: object) -> None:
        if not self._outputs:
            raise InvalidArgumentError("bind at least one output")
        self._results = None
        targets = {
            name: bound._tensor() if isinstance(bound, OrtValue) else bound
            for name, bound in self._outputs.items()
        }
        model = self._loader.model_for(_places(self._inputs), _places(targets))
        outputs = model.run(
            model.arguments(self._inputs), self._in_place(model, targets), run_options
        )
        self._results = [
            _delivered(name, outputs[number], bound, model.outputs[number].type)
            for name, bound in self._outputs.items()
            for number in [model.output_number(name)]
        ]

    def _in_place(
        self, model: Model, targets: dict[str, Tensor | Place | None]
    ) -> dict[int, Target]:
        """Kernels write into bound memory, unless that would overwrite something else."""
        taken, chosen = list(self._inputs.values()), {}
        for name, target in targets.items():
            if isinstance(target, np.ndarray | DeviceArray):
                if not any(_overlap(target, other) for other in taken):
                    chosen[model.output_number(name)] = target
                taken.append(target)
        return chosen


def _places(bound: dict[str, Any]) -> dict[str, Place]:
    """Of those that could stay on their device."""
    places = {}
    for name, value in bound.items():
        if isinstance(value, Place):
            places[name] = value
        elif isinstance(value, DeviceArray) and not value.is_foreign:
            places[name] = value.place
    return places


def _overlap(a: Tensor, b: Any) -> bool:
    if isinstance(a, DeviceArray) or isinstance(b, DeviceArray):
        return isinstance(a, DeviceArray) and isinstance(b, DeviceArray) and a.block is b.block
    return bool(np.may_share_memory(a, b)) if hasattr(b, "dtype") else False


def _delivered(name: str, result: Any, bound: OrtValue | Place | None, data_type: str) -> OrtValue:
    value = OrtValue(result, data_type)
    if isinstance(bound, OrtValue):
        if value.shape() != bound.shape():
            raise InvalidArgumentError(
                f"output '{name}' has the shape {value.shape()}, but is bound to {bound.shape()}"
            )
        if not _overlap(bound._tensor(), result):
            bound.update_inplace(value)
        return bound
    if not value.is_tensor() or getattr(result, "place", None) == bound:
        return value
    return OrtValue(value.numpy() if bound is None else DeviceArray.copy_of(value.numpy(), bound))
