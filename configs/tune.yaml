# Gears chosen from traffic. A model runs without gears while its shapes are recorded; the gears that
# would save the most time are measured; and the model runs again on them, with a compile cache.
version: 1
vars:
  out: ${cwd}/out
steps:
  # Each run of the pipeline adds to the record.
  - id: observe
    uses: model.infer@1
    with:
      model: tiny-moe/model.onnx
      data: &requests
        - tiny-moe/test_data_set_0 # 1 x 8
        - tiny-moe/test_data_set_1 # 4 x 16
        - tiny-moe/test_data_set_2 # 2 x 11
        - tiny-moe/test_data_set_3 # 4 x 16
      record_shapes: ${vars.out}/tune/shapes.csv
      output: ${vars.out}/tune/before

  - id: tune
    uses: model.tune@1
    with:
      model: tiny-moe/model.onnx
      shapes: ${observe.shape_record}
      max_gears: 2
      seconds: 2
      output: ${vars.out}/tune/gears.yaml

  # If no gear saves measurable time, the list is empty and every request runs as before.
  - id: shifted
    uses: model.infer@1
    with:
      model: tiny-moe/model.onnx
      data: *requests
      gear: ${tune.gears}
      cache: ${vars.out}/tune/cache
      output: ${vars.out}/tune/after
