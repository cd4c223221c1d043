"""How a server is started, configured and stopped."""

import json
import re
import signal
import threading
from contextlib import closing

import pytest
from kserve_models import (
    gate_output,
    gate_request,
    held,
    output_of,
    raw_post,
    receive,
    send,
    wait_for,
    write_gate,
)
from mock_hub import MockHub
from serving import Server, wait_until

INFER = "/v2/models/gate/infer"


@pytest.fixture
def gate(tmp_path):
    return write_gate(tmp_path / "gate.onnx")


def test_the_verb_may_be_left_out(gearshift, gate, tmp_path):
    gate.rename(tmp_path / "a@b")
    with Server(
        [gearshift.program, "serve", "gate=a@b", "--port", 0, "--json"], cwd=tmp_path
    ) as server:
        assert output_of(server.post(INFER, gate_request())) == gate_output()
        assert server.log() == f"info: ready at {server.url} with gate\n"
        assert server.stop() == 0
        result = json.loads(server.output())
    assert (result["address"], result["models"], result["unfinished"]) == (server.url, ["gate"], 0)
    assert "Usage: gearshift serve MODEL..." in gearshift("serve", "--help").stdout
    assert "serve [http]" in gearshift("--help").stdout
    assert "serve needs MODEL" in gearshift.refusal("serve")
    for before in (["serve"], ["serve", "http"], ["serve", "m.onnx"]):
        assert "--max-queue" in gearshift("__complete", *before, "--max-q").stdout
        assert gearshift("__complete", *before, "").stdout == "paths\n"


def test_a_pipeline_gives_each_model_its_own_settings(gearshift, gate, tmp_path):
    (tmp_path / "serve.yaml").write_text("""
        version: 1
        steps:
          - uses: serve.http@1
            with:
              model: [gate=gate.onnx, org/other:v2=gate.onnx]
              model_option: ["gate:max_queue=1", "org/other:v2:ge.compileHybridMode=0",
                             "org/other:v2:gear=rows=1,width=2", "org/other:v2:gear=rows=1,width=3"]
              port: 0
              threads: 1
              api_key: sk-hidden
    """)
    gearshift("plugins", "lock", "serve.yaml")
    command = [gearshift.program, "run", tmp_path / "serve.yaml", "--json", "--verbose"]
    with Server(command, cwd="/", key="sk-hidden") as server:
        with held(server):
            assert server.post(INFER, gate_request()).status == 429
            other = "/v2/models/org%2Fother:v2/infer"
            answers = [server.post(other, gate_request([[1] * width])) for width in (2, 3, 4)]
            assert [answer.status for answer in answers] == [200, 200, 400]
        assert server.stop() == 0
        shown = server.log() + server.output() + (tmp_path / "serve.yaml.lock").read_text()
    assert "sk-hidden" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gate.onnx"], "two models are named 'gate'"),
        (["=gate.onnx"], "a model's name is 1 to 256 bytes"),
        (["b="], "the path is empty"),
        (["missing.onnx"], "model 'missing"),
        (["--model-option", "gat:threads=1"], "no model is named 'gat'"),
        (["--model-option", "gate:thread=1"], "did you mean"),
        (["--model-option", "threads=1"], "NAME:OPTION=VALUE"),
        (["--host", "a b"], "not an IP address"),
        (["--allow-origin", "app.example"], "not an origin"),
    ],
)
def test_mistakes_are_named(gearshift, gate, arguments, message):
    assert message in gearshift.refusal("serve", gate, "--port", 0, *arguments)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains(serve, gate, how):
    request = raw_post(gate_request(), headers="Expect: 100-continue\r\n")
    with serve(gate, "--threads", 1) as server, server.connect():
        with held(server):
            queued, unsent = send(server, raw_post(gate_request())), send(server, request[:-5])
            assert unsent.recv(100).startswith(b"HTTP/1.1 100")
            wait_for(server, "num_requests_waiting", 1)
            server.process.send_signal(how)
            wait_until(lambda: server.get("/v2/health/ready").status == 503)
            server.process.send_signal(signal.SIGTERM)  # As `timeout` does.
            assert server.get("/v2/health/live").status == 200
            refused = server.post(INFER, gate_request())
            assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            unsent.sendall(request[-5:])
        with queued, unsent:
            assert output_of(receive(queued)) == output_of(receive(unsent)) == gate_output()
        assert server.process.wait(60) == 0


@pytest.mark.parametrize(("seconds", "then"), [(0.1, signal.SIGTERM), (3600, signal.SIGINT)])
def test_a_drain_ends_with_its_time_or_with_ctrl_c(serve, gate, seconds, then):
    with serve(gate, "--drain-timeout", seconds, "--json") as server, held(server) as running:
        with send(server, raw_post(gate_request())) as queued:
            wait_for(server, "num_requests_waiting", 1)
            server.process.terminate()
            if then == signal.SIGINT:
                wait_until(lambda: server.get("/health").status == 503)
                server.process.send_signal(then)
            assert receive(running).status == receive(queued).status == 503
        assert server.process.wait(60) == 0
        assert json.loads(server.output())["unfinished"] == 2


@pytest.mark.parametrize("is_stopped", [False, True])
def test_health_answers_while_a_model_loads(serve, gate, root, tmp_path, is_stopped):
    hub, may_answer = MockHub("some/chat"), threading.Event()
    hub.publish({path.name: path.read_bytes() for path in (root / "configs/tiny-chat").iterdir()})

    def stall(*_):
        may_answer.wait(120)

    hub.faults.append(stall)
    env = {"HF_HOME": tmp_path, "HF_ENDPOINT": hub.endpoint, "HF_HUB_OFFLINE": "0", "no_proxy": "*"}
    with closing(hub), serve(gate, "some/chat", "--verbose", env=env, wait=False) as server:
        wait_until(lambda: hub.requests)
        server.host, server.port = (
            "127.0.0.1",
            int(re.search(r"listening on \S+:(\d+)", server.log())[1]),
        )
        assert server.get("/v2/health/live").status == 200
        for path in ("/health", "/v2/health/ready", "/v2/models/some/chat/ready"):
            assert server.get(path).status == 503
        assert server.post("/v1/completions", {"model": "some/chat", "prompt": "a"}).status == 503
        assert output_of(server.post(INFER, gate_request())) == gate_output()
        assert "ready at" not in server.log()
        if is_stopped:
            assert server.stop() == 0
        else:
            may_answer.set()
            wait_until(lambda: server.get("/health").status == 200)
    may_answer.set()
