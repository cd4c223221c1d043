"""First inputs of the fuzz targets. Each function is given an empty folder, and yields bytes."""

import json
import struct
import zipfile
from pathlib import Path

import json_schemas
import numpy as np
import test_aicpu as aicpu
import test_hotspot_records as routes
import test_hotspot_torch as recorder
import test_hotspot_traces as ascend
import test_hotspot_trtllm as trtllm
import torch_writer
from onnx import helper
from small_models import write_tensors

ROOT = Path(__file__).resolve().parents[2]
COUNTS = np.arange(1, 25).reshape(2, 3, 4)


def encoded(content):
    if isinstance(content, Path):
        return content.read_bytes()
    if isinstance(content, dict | list):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


def files(contents):
    """In the form of files.hpp."""
    return b"\n".join(f"==> {name} <==\n".encode() + encoded(x) for name, x in contents.items())


def entries(*paths):
    """The archives unpacked, as load_target.cpp packs them again."""
    contents = {}
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            contents |= {f"{path.name}/{name}": archive.read(name) for name in archive.namelist()}
    return files(contents)


def torch_files(folder):
    path = folder / "a.pt"
    for dtype in (*torch_writer.STORAGE_CLASSES, *torch_writer.UNTYPED):
        yield entries(torch_writer.save(path, COUNTS.astype(dtype)))
    yield entries(torch_writer.save(path, torch_writer.View(np.arange(40), (2, 3), (1, 5), 3)))
    memo = torch_writer.Opcodes(b"]q\x00(h\x00K\x01M\x01\x02\x8c\x01a\x94C\x01b\x85\x86\x87e")
    yield entries(torch_writer.save(path, {"logical_count": COUNTS, "rate": 0.5, "other": memo}))
    yield files({"a.pt": torch_writer.save(path, COUNTS, zipfile.ZIP_DEFLATED)})
    names = (folder / f"expert_distribution_recorder_100.{rank}_{rank}.pt" for rank in range(2))
    ranks = [recorder.save_rank(name, rank) for rank, name in enumerate(names)]
    yield from (entries(*ranks), entries(ranks[0]))
    tokens = {"forward_pass_id": 1, "rank": 0, "topk_ids_of_layer": np.ones((2, 3, 2), "int32")}
    record = {"records": [tokens], "last_physical_to_logical_map": recorder.SLOT_MAP}
    yield entries(torch_writer.save(path, record))
    for placement in (recorder.SLOT_MAP, recorder.SLOT_MAP.tolist()):
        yield entries(torch_writer.save(path, {"physical_to_logical_map": placement}))
    yield entries(torch_writer.save(path, {"routed_experts": COUNTS - 2, "other": COUNTS}))
    np.savez(folder / "a.npz", routed_experts=COUNTS, other=COUNTS)
    yield files({"a.npz": folder / "a.npz"})
    yield files({"a.npy": write_tensors(folder, {"a.npy": COUNTS}) / "a.npy"})


def safetensors(folder):
    contents = {"meta_info.json": {"num_experts": 4, "num_experts_per_token": 2}}
    for rank in range(2):
        trtllm.write_rank(folder, rank)
        contents[f"rank{rank}.safetensors"] = folder / f"rank{rank}.safetensors"
        yield files(contents)


