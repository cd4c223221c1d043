# Runs the step twice. The second run takes the first one's result.
version: 1
steps:
  - id: first
    uses: starter.hello@1
  - id: again
    uses: starter.hello@1
    with:
      name: ${first.greeting}
