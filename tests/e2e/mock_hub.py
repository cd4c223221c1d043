"""A hub on the loopback interface, with a second server as its store of large files."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE = 3


def is_large(name):
    return name.endswith((".safetensors", ".gguf"))


def hash_of(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        url = urlsplit(self.path)
        path = unquote(url.path)
        hub.requests.append((self.server is hub.store, self.command, path, dict(self.headers)))
        answer = hub.answer(self, path, parse_qs(url.query))
        for fault in hub.faults:
            answer = fault(self, path, *answer) or answer
        status, headers, body = answer
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class MockHub:
    """A fault sees each answer, as (request, path, status, headers, body), and may give another."""

    def __init__(self, repository):
        self.repository = repository
        self.commits, self.refs, self.requests, self.faults = {}, {}, [], []
        self.token = None
        self.front, self.store = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.endpoint = f"http://127.0.0.1:{self.front.server_port}"
        for server in (self.front, self.store):
            server.hub, server.handle_error = self, lambda *_: None
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        for server in (self.front, self.store):
            server.shutdown()
            server.server_close()

    def publish(self, files, revision="main"):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit] = files
        self.refs |= {revision: commit, commit: commit}
        return commit

    def downloads(self):
        """The names of the files whose content was asked for."""
        paths = [path for _, method, path, _ in self.requests if method == "GET"]
        return [path.split("/", 3)[3] for path in paths if path.startswith("/content/")]

    def answer(self, request, path, query):
        if path.startswith("/content/"):
            return self.content(request, *path.split("/", 3)[2:])
        if f"/{self.repository}/" not in path:
            return 401, {"X-Error-Code": "RepoNotFound"}, b"{}"
        action, rest = path.split(f"/{self.repository}/")[1].split("/", 1)
        revision, _, name = rest.partition("/") if action == "resolve" else (rest, "", "")
        if revision not in self.refs:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b"{}"
        commit = self.refs[revision]
        if action == "revision":
            return 200, {}, json.dumps({"id": self.repository, "sha": commit}).encode()
        if action == "tree":
            return self.tree(path, commit, int(query.get("cursor", [0])[0]))
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {"X-Error-Code": "GatedRepo"}, b"{}"
        return self.resolve(commit, name)

    def tree(self, path, commit, first):
        entries = [
            {"type": "file", "path": name, "size": len(content), "oid": hash_of(name, content)}
            for name, content in self.commits[commit].items()
        ]
        link = f'<{self.endpoint}{path}?cursor={first + PAGE}>; rel="next"'
        headers = {"Link": link} if first + PAGE < len(entries) else {}
        return 200, headers, json.dumps(entries[first : first + PAGE]).encode()

    def resolve(self, commit, name):
        headers = {"X-Repo-Commit": commit}
        if name not in self.commits[commit]:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        content, place = self.commits[commit][name], f"/content/{commit}/{name}"
        if not is_large(name):
            return 307, headers | {"Location": place}, b"moved"
        headers |= {"X-Linked-Etag": f'"{hash_of(name, content)}"', "X-Linked-Size": len(content)}
        store = f"http://localhost:{self.store.server_port}"
        return 302, headers | {"Location": store + place}, b"moved"

    def content(self, request, commit, name):
        content = self.commits[commit][name]
        headers = {"X-Repo-Commit": commit, "ETag": f'W/"{hash_of(name, content)}"'}
        if "Range" not in request.headers:
            return 200, headers, content
        first = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        headers["Content-Range"] = f"bytes {first}-{len(content) - 1}/{len(content)}"
        return 206, headers, content[first:]
