"""Models and requests by which tests steer a server's gears and experts."""

import json

import numpy as np
from graph_writer import GraphWriter
from serving import wait_until

EXPERTS, WIDTH, CHOICES = 8, 16, 2
KSERVE_TYPES = {"float32": "FP32", "float16": "FP16", "int64": "INT64"}


def write_steered(path, layers=2, width=WIDTH, inner=24):
    """MoE layers whose router's logits are an input."""
    g = GraphWriter()
    x, logits = g.input("x", ["tokens", width]), g.input("logits", ["tokens", EXPERTS])
    for _ in range(layers):
        up = g.random(EXPERTS, inner, width) / width**0.5
        down = g.random(EXPERTS, width, inner) / inner**0.5
        form = {"domain": "com.microsoft", "k": CHOICES, "activation_type": "relu"}
        x = g.Add(x, g.MoE(x, logits, up, "", down, **form))
    return g.save_model(path, [x])


def steered_feed(rng, hot=(), tokens=32, width=WIDTH):
    logits = rng.standard_normal((tokens, EXPERTS), np.float32)
    logits[:, list(hot)] += 2
    return {"x": rng.standard_normal((tokens, width), np.float32), "logits": logits}


def choices_of(feed):
    return np.bincount(np.argsort(-feed["logits"])[:, :CHOICES].ravel(), minlength=EXPERTS)


def inference(feed):
    """The body and the headers of a request whose tensors travel as their bits, both ways."""
    inputs = [
        {
            "name": name,
            "shape": array.shape,
            "datatype": KSERVE_TYPES[array.dtype.name],
            "parameters": {"binary_data_size": array.nbytes},
        }
        for name, array in feed.items()
    ]
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    body = head + b"".join(array.tobytes() for array in feed.values())
    return body, {"Inference-Header-Content-Length": str(len(head))}


def output_bits(server, feed, model="m"):
    answer = server.post(f"/v2/models/{model}/infer", *inference(feed))
    assert answer.status == 200, answer.body
    return answer.body[int(answer.headers["Inference-Header-Content-Length"]) :]


def live(server, model="m"):
    return next(each for each in server.get("/live").json()["models"] if each["name"] == model)


def settled_gears(server, model="m"):
    """Gears are built at low priority, which on a busy machine takes any time."""
    wait_until(lambda: not live(server, model)["gears"]["building"])
    return live(server, model)["gears"]


def completion(server, prompt, tokens, model="m", **more):
    body = {"model": model, "prompt": prompt, "max_tokens": tokens, "temperature": 0}
    answer = server.post("/v1/completions", body | {"ignore_eos": True, "logprobs": 1} | more)
    assert answer.status == 200, answer.body
    return answer.json()["choices"][0]
