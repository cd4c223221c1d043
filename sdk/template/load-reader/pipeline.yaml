# The format is recognised from the content, so no option names the reader.
version: 1
steps:
  - uses: hotspot.show@1
    with:
      input: sample.log
