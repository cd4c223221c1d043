"""The benchmark behind `./dev bench`: Gearshift against ONNX Runtime and OpenVINO."""
