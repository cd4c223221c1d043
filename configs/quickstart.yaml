# Run, observe, shift. A small mixture of experts runs on its gears while its routers are watched;
# the load gives a plan; two ranks run the model again with that plan; and a report shows the gain.
# Last, a tiny checkpoint answers a question.
version: 1
vars:
  out: ${cwd}/out
steps:
  - id: infer
    uses: model.infer@1
    with:
      model: tiny-moe/model.onnx
      gear: &gears
        - batch=1,sequence=8
        - batch=4,sequence=16
      data:
        - tiny-moe/test_data_set_0 # 1 x 8
        - tiny-moe/test_data_set_1 # 4 x 16
        - tiny-moe/test_data_set_2 # 2 x 11 fits no gear, so it falls back.
        - tiny-moe/test_data_set_3 # 4 x 16
      record_load: ${vars.out}/quickstart/load.db
      record_replace: true
      output: ${vars.out}/quickstart/results

  # A layer has 16 experts, so 2 slots are left for copies of the hottest.
  - id: plan
    uses: hotspot.plan@1
    with:
      input: ${infer.store}
      ranks: 2
      slots: 9
      output: ${vars.out}/quickstart/placement.json

  # The same requests on two processes, compared with ONNX Runtime's outputs.
  - id: ranks
    uses: distributed.launch@1
    with:
      ranks: ${plan.ranks}
      step:
        uses: model.verify@1
        with:
          cases: [tiny-moe]
          gear: *gears
          atol: 1e-4
          expert_parallel: true
          placement: ${plan.output}

  - id: report
    uses: hotspot.report@1
    with:
      input: ${infer.store}
      placement: ${plan.output}
      output: ${vars.out}/quickstart/report.html

  # It knows a few answers by heart. Any checkpoint's folder, GGUF file or hub id can stand here.
  - id: answer
    uses: text.generate@1
    with:
      model: tiny-chat
      chat: true
      prompt: What is Gearshift?
