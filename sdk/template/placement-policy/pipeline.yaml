# load.csv has a row for each MoE layer and a column for each expert. One slot is left for a copy.
version: 1
vars:
  out: ${cwd}/out
steps:
  - uses: hotspot.plan@1
    with:
      input: load.csv
      policy: "dealer"
      ranks: 2
      slots: 4
      output: ${vars.out}/placement.json
