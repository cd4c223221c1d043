"""Writes case/: a model that uses the operator, an input and the expected output.

Run it again when the operator changes. It needs the packages numpy and onnx.
"""

from pathlib import Path

import numpy as np
import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17, "org.example" : 1]>
clip (float[rows, 4] x) => (float[rows, 4] y) {
  y = org.example.SoftClip <limit = 2.0> (x)
}
"""

x = np.linspace(-6, 6, 12, dtype=np.float32).reshape(3, 4)
data = Path(__file__).parent / "case/test_data_set_0"
data.mkdir(parents=True, exist_ok=True)
onnx.save(onnx.parser.parse_model(MODEL), data.parent / "model.onnx")
np.save(data / "x.npy", x)
np.save(data / "output_0.npy", 2 * np.tanh(x / 2))
