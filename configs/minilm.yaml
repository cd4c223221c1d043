# Embeds sentences with the published all-MiniLM-L6-v2. `./dev minilm` downloads the model and runs
# this file; `--set model=PATH` uses a copy elsewhere. tools/make_minilm_requests.py has the text.
version: 1
vars:
  model: ../downloads/minilm/onnx/model.onnx
  out: ${cwd}/out
steps:
  - id: embed
    uses: model.infer@1
    with:
      model: ${vars.model}
      gear:
        - batch_size=1,sequence_length=16
        - batch_size=4,sequence_length=32
      data:
        - minilm-requests/question # Padded to the first gear.
        - minilm-requests/passages # Padded to the second.
        - minilm-requests/unpadded # Fits neither, so it falls back.
      output: ${vars.out}/minilm
