"""`gearshift serve` on a free port of loopback, for tests."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def wait_until(condition, seconds=120):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


class Server:
    """A context manager. `command` is a whole command line that prints the ready line."""

    def __init__(self, command, *, cwd=None, env=None, key=None, wait=True):
        self.key = key
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        inherited = {name: text for name, text in os.environ.items() if name != "GEARSHIFT_API_KEY"}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=cwd,
                env=inherited | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
        try:
            if wait:
                self.wait_ready()
        except BaseException:
            self.__exit__()
            raise

    def wait_ready(self):
        def address():
            has_ended = self.process.poll() is not None
            found = re.search(r"http://(\S+):(\d+)\s", self.log())
            assert found or not has_ended, self.log()
            return found

        found = wait_until(address, 600)
        self.host, self.port = found[1].strip("[]"), int(found[2])
        self.url = found[0].strip()

    def log(self):
        """All of standard error so far."""
        return self._err.read_text(errors="replace")

    def output(self):
        return self._out.read_text(errors="replace")

    def connect(self):
        """A bare socket."""
        return socket.create_connection((self.host, self.port), timeout=120)

    def request(self, method, path, body=None, headers=None):
        """On a connection of its own. A body that is not bytes is sent as JSON."""
        sent = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
            sent["Content-Type"] = "application/json"
        connection = http.client.HTTPConnection(self.host, self.port, timeout=300)
        try:
            connection.request(method, path, body, sent | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def metric(self, name, **labels):
        """The sum of the samples of gearshift:NAME that have these labels."""
        text = self.get("/metrics").body.decode()
        samples = re.findall(rf"^gearshift:{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
        assert samples, f"no metric {name}"
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for own, value in samples if all(each in own for each in wanted))

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, failure=True, *_):
        """A server that the test left running must end cleanly."""
        try:
            if self.process.poll() is None:
                status = self.stop()
                assert failure or status == 0, self.log()
        finally:
            self.process.kill()
            self.process.wait()
            self._folder.cleanup()


@pytest.fixture(scope="session")
def serve(build_folder):
    """with serve("name=model.onnx", "--threads", 1) as server: ..."""

    def start(*arguments, **options):
        command = [build_folder / "bin/gearshift", "serve", "http", "--port", 0, *arguments]
        return Server(command, **options)

    return start