def tables(_folder):
    """CSV, and the JSON that goes with it or stands in for it."""
    for text in (
        "1,2,3\n4,5,6\n",
        '\ufeffsep=;\r\nTitle\r\n;0;1;total\r\nlayer 1;1.234,0;2;1236\r\nlayer 0;"3";4e1;43\r\n',
        "# note\nlayer\texpert_1\texpert_0\n0\t1\t2\n1\t3\t4\ntotal\t4\t6\n".encode("utf-16"),
        "| 1 | 2 |\n| 0 | 0 |\n",
        "0 1 2\n5 1,000 7\n",
        "step,layer,expert,n\n0,layer 1,0,5\n1,layer 1,3,7\n",
        "token,layer,expert,weight\n0,0,3,0.5\n0,0,-1,0\n1,0,3,1\n",
    ):
        yield files({"a.csv": text})
    sparse = "layer_id,expert_id,count\n0,0,5\n1,2,7\n"
    yield files({f"expert_distribution_rank{rank}.csv": sparse for rank in range(2)})
    yield files({"a.json": {"logical_count": COUNTS.tolist()}})
    yield from (files({"a.json": COUNTS.tolist()}), files({"a.json": {"load": COUNTS.tolist()}}))
    reply = {"prompt_routed_experts": (COUNTS - 2).tolist()}
    reply["choices"] = [{"routed_experts": routes.as_vllm_sends(COUNTS)}]
    for record in (
        reply,
        {"layer": 1, "topk_ids": [[0, 3], [-1, 2]]},
        {"topk_ids": [[0, 3], [1, 2]]},
        {"load": COUNTS[0].tolist()},
        {"layer": 1, "counts": [5, 0, 1, 2]},
        {"step": 1, "layer": 0, "expert": 3, "count": 5},
    ):
        yield from (files({"a.jsonl": f"{json.dumps(record)}\n" * 2}), files({"a.json": [record]}))

    devices = [{"device_id": rank, "device_expert": [rank, 2, 3]} for rank in range(2)]
    layers = [{"layer_id": i, "device_count": 2, "device_list": devices} for i in range(2)]
    placement = {"moe_layer_count": 2, "layer_list": layers}
    yield files({"decode.json": placement})
    config = json.loads((ROOT / "configs/made-up-dump/decode/model_gen_config.json").read_text())
    config |= {"num_moe_layers": 2, "num_of_experts": 4, "num_dangling_shared_experts": 0}
    dump = {f"decode/decode_{rank}.csv": "1,2,3\n4,5,6\n2,3,4\n9,8,7\n" for rank in range(2)}
    yield files(dump | {"decode/model_gen_config.json": config})
    config["eplb_expert_map_file"] = "map.json"
    yield files(dump | {"model_gen_config.json": config, "map.json": placement})


def traces(folder):
    for connected in (False, True):
        events = ascend.run(passes=1, connected=connected)
        yield files({"trace_view.json": ascend.json_events(events)})
        ascend.write_database(folder / "a.db", events)
        yield files({"ascend_pytorch_profiler_0.db": folder / "a.db"})
    yield files({"a.json": {"traceEvents": ascend.json_events(ascend.run(passes=2))}})
    trace = ascend.json_events(ascend.run(passes=1))
    yield files(
        {"rank_1/trace_view.json": trace, "b/trace_view.json": trace, "b/profiler_info_0.json": {}}
    )
    layers = [{"node_index": 3, "expert_ns": [1, 2]}]
    for count in (1, 2):
        ranks = [{"rank": rank, "moe_layers": layers} for rank in range(count)]
        yield files({"a.json": {"otherData": {"gearshift_profile": 1, "ranks": ranks}}})


def library_with(manifest):
    """The least ELF file that passes for a plugin: a note, a table of symbols and its names."""
    text = manifest + b"\0" * (4 - len(manifest) % 4)
    note = struct.pack("<3I12s", 10, len(text), 1, b"Gearshift") + text
    with Path("/proc/self/exe").open("rb") as own:
        identity, machine = struct.unpack("<16s2xH", own.read(20))
    names, first_section = b"\0gs_plugin_entry\0".ljust(24, b"\0"), 64 + 56
    first_name = first_section + 2 * 64
    sizes = (64, 56, 1, 64, 2, 0)
    return b"".join(
        [
            struct.pack("<16s2HI3QI6H", identity, 3, machine, 1, 0, 64, first_section, 0, *sizes),
            struct.pack("<2I6Q", 4, 4, first_name + len(names), 0, 0, len(note), len(note), 4),
            struct.pack("<2I4Q2I2Q", 0, 3, 0, 0, first_name, len(names), 0, 0, 1, 0),
            struct.pack("<2I4Q2I2Q", 0, 11, 0, 0, first_name, 0, 0, 0, 8, 24),
            names,
            note,
        ]
    )


def plugins(_folder):
    for name in ("distributed", "hybrid", "lowering", "model"):
        text = (ROOT / f"plugins/{name}/manifest.json").read_text()
        shared = (ROOT / "sdk/cmake/run_options.json").read_text().strip()[1:-1]
        manifest = json.loads(text.replace("@Gearshift_RUN_OPTIONS@", shared))
        for feature in manifest["features"]:
            yield encoded(manifest | {"features": [feature]})
        yield library_with(encoded(manifest | {"features": manifest["features"][:1]}))


def pipelines(_folder):
    for path in sorted(ROOT.glob("configs/*.yaml")):
        yield files({"a.yaml": path})


