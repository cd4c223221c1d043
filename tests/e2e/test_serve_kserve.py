"""KServe's protocol: Triton's own client, tensors of each type, bad requests, and batches."""

import json

import ml_dtypes
import numpy as np
import onnxruntime as ort
import pytest
import tritonclient.http as triton
from graph_writer import GraphWriter
from kserve_models import (
    ENDLESS,
    gate_output,
    gate_request,
    held,
    output_of,
    raw_post,
    receive,
    send,
    tensor,
    wait_for,
    write_gate,
)
from tritonclient.utils import InferenceServerException

TYPES = {"BOOL": bool, "FP16": np.float16, "FP32": np.float32, "FP64": np.float64}
TYPES |= {f"{u}INT{n}": f"{u.lower()}int{n}" for u in ("", "U") for n in (8, 16, 32, 64)}


def write_echo(path):
    g = GraphWriter()
    for name, dtype in (TYPES | {"BF16": ml_dtypes.bfloat16}).items():
        g.Identity(g.input(name, ["rows", "width"], dtype))
        g.graph.node[-1].output[0] = f'{name} "again"'
    return g.save_model(path, [node.output[0] for node in g.graph.node])


def write_filler(path):
    g = GraphWriter()
    filled = g.Expand(g.input("value", []), g.input("shape", [2], np.int64))
    return g.save_model(path, [filled])


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory, tiny_moe):
    folder = tmp_path_factory.mktemp("models")
    models = [
        write(folder / f"{write.__name__[6:]}.onnx")
        for write in (write_gate, write_echo, write_filler)
    ]
    options = ("--threads", 1, "--model-option", "gate:max_batch=6")
    with serve(*models, f"team/moe={tiny_moe / 'model.onnx'}", *options) as running:
        yield running


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"{server.host}:{server.port}") as opened:
        yield opened


def triton_input(name, array, datatype, is_binary):
    given = triton.InferInput(name, list(array.shape), datatype)
    given.set_data_from_numpy(array, binary_data=is_binary)
    return given


def test_tritons_client_reads_the_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("team/moe")
    assert client.is_model_ready("team/moe", "1")
    assert not client.is_model_ready("team/moe", "2")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("gate", "1")["inputs"] == [
        {"name": "x", "datatype": "FP32", "shape": [-1, -1]},
        {"name": "id", "datatype": "INT64", "shape": [-1]},
        {"name": "turns", "datatype": "INT64", "shape": [-1]},
    ]
    assert client.get_model_config("gate")["output"][0]["data_type"] == "TYPE_FP32"
    names = [model["name"] for model in client.get_model_repository_index()]
    assert names == ["gate", "echo", "filler", "team/moe"]
    with pytest.raises(InferenceServerException, match=r"\[404\].*no model 'other'"):
        client.infer("other", [])


@pytest.mark.parametrize("is_binary", [False, True])
def test_tritons_client_gets_onnx_runtimes_outputs(client, tiny_moe, is_binary):
    names = ("attention_mask", "input_ids")
    feed = {name: np.load(tiny_moe / f"test_data_set_2/{name}.npy") for name in names}
    session = ort.InferenceSession(tiny_moe / "model.onnx")
    name = session.get_outputs()[0].name
    inputs = [triton_input(key, array, "INT64", is_binary) for key, array in feed.items()]
    wanted = [triton.InferRequestedOutput(name, binary_data=is_binary)]
    result = client.infer("team/moe", inputs, outputs=wanted, request_id='a "b"')
    assert result.get_response()["id"] == 'a "b"'
    assert ("data" not in result.get_output(name)) == is_binary
    np.testing.assert_allclose(result.as_numpy(name), session.run([name], feed)[0], atol=1e-4)


