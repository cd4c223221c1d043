"""Models and requests for the tests of the server."""

import json
from contextlib import contextmanager
from http.client import HTTPResponse

import numpy as np
from graph_writer import GraphWriter
from serving import Answer, wait_until

TABLE = np.arange(8, dtype=np.float32) * 100
ENDLESS = 2**62


def write_gate(path):
    """y = 2 x + TABLE[id], row by row, after a loop of as many turns as the rows' largest."""
    g = GraphWriter()
    x = g.input("x", ["rows", "width"])
    ids = g.input("id", ["rows"], np.int64)
    turns = g.input("turns", ["rows"], np.int64)
    body = g.nested()
    body.input("turn", [], np.int64)
    go_on = body.Identity(body.input("go_on", [], bool))
    value = body.Abs(body.input("value", []))
    body = body.as_body([(go_on, bool), (value, np.float32)])
    two = g.Loop(g.ReduceMax(turns, keepdims=0), True, 2.0, body=body)
    g.Add(g.Mul(x, two), g.Unsqueeze(g.Gather(TABLE, ids), [1]))
    g.graph.node[-1].output[0] = "y"
    return g.save_model(path, ["y"])


def tensor(name, array, datatype):
    return {"name": name, "shape": array.shape, "datatype": datatype, "data": array.tolist()}


def gate_request(x=((1, 2),), index=1, turns=0):
    x = np.asarray(x, np.float32)
    inputs = [tensor("x", x, "FP32")]
    for name, value in {"id": index, "turns": turns}.items():
        inputs.append(tensor(name, np.full(len(x), value), "INT64"))
    return {"inputs": inputs}


def gate_output(x=((1, 2),), index=1):
    return (2 * np.asarray(x, np.float32) + TABLE[index]).tolist()


def output_of(answer):
    assert answer.status == 200, answer.body
    (output,) = answer.json()["outputs"]
    return np.reshape(np.asarray(output["data"], np.float32), output["shape"]).tolist()


def raw_post(body, path="/v2/models/gate/infer", headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    )
    return head.encode() + body


def send(server, data):
    """Returns the open socket."""
    client = server.connect()
    client.sendall(data)
    return client


def receive(client, method="GET"):
    response = HTTPResponse(client, method=method)
    response.begin()
    return Answer(response.status, response.headers, response.read())


def exchange(server, data):
    with send(server, data) as client:
        return receive(client)


def wait_for(server, metric, value):
    wait_until(lambda: server.metric(metric, model_name="gate") == value)


@contextmanager
def held(server):
    """Keeps the gate busy with an endless request, whose client then leaves."""
    key = f"Authorization: Bearer {server.key}\r\n"
    with send(server, raw_post(gate_request(turns=ENDLESS), headers=key)) as client:
        wait_for(server, "num_requests_running", 1)
        yield client
