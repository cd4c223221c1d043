# Two runs of the step in greet.c. The second takes the first one's result.
version: 1
vars:
  who: Ada
steps:
  - id: first
    uses: hello.greet@1
    with:
      name: ${vars.who}
  - id: again
    uses: hello.greet@1
    with:
      name: ${first.greeting}
      times: 2
