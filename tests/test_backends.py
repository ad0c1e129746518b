import ctypes
import gc
import socket
from types import SimpleNamespace

import pytest

from helpers import SLOW
from tfmatrix.backends import engine, machine
from tfmatrix.errors import Failure, UsageError
from tfmatrix.model.machine import Gpu
from tfmatrix.model.states import Device
from tfmatrix.releases import catalogue, spec
from tfmatrix.releases.targets import Target
from tfmatrix.run import matrix
from tfmatrix.worker import identity, installed, nvml
from tfmatrix.worker.protocol import Result
from tfmatrix.workloads import scenario


def test_core_sets_keep_hyperthreads_together():
    listing = "0-7\n" + "\n".join(f"{n % 4},{n % 4 + 4}" for n in range(8))
    assert machine.core_sets(listing, 2) == [(0, 4, 1, 5), (2, 6, 3, 7)]
    with pytest.raises(UsageError, match="there are 4"):
        machine.core_sets(listing, 5)


def test_an_emulated_cpu_is_never_timed():
    facts = "arch: x86_64\ncores: 2\nMemTotal: 1 kB\nmodel name: VirtualApple\nflags: avx"
    with pytest.raises(UsageError, match="emulated"):
        machine.describe(lambda _: facts)


def test_cards_are_read_from_the_drivers_listing():
    (card,) = machine.parse_cards("1, GPU-abc, Tesla T4, 7.5, [N/A], 535.104.05\n")
    assert (card.index, card.uuid, card.gpu.capability, card.gpu.memory_mb) == (
        1,
        "GPU-abc",
        7.5,
        None,
    )


def test_podman_is_asked_for_gpus_through_cdi():
    assert engine.gpu_request({"Components": [{"Name": "Podman Engine"}]}, {}, "u").driver == "cdi"
    assert engine.gpu_request({}, {}, "u").device_ids == ["u"]
    assert engine.gpu_request({}, {}, None).count == -1


def test_gpu_readings_leave_out_what_was_in_use_before(monkeypatch):
    used = iter([100, 400, 700])

    def fill(array, index, value):
        assert isinstance(array, ctypes.Array)
        array[index] = value
        return 0

    double = SimpleNamespace(
        nvmlDeviceGetHandleByUUID=lambda *_: 0,
        nvmlDeviceGetUtilizationRates=lambda _, rates: fill(rates, 0, 35),
        nvmlDeviceGetMemoryInfo=lambda _, sizes: fill(sizes, 2, next(used)),
    )
    monkeypatch.setattr(nvml, "_library", lambda: double)
    result = Result()
    with nvml.watching("a double", result) as watch:
        watch.look()
        watch.look()
    assert result == Result(gpu_utilisation=35, gpu_memory=600)


def test_a_container_is_confined_and_then_gone(user, docker_api):
    confined = """
        import socket
        assert os.getuid() != 0
        assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
        assert not os.access(__file__, os.W_OK)
    """
    user.scenario("confined", confined + "\n".join(" " * 8 + x for x in ["", *SLOW.splitlines()]))
    before = docker_api.containers(all=True, quiet=True)
    (cell,) = user.json("matrix", "confined.py", "--tf=1.15", "--backend=docker")
    assert (cell["verdict"], cell["backend"]) == ("affected", "docker")
    assert all(found in before for found in docker_api.containers(all=True, quiet=True))


def test_only_auto_falls_back(user):
    user.env["DOCKER_HOST"] = f"unix://{user.results}/nothing.sock"
    user.run("doctor", "--backend=docker", status=2)
    assert user.json("doctor")["back end"] == "local"
    assert "back end: local, because no Docker engine answers" in user.err


@pytest.mark.parametrize("stale", [False, True], ids=["no socket", "nobody listening"])
def test_an_engine_that_does_not_answer_leaves_no_socket_open(tmp_path, monkeypatch, stale):
    """An unclosed one warns when it is collected, which would fail whichever test then ran."""
    monkeypatch.chdir(tmp_path)
    if stale:
        with socket.socket(socket.AF_UNIX) as left_behind:
            left_behind.bind("s")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    with pytest.raises(Failure, match="no Docker engine answers"):
        engine.connect()
    gc.collect()


def test_a_package_that_overwrites_tensorflows_files_stops_the_worker(tmp_path, monkeypatch):
    for package in ("tensorflow_cpu", "some_fork"):
        (tmp_path / f"{package}-2.9.dist-info").mkdir()
        (tmp_path / f"{package}-2.9.dist-info/RECORD").write_text("tensorflow/__init__.py,,1\n")
    monkeypatch.setattr(installed.files, "__defaults__", (str(tmp_path),))
    with pytest.raises(RuntimeError, match="some_fork and tensorflow_cpu overwrite each other"):
        identity.load(None)


def test_auto_fills_what_a_card_cannot_run_with_cpu_cells():
    ampere = Gpu(name="A100", capability=8.0, memory_mb=1, driver="550.1")
    targets = [
        Target(r, "x86_64", Device.CPU) for r in spec.select("2.0,2.9", catalogue.snapshot())
    ]

    def devices(name, device=None, place=matrix.place):
        workload = scenario.load(scenario.packaged()[name])
        return [target.device for target in place(ampere, workload, targets, device)]

    assert devices("recompile") == ["cpu", "gpu"]
    assert devices("recompile", place=matrix.place_together) == ["cpu", "cpu"]
    assert devices("recompile", Device.GPU) == devices("graph-mode-no-cudnn") == ["gpu", "gpu"]
    assert devices("validation-overhead") == ["cpu", "cpu"]
