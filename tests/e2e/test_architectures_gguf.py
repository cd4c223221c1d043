"""GGUF's keys, tensor names and order of rows."""

import numpy as np
import pytest
import small_checkpoints as small
from small_gguf import write_gguf
from test_architectures import assert_as_transformers, load

from gearshift import Error


@pytest.mark.parametrize("name", ["llama", "granitemoe"])
def test_a_gguf_file_matches_transformers(tmp_path, name):
    assert_as_transformers(small.decode(load(write_gguf(name, tmp_path / "a.gguf"))), name)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architecture": "rwkv7"}, "'rwkv7' is not supported"),
        ({"keys": {"attention.max_alibi_bias": 8.0}}, "attention.max_alibi_bias is not handled"),
        ({"keys": {"rope.scaling.type": "spiral"}}, "'spiral'"),
        ({"keys": {"rope.dimension_count": "all"}}, "rope.dimension_count must be a number"),
        ({"keys": {"attention.head_count_kv": [2, 1]}}, "num_key_value_heads must be a number"),
        ({"tensors": {"blk.0.attn_q_norm.weight": np.ones(10)}}, "attn_q_norm.weight has no use"),
        ({"tensors": {"rope_freqs.weight": np.ones(4)}}, "must list 5 numbers"),
    ],
)
def test_what_is_not_handled_is_refused_by_name(tmp_path, changes, cause):
    with pytest.raises(Error, match=cause):
        load(write_gguf("llama", tmp_path / "a.gguf", **changes))
