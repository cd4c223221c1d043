"""Cases of single nodes, whose inputs are weights or come with the request."""

import numpy as np
from graph_writer import GraphWriter
from small_models import write_tensors


class NodeCase(GraphWriter):
    """Several nodes side by side in one model, which costs less than a model for each."""

    def __init__(self, opset=21, seed=0):
        super().__init__(opset, seed)
        self.feed = {}

    def fed(self, array):
        """An input whose sizes only a run tells."""
        array = np.asarray(array)
        name = f"input_{len(self.feed)}"
        self.feed[name] = array
        return self.input(name, [None] * array.ndim, array.dtype)

    def either(self, array):
        return self.fed(array) if self.rng.integers(2) else np.asarray(array)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def codes(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def like_onnx_runtime(self, folder, outputs, runs=1):
        return self.save_case(folder, outputs, [self.feed] * runs)

    def expecting(self, folder, expected):
        """`expected` maps the outputs' names to their values."""
        files = {f"input_{i}.pb": array for i, array in enumerate(self.feed.values())}
        files |= {f"output_{i}.pb": np.asarray(y) for i, y in enumerate(expected.values())}
        write_tensors(folder / "test_data_set_0", files)
        self.save_model(folder / "model.onnx", expected)
        return folder

    def refusal(self, gearshift, folder, output):
        """Why the model does not load, or the run fails."""
        case = self.expecting(folder, {output: np.float32(0)})
        return gearshift.json("model", "verify", case, status=None)["cases"][0]["reason"]
