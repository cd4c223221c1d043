# The backend runs the nodes that its kernels claim, and the CPU runs the rest. The first step
# compares the outputs with those that make_case.py expects; the second tells who ran what.
version: 1
steps:
  - uses: model.verify@1
    with:
      cases: [case]
      backend: "toy"
      streams: 2
  - uses: model.inspect@1
    with:
      model: case/model.onnx
      backend: "toy"
      gear: ["n=4"]
      no_fallback: true
