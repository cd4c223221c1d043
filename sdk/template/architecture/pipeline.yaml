# Runs one request through the sample checkpoint's graph.
version: 1
vars:
  out: ${cwd}/out
steps:
  - uses: model.infer@1
    with:
      model: sample
      data: [sample/request]
      output: ${vars.out}/results