def samples_of(dtype, rng):
    """Random bits, which for floats bring subnormals, and the type's extremes."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random((3, 5)) < 0.5
    values = np.frombuffer(rng.bytes(303 * dtype.itemsize), dtype).copy()
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    values[:3] = limits.min, limits.max, -0.0
    return np.where(np.isfinite(values), values, 1).reshape(3, -1)


@pytest.mark.parametrize("seed", range(4))
def test_each_type_comes_back_exactly_in_any_mix_of_json_and_binary(client, seed):
    rng = np.random.default_rng(seed)
    arrays = {name: samples_of(dtype, rng) for name, dtype in TYPES.items()}
    names = rng.permutation(list(TYPES)).tolist()
    inputs = [triton_input(name, arrays[name], name, rng.random() < 0.5) for name in names]
    arrays["BF16"] = np.float32([[1.5, -(2.0**100), 0.0]])
    inputs.append(triton_input("BF16", arrays["BF16"], "BF16", True))
    wanted = [
        triton.InferRequestedOutput(f'{name} "again"', name == "BF16" or rng.random() < 0.5)
        for name in arrays
    ]
    result = client.infer("echo", inputs, outputs=wanted)
    for name, array in arrays.items():
        assert result.as_numpy(f'{name} "again"').tobytes() == array.tobytes(), name


def echo(server, datatype, data):
    inputs = [tensor(name, np.zeros((0, 1)), name) for name in [*TYPES, "BF16"] if name != datatype]
    inputs.append({"name": datatype, "datatype": datatype, "shape": [1, len(data)], "data": data})
    body = {"inputs": inputs, "outputs": [{"name": f'{datatype} "again"'}], "id": None, "new": 1}
    return server.post("/v2/models/echo/infer", body)


@pytest.mark.parametrize(
    ("datatype", "dtype"), [("FP16", np.float16), ("BF16", ml_dtypes.bfloat16)]
)
def test_numbers_are_rounded_as_numpy_does_and_nan_stays_valid_json(server, datatype, dtype):
    data = [
        *np.random.default_rng(0).normal(size=200).astype(np.float32).tolist(),
        1e-7,
        1.00390625,
    ]
    data += ["NaN", "Infinity", "-Infinity"]
    reply = json.loads(echo(server, datatype, data).body, parse_constant=pytest.fail)
    expected = np.float32(data).astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(np.float32(reply["outputs"][0]["data"]), expected)


@pytest.mark.parametrize(
    ("datatype", "value"),
    [("UINT8", 256), ("UINT64", -1), ("INT64", 2**63), ("INT32", 0.5), ("BOOL", 2), ("FP32", None)],
)
def test_a_value_that_its_type_cannot_hold_is_refused(server, datatype, value):
    answer = echo(server, datatype, [1, value])
    assert answer.status == 400
    assert f"element 1 is not a value of {datatype}" in answer.json()["error"]


def changed(**members):
    request = gate_request()
    request["inputs"][0] |= members
    return request


def with_binary(size, tail, length=None):
    text = json.dumps(changed(data=None, parameters={"binary_data_size": size})).encode()
    return raw_post(
        text + tail, headers=f"Inference-Header-Content-Length: {length or len(text)}\r\n"
    )


BAD = [
    (raw_post(changed(shape=[-1, 2])), "whole number from 0"),
    (raw_post(changed(shape=[2**62, 4])), "too large"),
    (raw_post(changed(shape=[2**20, 2**20], data=[1])), "has 1 items"),
    (raw_post(changed(shape=[0, 2**40], data=[])), "too large"),
    (raw_post(changed(shape=[1] * 100)), "axes"),
    (raw_post(changed(shape=[2])), "the model takes [?,?]"),
    (raw_post(changed(data=[1, 2, 3, 4])), "has 4 items"),
    (raw_post(changed(data=[[1], [2]])), "has 1 items"),
    (raw_post(changed(data=[[[1, 2]]])), "not a value"),
    (raw_post(changed(datatype="BYTES")), "the model takes FP32"),
    (raw_post(changed(name="z")), "no input 'z'"),
    (raw_post(changed(name="id", datatype="INT64", shape=[1], data=[1])), "given twice"),
    (raw_post(changed(parameters={"shared_memory_region": "r"})), "not supported"),
    (raw_post(gate_request() | {"outputs": [{"name": "y"}] * 2}), "twice"),
    (raw_post({"inputs": gate_request()["inputs"][1:]}), "'x' is missing"),
    (raw_post({"inputs": [7]}), '"name" is missing'),
    (raw_post([]), "JSON object"),
    (raw_post(b""), "malformed JSON"),
    (raw_post(b'{"id": "\xff"}'), "malformed JSON"),
    (raw_post(b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"), "malformed JSON"),
    (with_binary(16, bytes(16)), "its shape takes 8"),
    (with_binary(8, bytes(7)), "only 7 left"),
    (with_binary(8, bytes(16)), "belong to no input"),
    (with_binary(-8, bytes(8)), "whole number from 0"),
    (with_binary(8, bytes(8), length=10**6), "Inference-Header-Content-Length"),
    (with_binary(8, bytes(8), length=-1), "Inference-Header-Content-Length"),
]


def test_bad_requests_get_400_and_their_batch_mates_are_exact(server):
    """Triton once died of a size of -1, and let surplus data spill into a neighbour."""
    with held(server):
        before = send(server, raw_post(gate_request([[3, 4]])))
        for request, message in BAD:
            with send(server, request) as client:
                answer = receive(client)
            assert (answer.status, message in answer.json()["error"]) == (400, True), answer.body
        after = send(server, with_binary(8, np.float32([5, 6]).tobytes()))
        wait_for(server, "num_requests_waiting", 2)
    with before, after:
        assert output_of(receive(before)) == gate_output([[3, 4]])
        assert output_of(receive(after)) == gate_output([[5, 6]])


@pytest.mark.parametrize("shape", [[2**20, 2**20], [2**40, 2**40], [2**15, 2**15], [-1, 2]])
def test_a_request_for_huge_outputs_is_the_clients_fault(server, shape):
    inputs = [tensor("value", np.float32(1), "FP32"), tensor("shape", np.int64(shape), "INT64")]
    assert server.post("/v2/models/filler/infer", {"inputs": inputs}).status == 400


def run_queued(server, requests):
    """The answers to requests that all wait together, and how many runs gave them."""
    with held(server):
        runs = server.metric("inference_exec_count", model_name="gate")
        clients = []
        for request in requests:
            clients.append(send(server, raw_post(request)))
            wait_for(server, "inference_pending_request_count", len(clients))
    answers = [receive(client) for client in clients]
    for client in clients:
        client.close()
    return answers, server.metric("inference_exec_count", model_name="gate") - runs


def test_like_rows_run_together_up_to_the_limit(server):
    rng = np.random.default_rng(0)
    shapes = [(1, 2), (2, 3), (3, 2), (7, 2), (2, 2), (1, 3), (1, 2)]
    cases = [(rng.normal(size=shape), index) for index, shape in enumerate(shapes)]
    answers, runs = run_queued(server, [gate_request(*case) for case in cases])
    assert [output_of(answer) for answer in answers] == [gate_output(*case) for case in cases]
    assert runs == 4  # Of 1 + 3 + 2, 2 + 1, 7 and 1 rows.


def test_a_request_that_fails_in_a_batch_fails_alone(server):
    answers, _ = run_queued(server, [gate_request(index=index) for index in (2, 99, 3)])
    assert [answer.status for answer in answers] == [200, 400, 200]
    assert output_of(answers[2]) == gate_output(index=3)


def test_a_batch_is_stopped_once_all_its_clients_have_left(server):
    with held(server):
        clients = [send(server, raw_post(gate_request(turns=ENDLESS))) for _ in range(2)]
        wait_for(server, "num_requests_waiting", 2)
    wait_for(server, "num_requests_running", 2)
    for client in clients:
        client.close()
    wait_for(server, "num_requests_running", 0)


def test_nothing_is_batched_unless_rows_are_said_to_be_independent(serve, tmp_path):
    with serve(write_gate(tmp_path / "gate.onnx"), "--threads", 1) as server:
        assert run_queued(server, [gate_request()] * 3)[1] == 3
        assert server.metric("inference_request_success") == 3
        assert server.metric("e2e_request_latency_seconds_count") == 3
        assert server.metric("http_requests_total", handler="/v2/models/*/infer", status=200) == 3


def test_a_model_without_rows_cannot_be_batched(gearshift, tmp_path):
    model = write_filler(tmp_path / "filler.onnx")
    message = gearshift.refusal("serve", model, "--port", 0, "--max-batch", 4)
    assert "max_batch needs an open first size" in message


def test_an_input_without_a_rank_takes_any(serve, tmp_path):
    g = GraphWriter()
    with serve(g.save_model(tmp_path / "neg.onnx", [g.Neg(g.input("x", None))])) as server:
        for x in (np.float32(3), np.ones((2, 1, 3), np.float32)):
            answer = server.post("/v2/models/neg/infer", {"inputs": [tensor("x", x, "FP32")]})
            assert output_of(answer) == (-x).tolist()


def test_a_model_that_gives_a_sequence_is_refused(gearshift, tmp_path):
    g = GraphWriter()
    model = g.save_model(tmp_path / "m.onnx", [g.SequenceConstruct(g.input("x", [2]))])
    assert "KServe carries only tensors" in gearshift.refusal("serve", model, "--port", 0)
