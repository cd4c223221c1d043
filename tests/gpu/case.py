"""The one table of kernel cases. Each module in cases/ adds its list CASES."""

import importlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import onnx
from small_models import write_tensors


@dataclass(frozen=True)
class Case:
    """A small model, whose outputs on a device must be the CPU's.

    make: gives (model, feeds). The feeds are successive runs of one loaded model.
    expected: gives the outputs for a feed, where the CPU is not the right judge.
    fails: a pattern for the error with which one of the runs must fail.
    on_cpu: the operators that may stay on the CPU.
    is_large: too slow for Oclgrind and for CI. GPU_LARGE=1 runs it, and so does CUDA.
    """

    name: str
    make: Callable
    rtol: float = 1e-4
    atol: float = 1e-5
    expected: Callable | None = None
    fails: str | None = None
    on_cpu: tuple = ()
    is_large: bool = False

    def write(self, parent):
        """Writes a folder for `model verify`."""
        import gearshift

        model, feeds = self.make()
        folder = parent / self.name
        folder.mkdir(parents=True)
        onnx.save(model, folder / "model.onnx")
        cpu = None if self.expected else gearshift.Session(folder / "model.onnx", threads=1)
        weights = {weight.name for weight in model.graph.initializer}
        names = [port.name for port in model.graph.input if port.name not in weights]
        for number, feed in enumerate(feeds):
            try:
                outputs = cpu.run(None, feed) if cpu else self.expected(feed)
            except gearshift.Error:
                if self.fails is None:
                    raise
                outputs = [feed[names[0]]] * len(model.graph.output)  # Never compared.
            files = {f"input_{i}.pb": feed[name] for i, name in enumerate(names)}
            files |= {f"output_{i}.pb": output for i, output in enumerate(outputs)}
            write_tensors(folder / f"test_data_set_{number}", files)
        return folder

    def check(self, result):
        """Takes the case's entry in the result of `model verify`."""
        if self.fails is not None:
            assert re.search(self.fails, result["reason"]), f"{self.name}: {result['reason']!r}"
        else:
            assert result["status"] == "passed", f"{self.name}: {result['reason']}"
        stayed = [node for node in result["cpu_nodes"] if node["op"] not in self.on_cpu]
        assert not stayed, f"{self.name}: {stayed}"


@cache
def families():
    """All cases by their module's name; or those whose names match the pattern in GPU_CASES."""
    found = {}
    for path in sorted((Path(__file__).parent / "cases").glob("*.py")):
        cases = getattr(importlib.import_module(f"tests.gpu.cases.{path.stem}"), "CASES", [])
        if chosen := [c for c in cases if re.search(os.environ.get("GPU_CASES", ""), c.name)]:
            found[path.stem] = chosen
    return found
