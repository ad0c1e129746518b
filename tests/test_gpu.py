"""`nox -s tests -- -m gpu` confirms on real hardware what cannot be proved without it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tfmatrix.backends import local
from tfmatrix.model.states import Device
from tfmatrix.releases import spec
from tfmatrix.releases.resolve import lock_for
from tfmatrix.releases.targets import Target

RELEASES = os.environ.get("TFMATRIX_TEST_GPU_RELEASES", "2.9,2.15,2.16")


def multiplying(size):
    return f"""
        import tensorflow as tf
        from tfmatrix.worker import compat
        compat.eager_mode()
        x = tf.ones(({size}, {size}))
        while True:
            tf.matmul(x, x)
            lap()
    """


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["local", "auto"])
def test_the_card_is_used_waited_for_and_watched(user, backend):
    """Queueing a large product costs what a small one does: only the wait tells them apart."""
    name = user.scenario("products", multiplying(8192), "threshold = 10", multiplying(64))
    for cell in user.json(
        "matrix", name, f"--tf={RELEASES}", "--device=gpu", f"--backend={backend}"
    ):
        seen = cell["evidence"]["suspect"]
        assert (cell["device"], cell["verdict"], seen["gpu_share"]) == ("gpu", "affected", 1)
        assert seen["gpu_utilisation"] > 50
        assert 500 < seen["gpu_memory_mb"] < 4000


@pytest.mark.gpu
def test_cudnn_kernels_are_seen(user):
    (cell,) = user.json("matrix", "graph-mode-no-cudnn", "--tf=2.9", "--device=gpu")
    assert cell["evidence"]["control"]["cudnn_rnn"] is True
    # TensorFlow's maintainers confirmed this one as intended.
    assert cell["evidence"]["suspect"]["cudnn_rnn"] is False
    assert (cell["verdict"], cell["reason"]) == ("affected", "it ran without cudnn_rnn")


@pytest.mark.gpu
def test_the_gpu_reports_run(user):
    cells = user.json("matrix", "recompile", "keras-vs-session", "--tf=2.0,2.9", "--device=gpu")
    for cell in cells:
        assert "cannot drive" in cell["reason"] or cell["evidence"]["suspect"]["gpu_share"] > 0


@pytest.mark.cuda_build
def test_the_self_check_fails_without_any_one_library(user, tmp_path):
    user.run("build", "--tf=2.9", "--device=gpu")
    lock = lock_for(Target(spec.resolve_one("2.9"), "x86_64", Device.GPU))
    folder, cuda, copy = (
        Path(local.LocalBackend().where(lock)),
        local._cuda(lock),
        tmp_path / "cuda",
    )
    env = {
        name: value.replace(str(cuda), str(copy)) for name, value in local._variables(lock).items()
    }

    def check(without):
        shutil.rmtree(copy, ignore_errors=True)
        ignore = shutil.ignore_patterns(f"{without}*")
        shutil.copytree(cuda, copy, symlinks=True, ignore=ignore, copy_function=os.symlink)
        command = [folder / "bin/python", "-I", folder / "selfcheck.py"]
        return subprocess.run(
            command, env=env | {"HOME": str(tmp_path)}, capture_output=True, text=True
        )

    assert check("nothing").returncode == 0
    for part in (
        "libcudnn.so",
        "libcusolver",
        "libcufft",
        "libcudnn_adv_train",
        "ptxas",
        "libdevice.10",
    ):
        done = check(part)
        assert done.returncode == 1
        assert part.partition(".")[0] in done.stderr.splitlines()[-1]
