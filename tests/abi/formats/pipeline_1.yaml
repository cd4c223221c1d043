# Every key of version 1. Never edit this: each later release must run it as it is.
version: 1
plugin_path: [plugins]
pins: {small.version: ">=1.0,<2"}
vars:
  load: ${cwd}/load.csv
x-shape: &shape
  ranks: 2
  slots: 2
steps:
  - uses: small.version
  - id: plan
    uses: hotspot.plan@1
    with:
      <<: *shape
      input: ${vars.load}
      output: plan-$${${version.version}}.json
