# The options that 0.1.0 had and later releases retired. Never edit this: each must run it as it is.
version: 1
vars:
  ranges: "[1~2,3], [1~2,3]"
steps:
  - id: flag
    uses: model.infer@1
    with:
      model: add.onnx
      data: [two]
      output: flag
      input_shape: "a:1,3;b:1,3"
      input_shape_range: ${vars.ranges}
  - id: option
    uses: model.infer@1
    with:
      model: add.onnx
      data: [two]
      output: option
      option: ["input_shape_range=a:[1~2,3];b:[1~2,3]", ge.dynamicNodeType=1]
  - id: one_stream
    uses: model.inspect@1
    with: {model: branches.onnx, option: [enable_single_stream=1, streams=2]}
  - id: two_streams
    uses: model.inspect@1
    with: {model: branches.onnx, streams: 2, option: [enable_single_stream=0]}
