"""No finished cell is lost, nothing stays running, and the next run carries on."""

import contextlib
import http.server
import itertools
import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from helpers import SLOW, STEADY, record
from tfmatrix.backends.local import LocalBackend
from tfmatrix.model.states import Device
from tfmatrix.releases import spec
from tfmatrix.releases.resolve import lock_for
from tfmatrix.releases.targets import Target
from tfmatrix.store.store import Store

TF = "--tf=1.15"
OWN = "--with=tqdm==4.50.0"  # an environment that no other test uses


def own_environment():
    return lock_for(Target(spec.resolve_one("1.15"), "x86_64", Device.CPU, packages=(OWN[7:],)))


def stalling(user):
    """A scenario that stalls in its turn for as long as the returned file exists."""
    (gate := user.folder.parent / "gate").touch()
    body = "for _ in range(30):\n    time.sleep(0.002), lap()\n"
    body += f"while os.path.exists('{gate}'):\n    time.sleep(0.1)\n{STEADY}"
    return user.scenario("stalls", body), gate


def test_misbehaving_scenarios_cost_one_cell_each(user):
    mark = user.folder.parent / "pid"
    bodies = {
        "segfault": "import ctypes\nctypes.string_at(0)",
        "hang": "if not os.fork():\n    os.setsid()\n"
        f"    open('{mark}', 'w').write(str(os.getpid()))\ntime.sleep(999)",
        "glutton": "kept = []\nwhile True:\n    kept.append(b'x' * int('10000000'))",
    }
    files = [user.scenario(name, body) for name, body in bodies.items()]
    cells = user.json(
        "matrix",
        *files,
        user.scenario("fine", STEADY),
        TF,
        "--timeout=1.5",
        "--memory=400M",
        "--no-isolation",  # so that a sample can tell the test its process
        status=1,
    )
    assert [cell["verdict"] for cell in cells] == ["error"] * 3 + ["unaffected"]
    for cell, said in zip(cells, ("SIGSEGV", "did not finish", "out of memory"), strict=False):
        assert said in cell["reason"]
    assert not psutil.pid_exists(int(mark.read_text()))


def test_gigabytes_of_output_are_not_kept(user):
    user.scenario(
        "loud", "for _ in range(2000):\n    os.write(1, b'x' * 10**6)\nraise ValueError('at last')"
    )
    assert user.json("matrix", "loud.py", TF, status=1)[0]["reason"] == "ValueError: at last"
    assert sum(path.stat().st_size for path in user.results.rglob("*.json")) < 50_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_host_is_stopped_during_a_sample(user, number):
    name, gate = stalling(user)
    command = ["matrix", user.scenario("first", SLOW), name, TF]
    with user.start(*command) as host:
        user.wait_for(lambda: list(user.results.glob("matrix/first*")))

        def family():  # with one sample stalled, and the other held by SIGSTOP
            with contextlib.suppress(psutil.Error):
                found = psutil.Process(host.pid).children(recursive=True)
                return any(p.status() == psutil.STATUS_STOPPED for p in found) and found

        processes = user.wait_for(family)
        host.send_signal(number)
        assert host.wait(30) == (130 if number == signal.SIGINT else -number)
    user.wait_until_gone(processes)
    gate.unlink()
    assert [cell["verdict"] for cell in user.json(*command)] == ["affected", "unaffected"]
    assert "reusing 1 stored cell" in user.err


@pytest.mark.slow
def test_an_install_that_is_killed_or_damaged_is_made_again(user):
    backend, lock = LocalBackend(), own_environment()
    backend.remove(lock)
    folder = Path(backend.where(lock))
    with user.start("build", TF, OWN) as host:
        processes = user.wait_for(lambda: folder.exists() and psutil.Process(host.pid).children())
        host.kill()
    user.wait_until_gone(processes)
    assert not backend.has(lock)
    user.run("build", TF, OWN)
    shutil.rmtree(folder / "lib/python3.7/site-packages/numpy/core")
    assert user.json("matrix", user.scenario("s", SLOW), TF, OWN)[0]["verdict"] == "affected"
    assert "rebuilding it" in user.err
    built = (folder / ".ready").stat().st_mtime_ns
    (user.folder / "lib").mkdir()
    user.write("lib/numpy.py", "raise ImportError('not this one')")
    for setting, cause in (("PYTHONPATH", "not this one"), ("PYTHONHOME", "encodings")):
        (cell,) = user.json(
            "matrix", "s.py", TF, OWN, f"--env={setting}={user.folder}/lib", status=1
        )
        assert f"with {setting} set" in cell["reason"]
        assert cause in cell["reason"]
    assert (folder / ".ready").stat().st_mtime_ns == built  # a failure to start is no damage
    backend.remove(lock)


