"""One load of a session's model. It turns callers' values into a run's, and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gearshift import _options
from gearshift._devices import DeviceArray, Place, device_at
from gearshift._errors import InvalidArgumentError
from gearshift._native import Graph, Host
from gearshift._ports import Port, as_input, as_items, wrong_type
from gearshift._profile import Profile
from gearshift._settings import check_overrides, shrinks_memory
from gearshift._types import NAMES, Array, needs_ml_dtypes
from gearshift._values import OrtValue

Feed: TypeAlias = Mapping[str, Any]
Target: TypeAlias = Array | DeviceArray


@dataclass(frozen=True)
class Recipe:
    """All that a load needs."""

    host: Host
    path: str
    content: bytes | None
    settings: Mapping[str, object]
    fixed_sizes: Mapping[str, int]  # By the model's names for them.
    profile: Profile | None
    place: Place | None = None  # Where these ports are kept:
    device_inputs: frozenset[str] = frozenset()
    device_outputs: frozenset[str] = frozenset()

    def open(self, **more: object) -> Graph:
        on_device = {"device_inputs": self.device_inputs, "device_outputs": self.device_outputs}
        ports = {option: ",".join(sorted(names)) for option, names in on_device.items() if names}
        options = _options.as_text({**self.settings, **ports, **more})
        tracer = None if self.profile is None else self.profile.tracer
        return Graph(self.host, self.path, self.content, options, tracer)


class Model:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.graph = recipe.open()
        if recipe.fixed_sizes:
            self._add_gear_for_fixed_sizes()
        self.graph.build()
        self.inputs = self._ports(self.graph.inputs())
        self.defaults = self._ports(self.graph.defaults())
        self.outputs = self._ports(self.graph.outputs())
        self._output_numbers = {port.name: i for i, port in enumerate(self.outputs)}
        self._inputs_by_name = {port.name: port for port in (*self.inputs, *self.defaults)}
        self._readers = [(port, self._reader_of(port)) for port in self.inputs]
        self._unusual_outputs = [
            (i, port)
            for i, port in enumerate(self.outputs)
            if port.is_optional
            or needs_ml_dtypes(port.element_type)
            or port.name in recipe.device_outputs
        ]

    def input_named(self, name: str) -> Port:
        if name not in self._inputs_by_name:
            raise self._unknown_inputs([name])
        return self._inputs_by_name[name]

    def output_number(self, name: str) -> int:
        if name not in self._output_numbers:
            known = list(self._output_numbers)
            raise InvalidArgumentError(f"the model has no output {name!r}, but {known}")
        return self._output_numbers[name]

    def arguments(self, feed: Feed) -> list[Any]:
        """What the graph takes for these inputs."""
        arguments = [
            read(port, feed[port.name]) for port, read in self._readers if port.name in feed
        ]
        if len(arguments) == len(self._readers) == len(feed):
            return arguments
        if unknown := [name for name in feed if name not in self._inputs_by_name]:
            raise self._unknown_inputs(unknown)
        if missing := [p.name for p in self.inputs if p.name not in feed and not p.is_optional]:
            raise InvalidArgumentError(f"the inputs {missing} are missing")
        arguments = [read(port, feed.get(port.name)) for port, read in self._readers]
        if any(port.name in feed for port in self.defaults):
            arguments += [
                as_input(p, feed[p.name]) if p.name in feed else None for p in self.defaults
            ]
        return arguments

    def run(
        self, arguments: list[Any], targets: Mapping[int, Target], run_options: object
    ) -> list[Any]:
        """An output is written into its target if it fits there, and lies on the same side."""
        memory = self._memory_for(targets) if targets or self.recipe.device_outputs else {}
        outputs = self.graph.run(arguments, memory, run_options)
        for i, port in self._unusual_outputs:
            outputs[i] = self._output(port, outputs[i])
        if run_options is not None and shrinks_memory(run_options):
            self.graph.trim()
        return outputs

    def _unknown_inputs(self, names: list[str]) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"the model has no inputs {names}, but {list(self._inputs_by_name)}"
        )

    def _ports(self, described: list[tuple[str, int, list[Any], bool, bool, bool]]) -> list[Port]:
        fixed = self.recipe.fixed_sizes
        return [
            Port(name, NAMES[number], [fixed.get(size, size) for size in shape], *kinds)
            for name, number, shape, *kinds in described
        ]

    def _add_gear_for_fixed_sizes(self) -> None:
        """Only the opened model tells whether they leave any size open."""
        described, fixed = self.graph.inputs(), self.recipe.fixed_sizes
        names = {size for _, _, shape, *_ in described for size in shape if isinstance(size, str)}
        check_overrides(fixed, names)
        is_static = all(
            port.has_rank and all(isinstance(size, int) for size in port.shape)
            for port in self._ports(described)
        )
        if is_static and not self.recipe.settings.get("gears"):
            del self.graph
            gear = _options.gears_text({name: fixed[name] for name in sorted(names)})
            self.graph = self.recipe.open(gears=gear, **{"ge.compileHybridMode": False})

    def _reader_of(self, port: Port) -> Callable[[Port, Any], Any]:
        if port.is_sequence or port.is_optional:
            return as_items
        if port.name in self.recipe.device_inputs:
            return self._on_device
        return _with_fixed_sizes if self.recipe.fixed_sizes else as_input

    def _on_device(self, port: Port, value: Any) -> DeviceArray:
        place = self._place()
        tensor = value._contents if isinstance(value, OrtValue) else value
        if not (isinstance(tensor, DeviceArray) and self._can_use(tensor)):
            tensor = DeviceArray.copy_of(as_input(port, tensor), place)
        if tensor.dtype != port.dtype:
            raise wrong_type(port, tensor.dtype)
        _check_sizes(port, tensor.shape)
        return tensor

    def _memory_for(self, targets: Mapping[int, Target]) -> dict[int, Any]:
        memory: dict[int, Any] = {
            self._output_numbers[name]: device_at(self._place())
            for name in self.recipe.device_outputs
        }
        for i, target in targets.items():
            if i not in memory and isinstance(target, np.ndarray):
                memory[i] = target
            elif i in memory and isinstance(target, DeviceArray) and self._can_use(target):
                memory[i] = target.block
        return memory

    def _can_use(self, tensor: DeviceArray) -> bool:
        return tensor.place == self.recipe.place and not tensor.is_foreign

    def _place(self) -> Place:
        assert self.recipe.place is not None
        return self.recipe.place

    def _output(self, port: Port, given: Any) -> Any:
        if port.name in self.recipe.device_outputs:
            block, shape = given
            return DeviceArray(self._place(), block, port.dtype, shape)
        if not isinstance(given, list):
            return None if given is None else given.view(port.dtype)
        items = [item.view(port.dtype) for item in given]
        return items if port.is_sequence else items[0]

    def with_ports_on_device(self, place: Place, inputs: set[str], outputs: set[str]) -> Recipe:
        """A recipe that also keeps these there, as far as the options can name them."""

        def among(ports: list[Port], names: set[str]) -> set[str]:
            tensors = (port.name for port in ports if not (port.is_sequence or port.is_optional))
            return {name for name in tensors if name in names and not {",", "*"} & set(name)}

        return replace(
            self.recipe,
            place=place,
            device_inputs=self.recipe.device_inputs | among(self.inputs, inputs),
            device_outputs=self.recipe.device_outputs | among(self.outputs, outputs),
        )


def _with_fixed_sizes(port: Port, value: Any) -> Array:
    array = as_input(port, value)
    _check_sizes(port, array.shape)
    return array


def _check_sizes(port: Port, shape: tuple[int, ...]) -> None:
    pairs = zip(port.shape, shape, strict=False)
    if any(isinstance(fixed, int) and fixed != size for fixed, size in pairs):
        raise InvalidArgumentError(
            f"input '{port.name}' is {list(shape)}, but must be {port.shape}"
        )
