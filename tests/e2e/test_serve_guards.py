"""What the server refuses: strangers, other sites' pages, and clients past its limits."""

import select
import socket
import time

import pytest
from kserve_models import (
    exchange,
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
from serving import wait_until

INFER = "/v2/models/gate/infer"
KEY = "sk-open-sesame"
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return write_gate(tmp_path_factory.mktemp("models") / "gate.onnx")


@pytest.fixture(scope="module")
def server(serve, gate):
    with serve(gate, "--threads", 1, "--max-body", "64KiB", "--max-queue", 3) as running:
        yield running


@pytest.fixture
def taken_port():
    """With it, no server comes to listen beyond loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_another_address_needs_a_key_or_a_flag(gearshift, gate, server, taken_port):
    assert server.host == "127.0.0.1"
    command = ("serve", gate, "--host", "0.0.0.0", "--port", taken_port)
    assert "--no-api-key" in gearshift.refusal(*command)
    assert "the key is empty" in gearshift.refusal(*command, "--api-key", " ")
    for consent in (["--no-api-key"], ["--api-key", KEY]):
        assert "cannot listen on 0.0.0.0" in gearshift(*command, *consent, status=1).stderr


@pytest.mark.parametrize("source", ["flag", "environment", "file"])
def test_the_key_guards_all_but_the_health_checks(serve, gate, tmp_path, source):
    (tmp_path / "key").write_bytes(f"\ufeff{KEY}\r\n\r\n".encode())
    flags = {"flag": ["--api-key", KEY], "file": ["--api-key-file", tmp_path / "key"]}
    env = {"GEARSHIFT_API_KEY": KEY if source == "environment" else "overridden"}
    with serve(gate, "--json", "--verbose", *flags.get(source, []), env=env) as server:
        for path in ("/health", "/v2/health/live", "/v2/health/ready", "/v2/models/gate/ready"):
            assert server.get(path).status == 200
        assert b"gate" not in server.get("/v2/models/other/ready").body
        for path in ("/", "/metrics", "/v2", "/v2/models/gate", "/v1/models", "/health/../v2"):
            assert server.get(path).status == 401
        for wrong in ("", KEY, "Bearer ", f"Bearer {KEY[:-1]}", f"Bearer {KEY}{KEY}", "Bearer x"):
            answer = server.post(INFER, gate_request(), {"Authorization": wrong})
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
        answer = server.post(INFER, gate_request(), {"Authorization": f"bearer {KEY}"})
        assert output_of(answer) == gate_output()
        assert server.stop() == 0
        assert KEY not in server.log() + server.output()


def test_a_key_is_neither_quoted_nor_passed_to_other_processes(gearshift, gate):
    launch = ("distributed", "launch", "--ranks", 2, "serve", "http")
    for command, key, message in [
        (("serve",), f"{KEY} x", "a key is one word"),
        (launch, KEY, "cannot be given to a step inside another"),
    ]:
        refusal = gearshift.refusal(*command, gate, "--port", 0, "--api-key", key)
        assert message in refusal
        assert KEY not in refusal


def test_a_foreign_host_is_refused(server):
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8000"):
        assert server.get("/v2", {"Host": host}).status == 200
    for host in ("other.example", "localhost.example", "127.0.0.1.example:80", "[::1].example"):
        assert server.get("/v2", {"Host": host}).status == 403


def test_other_sites_pages_are_refused(server):
    form = {"Content-Type": "text/plain"}
    for origin in ("http://other.example", "null", f"http://127.0.0.1:{server.port + 1}"):
        for method in ("POST", "OPTIONS"):
            answer = server.request(method, INFER, b"{}", form | {"Origin": origin})
            assert answer.status == 403
            assert "Access-Control-Allow-Origin" not in answer.headers
    assert server.post(INFER, gate_request(), {"Sec-Fetch-Site": "cross-site"}).status == 403
    assert server.post(INFER, gate_request(), {"Origin": server.url}).status == 200
    # This is how curl labels what it sends.
    curl = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.post(INFER, gate_request(), curl).status == 200


def test_named_origins_and_hosts_are_let_in(serve, gate):
    flags = ("--allow-origin", "https://App.example/", "--allow-host", "models.example")
    site = {"Origin": "https://app.example", "Host": "models.example:443"}
    with serve(gate, *flags, "--api-key", KEY) as server:
        asked = site | {"Access-Control-Request-Headers": "authorization"}
        preflight = server.request("OPTIONS", INFER, None, asked)
        assert preflight.status == 200
        assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
        for key, status in [(KEY, 200), ("wrong", 401)]:
            answer = server.post(INFER, gate_request(), site | {"Authorization": f"Bearer {key}"})
            assert answer.status == status
            assert answer.headers["Access-Control-Allow-Origin"] == site["Origin"]
        assert server.get("/health", {"Origin": "https://app.example.org"}).status == 403


CHUNKED = f"POST {INFER} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
REFUSED = {
    "garbage": (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n", 400),
    "version": (b"GET /health HTTP/3.0\r\n\r\n", 400),
    "two hosts": (b"GET /health HTTP/1.1\r\nHost: localhost\r\nHost: x\r\n\r\n", 400),
    "two lengths": (raw_post(b"{}", headers="Content-Length: 3\r\n"), 400),
    "length and chunks": (raw_post(b"{}", headers="Transfer-Encoding: chunked\r\n"), 400),
    "unknown coding": (CHUNKED.replace(b"chunked", b"gzip"), 400),
    "bad chunk": (CHUNKED + b"zz\r\n", 400),
    "body without a key": (HEALTH[:-2] + b"Content-Length: 9\r\n\r\n", 400),
    "compressed": (raw_post(b"{}", headers="Content-Encoding: gzip\r\n"), 415),
    "large body": (raw_post(bytes(8 << 20)), 413),
    "large chunks": (CHUNKED + (b"1000\r\n" + bytes(4096) + b"\r\n") * 17, 413),
    "long header": (HEALTH[:-2] + b"X: " + b"x" * 40_000 + b"\r\n\r\n", 431),
    "many headers": (HEALTH[:-2] + b"X: x\r\n" * 10_000 + b"\r\n", 431),
    "endless trailer": (CHUNKED + b"0\r\nX: " + b"x" * 40_000, 431),
    "path": (b"GET /v2/models/%ff%00%/../../etc/passwd HTTP/1.1\r\n\r\n", 404),
    "method": (b"DELETE /v2/models/gate HTTP/1.1\r\n\r\n", 405),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_http_gets_a_4xx_that_can_be_read(server, case):
    request, status = REFUSED[case]
    answer = exchange(server, request)
    assert answer.status == status, answer.body
    assert isinstance(answer.json()["error"], str)


def test_a_request_may_come_in_any_pieces(server):
    body = raw_post(gate_request()).split(b"\r\n\r\n")[1]
    chunks = b"".join(b"%x;a=b\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:]))
    with server.connect() as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for request in (raw_post(body), CHUNKED + chunks + b"0\r\nOrigin: late\r\n\r\n"):
            for byte in request:
                client.sendall(bytes([byte]))
                time.sleep(0.0005)
            assert output_of(receive(client)) == gate_output()


def test_requests_in_a_row_are_answered_in_order(server):
    last = b"GET /v2 HTTP/1.0\r\n\r\n"
    with send(server, raw_post(gate_request()) + b"HEAD" + HEALTH[3:] + last) as client:
        replies = client.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    assert [reply.split(b"\r\n\r\n")[1][:7] for reply in replies] == [b'{"model', b"", b'{"name"']


def test_a_client_that_expects_100_gets_it_or_the_refusal(server):
    head, body = raw_post(gate_request(), headers="Expect: 100-continue\r\n").split(b"\r\n\r\n")
    with send(server, head + b"\r\n\r\n") as client:
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(body)
        assert output_of(receive(client)) == gate_output()
    with send(server, head.replace(b"Length: ", b"Length: 9999") + b"\r\n\r\n") as client:
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_full_queue_gives_429_and_a_client_that_leaves_frees_its_place(server):
    with held(server):
        leaving, staying = (send(server, raw_post(gate_request())) for _ in range(2))
        wait_for(server, "num_requests_waiting", 2)
        answer = server.post(INFER, gate_request())
        assert (answer.status, answer.headers["Retry-After"]) == (429, "1")
        assert server.get("/health").status == 200
        leaving.close()
        wait_for(server, "num_requests_waiting", 1)
        late = send(server, raw_post(gate_request()))
        wait_for(server, "num_requests_waiting", 2)
    with staying, late:
        assert output_of(receive(staying)) == output_of(receive(late)) == gate_output()


def test_connections_past_the_limit_get_503_but_health_answers(serve, gate):
    with serve(gate, "--max-connections", 2) as server:
        with server.connect(), server.connect():
            assert server.post(INFER, gate_request()).status == 503
            assert server.get("/health").status == 200
        wait_until(lambda: server.post(INFER, gate_request()).status == 200)


def has_news(client, seconds):
    return bool(select.select([client], [], [], seconds)[0])


def test_idle_and_slow_clients_are_dropped_but_not_one_that_waits(serve, gate):
    flags = ("--client-timeout", 1, "--threads", 1)
    with serve(gate, *flags) as server, held(server) as waiting, server.connect() as idle:
        with (
            send(server, HEALTH[:-5]) as stalled,
            send(server, raw_post(bytes(999))[:-999]) as slow,
        ):
            while not has_news(slow, 0.1):
                slow.sendall(b" ")
            assert receive(slow).status == receive(stalled).status == 408
        assert idle.recv(1) == b""
        assert not has_news(waiting, 0)
