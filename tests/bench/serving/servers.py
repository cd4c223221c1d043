"""Servers on a free port of loopback, for as long as a measurement takes."""

import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[3] / "build"))
GEARSHIFT = BUILD / "bin/gearshift"
HOST = "127.0.0.1"
LOAD_SECONDS = 600


def post(port: int, path: str, body: object) -> Any:
    with closing(http.client.HTTPConnection(HOST, port)) as connection:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"{path} gave {response.status}: {response.read()!r}")
        return json.load(response)


def _is_ready(port: int, path: str) -> bool:
    with suppress(ConnectionError), closing(http.client.HTTPConnection(HOST, port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


@contextmanager
def running(*command: object, ready: str) -> Iterator[int]:
    """Gives the port, once the path `ready` answers."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    words = list(map(str, (*command, "--host", HOST, "--port", port)))
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(words, stdout=log, stderr=log) as child,
    ):
        try:
            deadline = time.monotonic() + LOAD_SECONDS
            while not _is_ready(port, ready):
                if child.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{' '.join(words)} failed:\n{log.read()[-2000:]}")
                time.sleep(0.1)
            yield port
        finally:
            child.terminate()


@contextmanager
def gearshift(model: object, threads: int) -> Iterator[int]:
    command = (GEARSHIFT, "serve", f"model={model}", "--threads", threads, "--no-api-key")
    with running(*command, ready="/v2/health/ready") as port:
        yield port
