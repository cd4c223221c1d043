# Runs a model that uses the operator, and then compares with what make_case.py expects.
version: 1
vars:
  out: ${cwd}/out
steps:
  - uses: model.infer@1
    with:
      model: case/model.onnx
      data: [case/test_data_set_0]
      output: ${vars.out}/results
  - uses: model.verify@1
    with:
      cases: [case]