def gear_options(_folder):
    for text in (
        "gears=batch=1,sequence=16,mask[1]=4;batch=8,sequence=0,mask[1]=2\nge.compileHybridMode=1",
        "ge.inputShape=ids:-1,-1;mask:-1,8\nge.dynamicDims=1,2,1;4,8,4",
        "ge.inputShape=ids:-1,4\nge.dynamicBatchSize=1,2,4\nge.graph_key=key\nthreads=2",
        "ge.inputShape=image:1,3,-1,-1;scale:\nge.dynamicImageSize=8,8;4,6\ninput_format=NCHW",
        "ge.inputShape=[1~8,3],[-1,4]",
        "ge.inputShape=ids:[1~8,-1];mask:1,2",
    ):
        yield text.encode()


def requests(_folder):
    parts = [{"type": "text", "text": "Hello"}]
    schema = {"type": "json_schema", "json_schema": {"schema": {"type": "array"}}}
    for request in (
        {"prompt": "Hello", "max_tokens": 8, "stop": ["a", "bc"], "logprobs": 2, "n": 1},
        {"prompt": [1, 99], "temperature": 0.7, "top_p": 0.9, "min_p": 0.1, "seed": -1},
        {"prompt": [5], "top_k": 30, "temperature": 2, "logit_bias": {"7": -100}, "user": None},
        {"prompt": [5], "repetition_penalty": 1.1, "presence_penalty": 1, "frequency_penalty": -2},
        {"messages": [{"role": "user", "content": parts}], "tools": [], "response_format": schema},
    ):
        yield encoded(request)


def inferences(_folder):
    x = {"name": "x", "datatype": "FP32", "shape": [1, 2, 2]}
    others = [
        {"name": "ids", "datatype": "INT64", "shape": [2], "data": [2**63 - 1, 3.0]},
        {"name": "half", "datatype": "FP16", "shape": [2], "data": [0.1, "NaN"]},
        {"name": "flag", "datatype": "BOOL", "shape": [], "data": [True]},
    ]
    yield encoded({"id": "a", "inputs": [x | {"data": [[[1, 2], [3e38, -0.5]]]}, *others]})
    inputs = [x | {"parameters": {"binary_data_size": 16}}, *others]
    outputs = [{"name": "x"}, {"name": "flag", "parameters": {"binary_data": False}}]
    binary = {"inputs": inputs, "outputs": outputs, "parameters": {"binary_data_output": True}}
    yield encoded(binary) + bytes(range(17))


def http_requests(_folder):
    head = b"POST /v2/a%2Fb?model=c+d HTTP/1.1\r\nHost: [::1]:80\r\nAuthorization: Bearer key\r\n"
    yield head + b"Origin: https://app.example\r\nContent-Length: 2\r\n\r\n{}"
    yield (
        head + b"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\n{}\r\n0\r\nLate: 1\r\n\r\n" + bytes(14)
    )


def schemas(_folder):
    yield from map(encoded, json_schemas.SCHEMAS.values())


def tensor_files(folder):
    arrays = [COUNTS.astype(dtype) for dtype in ("f4", ">i8", "f2", "?")]
    for array in (*arrays, np.asfortranarray(COUNTS), np.zeros((0, 3)), np.float32(1)):
        yield encoded(write_tensors(folder, {"a.npy": array}) / "a.npy")
    yield encoded(write_tensors(folder, {"a.pb": COUNTS}) / "a.pb")
    for element in (1, 2, 7, 9, 11, 12):
        yield helper.make_tensor("typed", element, [2], [1, 0]).SerializeToString()


def task_files(_folder):
    yield from (struct.pack(f"<{len(aicpu.CODE)}i", *aicpu.CODE), aicpu.EXAMPLE.encode("utf-16"))
    yield from map(
        encoded,
        (
            f"[12:00:01] rank 3 code: {aicpu.EXAMPLE}",
            aicpu.joined(aicpu.CODE, "{:#x}", ",\n"),
            aicpu.CODE,
            aicpu.TASK,
            aicpu.WAIT,
            {"vaddr": "0x0500200000000400"},
            {"offset": 4, "max_tile_num": 2, "group": 1, "mem_type": 1},
            {"op_attrs": aicpu.TASK["op_attrs"], "expr_table": [1] * 4, "base": 11, "count": 3},
            {"word": 4, "expected_sum": 4, "reset": True},
        ),
    )


def cache_edits(_folder):
    rng = np.random.default_rng(0)
    for _ in range(200):
        yield rng.bytes(rng.integers(3, 12))
