# From a dump of expert load to a placement and a report. The dump has MindIE's layout and made-up
# numbers: 24 MoE layers of 64 experts on 8 ranks. The plan moves at most a quarter of them.
version: 1
vars:
  out: ${cwd}/out
steps:
  - id: import
    uses: hotspot.import@1
    with:
      path: made-up-dump
      store: ${vars.out}/hotspot/load.db
      label: made-up
      replace: true

  # MindIE's dumps leave out the dense layers.
  - id: model
    uses: hotspot.model-info@1
    with:
      store: ${import.store}
      label: made-up
      dense_layers: "0,1,2"
      layers: 27

  - id: plan
    uses: hotspot.plan@1
    with:
      input: ${import.store}
      label: made-up
      stage: decode
      ranks: 8
      slots: 8
      max_moves: 16
      output: ${vars.out}/hotspot/placement.json

  - id: report
    uses: hotspot.report@1
    with:
      input: ${import.store}
      label: made-up
      stage: decode
      placement: ${plan.output}
      output: ${vars.out}/hotspot/report.html
