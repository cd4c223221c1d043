"""Times each operator alone against ONNX Runtime."""
