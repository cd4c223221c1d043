# A small transformer encoder with two gears. The first two requests hit them, and the third falls
# back to the dynamic graph. All three are then compared with ONNX Runtime's outputs.
version: 1
vars:
  out: ${cwd}/out
steps:
  - id: infer
    uses: model.infer@1
    with:
      model: tiny-encoder/model.onnx
      gear: &gears
        - batch=1,sequence=8
        - batch=4,sequence=16
      data:
        - tiny-encoder/test_data_set_0 # 1 x 8
        - tiny-encoder/test_data_set_1 # 4 x 16
        - tiny-encoder/test_data_set_2 # 2 x 11
      output: ${vars.out}/quickstart

  - id: verify
    uses: model.verify@1
    with:
      cases: [tiny-encoder]
      gear: *gears
      atol: 1e-4
