"""The tests' small checkpoints, shrunk until their settings are a good part of their bytes."""

import small_checkpoints as small
from seeds import files
from small_configs import decoder_configs, encoder_configs
from small_gguf import write_gguf

TINY = {"hidden": 8, "heads": 2, "head": 4, "inner": 2, "expert": 1, "rank": 2}


def checkpoints(folder):
    for name, config in (decoder_configs(TINY) | encoder_configs(TINY)).items():
        own = small.write(name, folder / name, dtype="F16", **config | {"vocab_size": 3})
        (own / "tokenizer.json").unlink()
        paths = sorted(path for path in own.rglob("*") if path.is_file())
        yield files({path.relative_to(own): path for path in paths})
    for name in ("llama", "granitemoe"):
        config = decoder_configs(TINY)[name] | {"vocab_size": 3}
        yield write_gguf(name, folder / f"{name}.gguf", config=config).read_bytes()
