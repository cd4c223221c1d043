"""A server records its routing, and moves experts among ranks and onto a device."""

import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import small_checkpoints as small
from live_traffic import (
    EXPERTS,
    choices_of,
    completion,
    inference,
    live,
    output_bits,
    steered_feed,
    write_steered,
)
from load_checks import shown
from placements import imbalance, write_mindie
from ranks import leaving_nothing, processes_in, use_transport
from serving import wait_until
from texts import generate

from tests.gpu.devices import require_device

ON_RANKS = ("--ranks", 2, "--threads", 1, "--verbose")
TOPICS = [[40, 41, 42] * 12, [200, 90] * 18]


@pytest.fixture(scope="module")
def steered(tmp_path_factory):
    return write_steered(tmp_path_factory.mktemp("steered") / "m.onnx")


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixture") / "m"
    return small.write("mixtral", folder, num_local_experts=EXPERTS)


def rank_ids(server):
    found = wait_until(lambda: dict(re.findall(r"rank (\d) is ready: process (\d+)", server.log())))
    return {int(rank): int(process) for rank, process in found.items()}


def rebalances(server):
    return live(server)["experts"]["rebalances"]


def send_until_rebalanced(server, send):
    """Planning has a low priority, so the traffic goes on for as long as that takes."""
    count = len(rebalances(server))

    def has_moved():
        send()
        return rebalances(server)[count:]

    return wait_until(has_moved, 300)[-1]


def placement_of(server):
    experts = live(server)["experts"]
    return np.reshape(experts["placement"], (experts["layers"], experts["ranks"], -1))


def test_one_rank_records_its_routing_for_the_page_and_as_a_store(
    serve, gearshift, steered, tmp_path
):
    feeds = [steered_feed(np.random.default_rng(n), [3], tokens=n) for n in (9, 40, 1)]
    prefill, decode = choices_of(feeds[0]) + choices_of(feeds[1]), choices_of(feeds[2])
    with serve(steered, "--record-load", tmp_path / "recorded.db") as server:
        assert server.get("/live/load?model=m").status == 404
        for feed in feeds:
            output_bits(server, feed)
        wanted = np.tile(prefill + decode, 2).tolist()
        wait_until(lambda: live(server).get("experts", {}).get("load") == wanted)
        (tmp_path / "fetched.db").write_bytes(server.get("/live/load?model=m").body)
    for store in ("fetched.db", "recorded.db"):
        assert shown(gearshift, store, "--stage", "prefill") == [prefill.tolist()] * 2
        assert shown(gearshift, store, "--stage", "decode") == [decode.tolist()] * 2


@pytest.mark.parametrize("transport", ["shared", "rma"])
def test_experts_follow_a_shift_and_even_traffic_moves_none(serve, steered, monkeypatch, transport):
    use_transport(monkeypatch, transport)
    rng = np.random.default_rng(0)
    with serve(steered, "--threads", 1) as alone, serve(steered, *ON_RANKS) as server:

        def send(hot):
            for feed in [steered_feed(rng, hot) for _ in range(8)]:
                assert output_bits(server, feed) == output_bits(alone, feed)

        for _ in range(50 if transport == "shared" else 0):
            send([])
        assert rebalances(server) == []

        for _ in range(2):
            before = placement_of(server)
            hot = before[0, 0]
            load = np.tile(choices_of(steered_feed(rng, hot, tokens=4000)), (2, 1))
            move = send_until_rebalanced(server, lambda hot=hot: send(hot))
            assert move["before"] > move["after"]
            assert 0 < move["moves"] == len(move["moved"]) <= 2 * 2
            assert imbalance(load, placement_of(server)) < imbalance(load, before) - 0.2
            send(hot)
        assert server.metric("rebalances_total") >= 2
        assert min(live(server)["experts"]["windows"][0]["rank_load"]) > 0


def test_text_has_the_same_bits_while_its_experts_move(serve, gearshift, mixture, tmp_path):
    requests = [{"prompt": TOPICS[0][:n], "max_tokens": 24, "logprobs": 1} for n in (9, 20, 31, 36)]
    alone = generate(gearshift, mixture, requests, "--ignore-eos", "--record-load", "load.db")
    hottest_first = np.argsort(-np.array(shown(gearshift, "load.db", "--stage", "decode")))
    lopsided = write_mindie(tmp_path / "lopsided.json", hottest_first.reshape(2, 2, -1))
    wanted = [[token["logprob"] for token in each["logprobs"]] for each in alone["completions"]]

    with serve(mixture, *ON_RANKS, "--placement", lopsided) as server, ThreadPoolExecutor() as pool:

        def send():
            answers = pool.map(lambda each: completion(server, each["prompt"], 24), requests)
            got = [answer["logprobs"]["token_logprobs"] for answer in answers]
            np.testing.assert_array_equal(np.float32(got), np.float32(wanted))

        move = send_until_rebalanced(server, send)
        assert move["before"] > move["after"]
        send()


