"""What a launched job asks of its machine: no port that others can reach, and no /dev/shm."""

import ipaddress
import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from ranks import launch, processes_in, running, use_transport


def sockets_of(process):
    inodes = set()
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(OSError):
            inodes.add(str(link.readlink()).removeprefix("socket:[").removesuffix("]"))
    return inodes


def listeners_of(process):
    """The addresses on which it awaits connections or datagrams."""
    inodes = sockets_of(process)
    found = []
    for table, waiting in [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")]:
        path = Path(f"/proc/{process}/net/{table}")
        for fields in map(str.split, path.read_text().splitlines()[1:] if path.exists() else ()):
            if fields[3] == waiting and fields[9] in inodes:
                words = struct.iter_unpack("=I", bytes.fromhex(fields[1].split(":")[0]))
                found.append(ipaddress.ip_address(b"".join(struct.pack(">I", *w) for w in words)))
    return found


@pytest.mark.parametrize("transport", ["default", "rma"])
def test_every_listener_is_on_the_loopback(gearshift, tiny_moe, tmp_path, monkeypatch, transport):
    if transport == "rma":
        use_transport(monkeypatch, transport)
    step = ["model", "bench", tiny_moe / "model.onnx", "--expert-parallel", "--runs", 1000000]
    with running(gearshift, 2, *step, "--shape", "batch=1,sequence=4") as (_, ranks):
        listeners = {int(each): listeners_of(each) for each in processes_in(tmp_path)}
    assert {*ranks.values()} < {*listeners}
    assert all(listeners[rank] for rank in ranks.values()) == (transport == "rma")
    addresses = [address for found in listeners.values() for address in found]
    assert addresses, "mpirun's own were missed"
    assert [address for address in addresses if not address.is_loopback] == []


def test_settings_for_a_cluster_do_not_break_a_local_job(gearshift, tiny_moe, monkeypatch):
    use_transport(monkeypatch, "rma")
    monkeypatch.setenv("OMPI_MCA_btl_tcp_if_exclude", "lo")
    result = gearshift.json(*launch(2, "model", "verify", tiny_moe, "--expert-parallel"))
    assert result["passed"] == 1


def with_small_memory(gearshift, limit, ranks, tiny_moe):
    """Runs a job in namespaces of its own, after the shell command `limit`."""
    unshare = ["unshare", "--mount", "--ipc", *["--map-root-user"] * (os.geteuid() != 0)]
    if subprocess.run([*unshare, "sh", "-c", limit], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make namespaces")
    step = launch(ranks, "model", "verify", tiny_moe, "--expert-parallel", "--threads", 1)
    command = [*unshare, "sh", "-c", f'{limit} && exec "$@"', "sh", gearshift.program, *step]
    return subprocess.run(
        list(map(str, command)), cwd=gearshift.folder, capture_output=True, text=True, timeout=120
    )


def test_eight_ranks_run_in_a_containers_dev_shm(gearshift, tiny_moe):
    job = with_small_memory(gearshift, "mount -t tmpfs -o size=64m none /dev/shm", 8, tiny_moe)
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize(
    ("kind", "limit"),
    [
        ("sysv", "echo 10000000 > /proc/sys/kernel/shmmax"),
        ("mmap", "mount -t tmpfs -o size=12m none /dev/shm"),
    ],
)
def test_too_little_room_is_an_error(gearshift, tiny_moe, monkeypatch, kind, limit):
    monkeypatch.setenv("OMPI_MCA_shmem", kind)
    job = with_small_memory(gearshift, limit, 2, tiny_moe)
    assert job.returncode == 1, job.stderr
    assert "bytes of shared memory; lower window_bytes" in job.stderr
