"""Writes case/: a model that the backend shares with the CPU, inputs and the expected output.

Run it again to cover more kernels. It needs the packages numpy and onnx.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
layer (int64[n] ids, float[3] shift) => (float[n, 2] y)
<float[4, 3] table = {1, 2, 3, -1, 0, 1, 0.5, 0.25, -2, 4, -3, 0},
 float[3, 2] weight = {0.1, -0.2, 0.3, 0.1, -0.1, 0.2}> {
  rows = Gather(table, ids)
  shifted = Add(rows, shift)
  product = MatMul(shifted, weight)
  y = Softmax(product)
}
"""

model = onnx.parser.parse_model(MODEL)
inputs = {"ids": np.array([2, 0, 3, 0], np.int64), "shift": np.array([1, -1, 0.5], np.float32)}
(expected,) = ReferenceEvaluator(model).run(None, inputs)

folder = Path(__file__).parent / "case"
(folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
onnx.save(model, folder / "model.onnx")
for name, array in {**inputs, "output_0": expected}.items():
    np.save(folder / f"test_data_set_0/{name}.npy", array)
