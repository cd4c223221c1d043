"""Hub ids, and the cache that we share with huggingface_hub."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from mock_hub import MockHub, hash_of

ID = "some-one/tiny.model"
WEIGHTS = np.random.default_rng(0).bytes(3 << 19)
SMALL = {
    "config.json": b'{"model_type": "llama"}',
    "tokenizer.json": b"{}",
    "chat_template.jinja": b"",
    "1_Pooling/config.json": b"{ }",
}
NEEDED = SMALL | {"model.safetensors": WEIGHTS, "2_Dense/model.safetensors": b"dense"}
FILES = NEEDED | dict.fromkeys(["pytorch_model.bin", "modeling.py", "onnx/config.json"], b"no")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = MockHub(ID)
    hub.commit = hub.publish(FILES)
    hub.cache = tmp_path / "home/hub"
    hub.folder = hub.cache / "models--some-one--tiny.model"
    for name in list(os.environ):
        if name.startswith("HF_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
    yield hub
    hub.close()


def pull(gearshift, model=ID, *flags):
    return Path(gearshift.json("checkpoint", "pull", model, *flags)["path"])


def failure(gearshift, model=ID):
    process = gearshift("checkpoint", "pull", model, status=None)
    assert process.returncode in (1, 2)
    return process.stderr


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def on_weights(change):
    """A fault of the store, when it sends model.safetensors."""

    def fault(request, path, status, headers, body):
        is_it = path.startswith("/content/") and path.split("/")[3] == "model.safetensors"
        return change(request, status, headers, body) if is_it else None

    return fault


def cut_after(count):
    return on_weights(lambda _, s, h, body: (s, h | {"Content-Length": len(body)}, body[:count]))


def ranges(hub):
    return [
        h.get("Range")
        for _, _, path, h in hub.requests
        if path.split("/")[3:] == ["model.safetensors"]
    ]


def test_it_fetches_what_is_needed_and_only_once(gearshift, hub):
    assert contents(pull(gearshift, ID, "--without-weights")) == SMALL
    folder = pull(gearshift)
    assert folder == hub.folder / "snapshots" / hub.commit
    assert contents(folder) == NEEDED
    assert (hub.folder / "refs/main").read_text() == hub.commit
    name = "1_Pooling/config.json"
    assert str((folder / name).readlink()) == f"../../../blobs/{hash_of(name, FILES[name])}"
    assert pull(gearshift) == folder
    assert sorted(hub.downloads()) == sorted(name for name in NEEDED if NEEDED[name])


def test_a_new_commit_costs_only_what_has_changed(gearshift, hub):
    old = pull(gearshift)
    hub.requests.clear()
    hub.publish(FILES | {"config.json": b"{}"})
    hub.publish(FILES | {"config.json": b"[]"}, "refs/pr/1")
    assert (pull(gearshift) / "config.json").read_bytes() == b"{}"
    assert (pull(gearshift, f"{ID}@refs/pr/1") / "config.json").read_bytes() == b"[]"
    assert pull(gearshift, f"{ID}@{hub.commit}") == old
    assert hub.downloads() == ["config.json"]  # The second has tokenizer.json's content.


def test_python_and_we_share_the_cache(gearshift, python, hub, monkeypatch, tmp_path):
    script = (
        "import huggingface_hub as h, sys\n"
        f"for name in sys.argv[1:]: print(h.hf_hub_download('{ID}', name))\n"
        "assert not h.scan_cache_dir().warnings"
    )
    python("-c", script, "model.safetensors", "config.json")
    hub.requests.clear()
    folder = pull(gearshift)
    assert not {"model.safetensors", "config.json"} & set(hub.downloads())
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert python("-c", script, *NEEDED).stdout.split() == [str(folder / name) for name in NEEDED]


def test_the_cache_serves_when_the_hub_does_not(gearshift, hub, monkeypatch):
    folder = pull(gearshift)
    hub.faults.append(lambda *_: (503, {}, b""))
    assert "is taken from the cache" in gearshift("checkpoint", "pull", ID).stderr
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "TRUE")
    assert pull(gearshift) == folder
    assert "HF_HUB_OFFLINE is set" in failure(gearshift, f"{ID}@other")
    (folder / "model.safetensors").unlink()
    assert "it has no weights" in failure(gearshift)
    assert not hub.requests


def test_the_token_goes_to_the_hub_alone(gearshift, hub, tmp_path):
    hub.token = "hf_secret"
    assert "it is gated" in failure(gearshift)
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    hub.requests.clear()
    assert contents(pull(gearshift)) == NEEDED
    seen = {(is_store, "Authorization" in headers) for is_store, _, _, headers in hub.requests}
    assert seen == {(False, True), (True, False)}


def test_a_broken_connection_is_resumed(gearshift, hub):
    hub.faults.append(cut_after(600_000))
    assert contents(pull(gearshift)) == NEEDED
    assert ranges(hub) == [None, "bytes=600000-", "bytes=1200000-"]


@pytest.mark.parametrize("second", ["resumes", "knows no ranges", "finds the part damaged"])
def test_an_interrupted_download_leaves_nothing_that_looks_whole(gearshift, hub, second):
    asked_again, may_go_on = threading.Event(), threading.Event()

    def hang(request, *_):
        if "Range" in request.headers:
            asked_again.set()
            may_go_on.wait(30)

    hub.faults += [on_weights(hang), cut_after(1000)]
    with subprocess.Popen([gearshift.program, "checkpoint", "pull", ID]) as process:
        assert asked_again.wait(30)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) != 0
    may_go_on.set()
    assert contents(hub.folder / "snapshots" / hub.commit) == SMALL
    assert not (hub.folder / "refs/main").exists()
    (part,) = hub.folder.glob(f"blobs/{hash_of('model.safetensors', WEIGHTS)}*")
    assert part.suffix == ".incomplete"

    hub.faults.clear()
    hub.requests.clear()
    if second == "knows no ranges":
        hub.faults.append(on_weights(lambda *_: (200, {}, WEIGHTS)))
    if second == "finds the part damaged":
        part.write_bytes(bytes(1000))
    assert contents(pull(gearshift)) == NEEDED
    assert ranges(hub) == ["bytes=1000-"] + [None] * ("damaged" in second)
    assert not list(hub.folder.glob("blobs/*.incomplete"))


def test_busy_servers_are_asked_again(gearshift, hub):
    statuses = [429, 200, 502, 200, 200, 200, 500]

    def fault(*_):
        status = statuses.pop(0) if statuses else 200
        return None if status == 200 else (status, {}, b"busy")

    hub.faults.append(fault)
    assert contents(pull(gearshift)) == NEEDED


def with_header(name, value):
    return lambda _, __, s, h, body: (s, h | {name: value}, body) if name in h else None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (on_weights(lambda _, s, h, body: (s, h, body[::-1])), "does not have the hash"),
        (on_weights(lambda _, s, h, body: (s, h, body + b"!")), "sends more than the"),
        (on_weights(lambda *_: (403, {}, b"no")), "HTTP 403"),
        (with_header("X-Linked-Etag", '"../../a"'), "is no hash"),
        (with_header("X-Linked-Size", 5), "x-linked-size as 5"),
        (with_header("X-Repo-Commit", "f" * 40), "x-repo-commit as ffff"),
        (lambda *a: (200, {}, b'{"sha": "../a"}'), "names no commit"),
        (lambda *a: (200, {}, b"<html>"), "the hub's answer: malformed JSON"),
        (lambda _, path, *a: (302, {"Location": path}, b""), "redirects without end"),
    ],
)
def test_wrong_answers_are_refused(gearshift, hub, fault, message):
    hub.faults.append(fault)
    assert message in failure(gearshift)
    assert not list(hub.folder.glob("snapshots/*/model.safetensors"))


def test_wrong_names_are_refused(gearshift, hub):
    assert "check its spelling" in failure(gearshift, "some-one/tiny.modle")
    assert "no such revision" in failure(gearshift, f"{ID}@v9")
    hub.publish(FILES | {"../1_a/config.json": b""})
    assert "is not a name within" in failure(gearshift)
    hub.publish(SMALL | {"pytorch_model.bin": b""})
    assert "no weights in safetensors or GGUF" in failure(gearshift)
    hub.requests.clear()
    for name in ("tiny", "a/b/c", "../b", "a/b@../c", "a/b?c", "a--b/c"):
        assert "is not a hub id" in gearshift.refusal("checkpoint", "pull", name)
    assert "no such file" in gearshift("checkpoint", "inspect", "a/b.gguf", status=None).stderr
    assert not hub.requests


def test_an_unknown_architecture_is_refused_before_its_weights_come(gearshift, hub):
    hub.publish(FILES | {"config.json": b'{"model_type": "mamba"}'})
    assert "mamba" in gearshift("checkpoint", "inspect", ID, status=None).stderr
    assert "model.safetensors" not in hub.downloads()


def test_shards_come_by_their_index(gearshift, hub):
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
    files = SMALL | {"model.safetensors.index.json": index, "1.safetensors": b"1"}
    hub.publish(files)
    assert "the shard 2.safetensors is missing" in failure(gearshift)
    files["2.safetensors"] = b"2"
    hub.publish(files | {"consolidated.safetensors": b"3"})
    assert contents(pull(gearshift)) == files


def test_a_gguf_file_is_chosen_by_its_ending(gearshift, hub):
    shards = [f"Q8_0/m-Q8_0-0000{i}-of-00002.gguf" for i in (1, 2)]
    names = ["m-Q4_K_M.gguf", "m-F16.gguf", "m-BF16.gguf", "mmproj-F16.gguf", *shards]
    hub.publish({name: name.encode() for name in names})
    assert "several GGUF files" in failure(gearshift)
    assert "m-Q4_K_M.gguf" in failure(gearshift, f"{ID}:Q2_K")
    for tag, name in {
        "q4_k_m": names[0],
        "F16": names[1],
        names[2]: names[2],
        "Q8_0": shards[0],
    }.items():
        assert pull(gearshift, f"{ID}:{tag}").read_text() == name
    assert hub.downloads() == names[:3] + shards


def test_it_waits_for_whoever_holds_the_lock(gearshift, hub):
    blob = hash_of("model.safetensors", WEIGHTS)
    lock = hub.cache / ".locks" / hub.folder.name / f"{blob}.lock"
    lock.parent.mkdir(parents=True)
    command = [gearshift.program, "checkpoint", "pull", ID]
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "waiting for another download" in process.stderr.readline()
        (hub.folder / "blobs" / blob).write_bytes(WEIGHTS)
    process.communicate(timeout=30)
    assert process.returncode == 0
    assert "model.safetensors" not in hub.downloads()


def test_a_terminal_shows_progress(gearshift, hub):
    screen, terminal = pty.openpty()
    subprocess.run([gearshift.program, "checkpoint", "pull", ID], stderr=terminal, check=True)
    os.close(terminal)
    assert b"100% of 1.5 MiB" in os.read(screen, 1 << 16)
    os.close(screen)
