"""Fetching and laying out an environment's files, the same way for both back ends.

It always happens on the host, so index settings, CA bundles and credentials stay there.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from tfmatrix import paths
from tfmatrix.errors import Failure
from tfmatrix.files import file_digest
from tfmatrix.model.digests import digest
from tfmatrix.model.states import Device
from tfmatrix.releases import conda, interpreter
from tfmatrix.releases.indexes import run_uv
from tfmatrix.releases.locks import Lock, Pin
from tfmatrix.releases.resolve import uv_platform

DOCKERFILE = paths.IMAGES / "Dockerfile"
SELFCHECK = paths.WORKER / "selfcheck.py"
CHECKS = {Device.CPU: [SELFCHECK], Device.GPU: [SELFCHECK, paths.WORKER / "cudacheck.py"]}
STAGES = ("cuda", "python", "env")
LAYOUT = 1  # raise when this module lays files out differently, so that environments are rebuilt


def name(lock: Lock, *more: str) -> str:
    content = digest(
        lock.digest, LAYOUT, [file_digest(check) for check in CHECKS[lock.device]], more
    )
    return f"{lock.tensorflow}-{lock.device}-{content[:12]}"


def install(
    pins: Sequence[Pin], python: str, arch: str, folder: Path, *, keep: bool = True
) -> None:
    """`keep` leaves the downloads in the cache, from which later installs link them."""
    folder.mkdir(parents=True, exist_ok=True)
    platform = uv_platform(python, arch)
    with tempfile.TemporaryDirectory(dir=paths.cache()) as scratch:
        (Path(scratch) / "lock.txt").write_text("".join(f"{pin}\n" for pin in pins))
        command = ["pip", "install", "-r", "lock.txt", "--require-hashes", "--no-deps"]
        command += [f"--target={folder}", *platform]
        command += [] if keep else [f"--cache-dir={scratch}/cache"]
        run_uv(command, cwd=Path(scratch), doing="installing")


def environment(lock: Lock, folder: Path, python: Path) -> None:
    """A virtual environment for the interpreter that will be at `python` when it is used."""
    site = folder / f"lib/python{lock.python}/site-packages"
    install(lock.site_pins, lock.python, lock.arch, site, keep=lock.device is Device.CPU)
    # C++ headers for custom operations: most of TensorFlow's files, and half of an image's build.
    for headers in site.glob("tensorflow*/include"):
        shutil.rmtree(headers)
    _link(site.glob("nvidia/*/lib/*.so*"), folder / "libraries")
    for library in ("libstdc++.so.6", "libgcc_s.so.1"):
        (folder / "libraries" / library).symlink_to(python.parents[1] / "lib" / library)
    (folder / "bin").mkdir()
    for alias in ("python", "python3"):
        (folder / "bin" / alias).symlink_to(python)
    (folder / "pyvenv.cfg").write_text(
        f"home = {python.parent}\ninclude-system-site-packages = false\n"
    )
    (folder / "lock.txt").write_text(str(lock))
    for check in CHECKS[lock.device]:
        shutil.copyfile(check, folder / check.name)


def context(lock: Lock, folder: Path, stages: Collection[str] = STAGES) -> None:
    """What images/Dockerfile is built from. The folders of other stages are left empty."""
    for stage in STAGES:
        (folder / stage).mkdir(parents=True)
    shutil.copyfile(DOCKERFILE, folder / "Dockerfile")
    if "cuda" in stages and lock.device is Device.GPU:
        cuda(lock, folder / "cuda")
    if "python" in stages:
        python = interpreter.pins(lock.python, lock.arch)
        conda.install(python, conda.SUBDIRS[lock.arch], folder / "python", "/opt/python")
        shutil.rmtree(folder / "python" / "conda-meta")  # it names this machine's folders
    if "env" in stages:
        environment(lock, folder / "env", Path("/opt/python/bin/python"))
    # Samples run as a user who owns none of it, and so cannot change it for the next sample.
    subprocess.run(["chmod", "-R", "a+rX,go-w", *STAGES], cwd=folder, check=True)


def cuda(lock: Lock, folder: Path) -> None:
    """One layout whatever the source: lib/, bin/ptxas and nvvm/libdevice/, as XLA expects."""
    if lock.cuda_toolkit:
        conda.install(lock.cuda_toolkit, conda.SUBDIRS[lock.arch], folder / "conda", keep=False)
    install(lock.cuda_pins, lock.python, lock.arch, folder / "wheels", keep=False)
    shutil.rmtree(folder / "conda" / "conda-meta", ignore_errors=True)
    _link(folder.glob("conda/lib/lib[cn][uv]*.so*"), folder / "lib")
    _link(folder.glob("wheels/nvidia/*/lib/*.so*"), folder / "lib")
    _link(folder.glob("wheels/nvidia/*/bin/*"), folder / "bin")
    # The toolkit's own comes first: an old XLA cannot read the bitcode of a newer one.
    libdevice = [*folder.glob("conda/**/libdevice*.bc"), *folder.glob("wheels/**/libdevice*.bc")]
    if not libdevice:
        raise Failure("none of the CUDA packages holds libdevice")
    _link(libdevice[:1], folder / "nvvm" / "libdevice")


def _link(files: Iterable[Path], folder: Path) -> None:
    files = list(files)
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        (folder / file.name).symlink_to(os.path.relpath(file, folder))