def test_a_kill_during_a_write_keeps_the_earlier_cell(tmp_path):
    Store(tmp_path).put(earlier := record(suspect=3))
    code = (
        "import os, pathlib, helpers\nfrom tfmatrix.store.store import Store\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        f"Store(pathlib.Path({str(tmp_path)!r})).put(helpers.record(suspect=7))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent).returncode == -9
    assert list(Store(tmp_path).records()) == [earlier]


def test_a_damaged_result_is_measured_again(user):
    user.run("matrix", user.scenario("s", SLOW), TF)
    (path,) = user.results.glob("matrix/s-*.json")
    path.write_bytes(path.read_bytes()[:100])
    assert user.json("matrix", "s.py", TF)[0]["verdict"] == "affected"
    assert "is damaged" in user.err


@pytest.mark.slow
def test_a_full_disk(user):
    user.results.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", user.results]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("making a small disk takes root")
    try:
        user.run("matrix", user.scenario("first", SLOW), TF)
        with contextlib.suppress(OSError):
            (user.results / "filler").write_bytes(bytes(2**20))
        command = ["matrix", "first.py", user.scenario("second", SLOW), TF]
        user.run(*command, status=2)
        assert "No space left" in user.err
        (user.results / "filler").unlink()
        user.run(*command)
        assert "reusing 1 stored cell" in user.err
        user.env["TFMATRIX_CACHE"] = str(user.results)
        user.run("build", TF, status=2)
        assert "would need up to 1 GB" in user.err
    finally:
        subprocess.run(["umount", user.results], check=True)


@pytest.mark.parametrize("stall", [0, 3])
def test_an_index_that_fails_or_stalls(user, stall):
    class Broken(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(stall)
            with contextlib.suppress(OSError):
                self.send_error(503)

    user.run("build", TF)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Broken) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:hunter2@127.0.0.1:{server.server_port}/simple"
        user.env |= {"UV_DEFAULT_INDEX": address, "UV_HTTP_TIMEOUT": "1", "UV_HTTP_RETRIES": "0"}
        cells = user.json("matrix", user.scenario("s", SLOW), "--tf=1.15,2.2.1", status=1)
        server.shutdown()
    assert [cell["verdict"] for cell in cells] == ["affected", "error"]  # what is built needs none
    assert "hunter2" not in user.out + user.err + "".join(
        map(Path.read_text, user.results.rglob("*.json"))
    )


def test_two_runs_at_once_do_not_time_over_each_other(user):
    log = user.folder.parent / "steps"
    body = "out = open('{}', 'a', 1)\nwhile True:\n"
    body += "    print('{}', os.getpid(), file=out), time.sleep(0.01), lap()"
    with contextlib.ExitStack() as stack:
        names = [user.scenario(name, body.format(log, name)) for name in "ab"]
        hosts = [
            stack.enter_context(user.start("matrix", name, TF, "--no-isolation")) for name in names
        ]
        assert [host.wait(300) for host in hosts] == [0, 0]
    stretches = [sample for sample, _ in itertools.groupby(log.read_text().splitlines())]
    assert len(stretches) == len(set(stretches)) >= 6
    assert len(user.json("report")) == 2


@pytest.mark.slow
def test_the_engine_stops_in_the_middle_of_a_run(user, docker_api):
    """The engine itself goes on: the run reaches it through a relay, which is cut."""
    address = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if not address.startswith("unix://"):
        pytest.skip("the engine is not on a Unix socket")
    cut = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as engine, contextlib.suppress(OSError):
                engine.connect(address.removeprefix("unix://"))
                other = {engine: self.request, self.request: engine}
                while not cut.is_set():
                    for end in select.select(list(other), [], [], 0.05)[0]:
                        if not (data := end.recv(1 << 20)):
                            return
                        other[end].sendall(data)

    user.run("build", TF, "--backend=docker")
    before = docker_api.containers(all=True, quiet=True)
    files = user.scenario("first", SLOW), user.scenario("second", f"time.sleep(0.5)\n{SLOW}")
    command = ["matrix", *files, TF, "--backend=docker"]
    with socketserver.ThreadingUnixStreamServer(str(user.folder.parent / "s"), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        user.env["DOCKER_HOST"] = f"unix://{relay.server_address}"
        with user.start(*command) as host:
            try:
                user.wait_for(lambda: list(user.results.glob("matrix/first*")))
            finally:
                cut.set()
            assert "Traceback" not in host.communicate(timeout=60)[1]
            assert host.returncode == 1
        relay.shutdown()
    user.wait_for(lambda: all(c in before for c in docker_api.containers(all=True, quiet=True)), 20)
    user.env["DOCKER_HOST"] = address
    assert [cell["verdict"] for cell in user.json(*command)] == ["affected"] * 2
    assert "reusing 1 stored cell" in user.err