def open_request(server, feed, more_headers=None):
    """Returns a socket that has sent all but the last byte, and that byte."""
    body, headers = inference(feed)
    headers |= {"Host": "localhost", "Content-Length": len(body)} | (more_headers or {})
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    client = server.connect()
    client.sendall(f"POST /v2/models/m/infer HTTP/1.1\r\n{head}\r\n".encode() + body[:-1])
    server.get("/health")  # The server has read the head by the time that it answers this.
    return client, body[-1:]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stalled"])
def test_a_lost_rank_fails_the_open_requests_and_the_server(serve, steered, tmp_path, how):
    feed = steered_feed(np.random.default_rng(0))
    deadline = 8 if how == signal.SIGSTOP else 60
    options = (steered, *ON_RANKS, "--deadline", deadline)
    with leaving_nothing(tmp_path), serve(*options, cwd=tmp_path) as server:
        output_bits(server, feed)
        wait_until(lambda: len(rank_ids(server)) == 2)
        client, rest = open_request(server, feed)
        os.kill(rank_ids(server)[1], how)
        with client:
            client.sendall(rest)
            assert re.match(rb"HTTP/1.1 5\d\d .*\"error\"", client.recv(4096), re.DOTALL)
        assert server.process.wait(120) == 1
        assert "rank 1" in server.log().split("error:")[-1]


def test_sigterm_drains_and_the_key_is_in_no_command_line(serve, steered, tmp_path):
    key, feed = "s3cret-for-ranks", steered_feed(np.random.default_rng(0))
    options = (steered, *ON_RANKS, "--api-key", key, "--pid-file", "pid", "--json")
    with leaving_nothing(tmp_path), serve(*options, key=key, cwd=tmp_path) as server:
        bits = output_bits(server, feed)
        assert server.get("/metrics", {"Authorization": "Bearer other"}).status == 401
        assert int((tmp_path / "pid").read_text()) == server.process.pid
        own = Path(f"/proc/{server.process.pid}/cmdline").read_bytes()
        lines = {Path(f"/proc/{each}/cmdline").read_bytes() for each in processes_in(tmp_path)}
        assert len(lines - {own}) == 2, "mpirun's and the ranks'"
        assert not [line for line in lines - {own} if key.encode() in line]

        client, rest = open_request(server, feed, {"Authorization": f"Bearer {key}"})
        server.process.terminate()
        wait_until(lambda: "finishing the open requests" in server.log())
        time.sleep(2.5)  # mpirun would have killed the ranks by now.
        with client:
            client.sendall(rest)
            assert b"".join(iter(lambda: client.recv(4096), b"")).endswith(bits)
        assert server.process.wait(120) == 0
        assert json.loads(server.output())["unfinished"] == 0
    assert not (tmp_path / "pid").exists()


def test_idle_ranks_outlast_their_deadline_and_hardly_run(serve, steered):
    def cpu_seconds(process):
        fields = Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    with serve(steered, *ON_RANKS, "--deadline", 5) as server:
        wait_until(lambda: len(rank_ids(server)) == 2)
        before = sum(map(cpu_seconds, rank_ids(server).values()))
        time.sleep(6)
        assert sum(map(cpu_seconds, rank_ids(server).values())) - before < 0.6
        output_bits(server, steered_feed(np.random.default_rng(0)))


def test_ranks_need_a_model_with_experts(gearshift, tmp_path):
    small.write("llama", tmp_path / "dense")
    command = ["serve", "dense", "--port", 0]
    assert "has no experts to divide" in gearshift.refusal(*command, "--ranks", 2)
    assert "need --ranks" in gearshift.refusal(*command, "--rebalance-every", 5)


@pytest.mark.parametrize("flags", [("--device-experts", 2), ("--experts-on", "cpu")], ids=str)
def test_hot_experts_move_onto_the_device(serve, tmp_path, flags):
    require_device("opencl")
    mixture = small.write(
        "qwen3_moe", tmp_path / "m", dtype="BF16"
    )  # Its kernels are built anyway.
    options = (mixture, "--threads", 1, "--kv-bytes", "1MiB")
    with serve(*options) as cpu, serve(*options, "--backend", "opencl", *flags) as server:
        wanted = completion(cpu, TOPICS[1], 4, echo=True)  # So the prompt is computed each time.

        def send():
            answer = completion(server, TOPICS[1], 4, echo=True)
            assert answer["text"] == wanted["text"]
            got, usual = (each["logprobs"]["token_logprobs"][1:] for each in (answer, wanted))
            np.testing.assert_allclose(got, usual, atol=1e-3)

        move = send_until_rebalanced(server, send)
        send()
        load = np.reshape(live(server)["experts"]["load"], (1, -1))
        on_device = placement_of(server)[:, 1]
    assert (move["to"], move["after"] < move["before"]) == ("device", True)
    for counts, held in zip(load, on_device, strict=True):
        assert counts.argmax() in held
        assert "--device-experts" not in flags or (held >= 0).sum() == 2
