"""Environments in the cache folder, run as plain processes."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfmatrix import files, paths
from tfmatrix.backends import assemble, variables
from tfmatrix.backends.backend import Launch
from tfmatrix.errors import Failure, UsageError, last_line
from tfmatrix.interrupts import tied_to_us
from tfmatrix.model.states import BackendName, Device
from tfmatrix.releases import interpreter
from tfmatrix.releases.indexes import run_uv
from tfmatrix.releases.locks import Lock
from tfmatrix.worker import installed, snapshot
from tfmatrix.worker.protocol import Isolation


class LocalBackend:
    name = BackendName.LOCAL
    is_remote = False

    def __init__(self, *, isolated: bool = True) -> None:
        self._isolated = isolated
        if sys.platform != "linux":
            raise UsageError("the local back end needs Linux; use a Docker engine that runs on it")

    def identity(self) -> str:
        return os.confstr("CS_GNU_LIBC_VERSION") or ""

    def isolation(self, *, needed: bool) -> Isolation:
        if self._isolated and not _why_no_overlays():
            return Isolation.OVERLAY
        if self._isolated and needed:
            raise UsageError(
                "this machine cannot keep your script's writes away from your files "
                f"({_why_no_overlays()}; it takes Linux 5.12 and user namespaces). Use --backend "
                "docker, or pass --no-isolation to let every run write wherever you can"
            )
        return Isolation.NONE

    def shell(self, command: str, *, gpu: bool = False) -> str:
        done = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
        if done.returncode:
            raise Failure(" ".join((done.stderr or done.stdout).split()))
        return done.stdout

    def free_disk(self) -> int:
        paths.cache().mkdir(parents=True, exist_ok=True)
        return shutil.disk_usage(paths.cache()).free

    def where(self, lock: Lock) -> str:
        return str(_folder(lock))

    def has(self, lock: Lock) -> bool:
        return files.is_built(_folder(lock)) and (_folder(lock) / "bin/python").exists()

    def build(self, lock: Lock) -> None:
        python = interpreter.native(lock.python)
        if not self.has(lock) and files.is_built(_folder(lock)):  # it has lost its interpreter
            self.remove(lock)
        if lock.device is Device.GPU:
            files.build_once(_cuda(lock), lambda folder: assemble.cuda(lock, folder))

        def fill(folder: Path) -> None:
            assemble.environment(lock, folder, python)
            with tempfile.TemporaryDirectory() as home:
                check = subprocess.run(
                    [folder / "bin/python", "-I", folder / assemble.SELFCHECK.name],
                    env=_variables(lock) | {"HOME": home, "CUDA_VISIBLE_DEVICES": "-1"},
                    capture_output=True, text=True, errors="replace", preexec_fn=tied_to_us(),
                )  # fmt: skip
            if check.returncode:
                raise Failure(f"the self-check failed: {last_line(check.stderr)}", check.stderr)

        files.build_once(_folder(lock), fill)

    def damaged_file(self, lock: Lock) -> str | None:
        site = _folder(lock) / f"lib/python{lock.python}/site-packages"
        sizes: dict[str, set[str]] = {}  # several packages may bring one file
        for name, size, _ in installed.files(str(site)):
            if size and name.endswith((".py", ".so")) and not name.startswith(("..", "bin/")):
                sizes.setdefault(name, set()).add(size)
        for name in (name for name in sizes if "/include/" not in name):
            if not (site / name).is_file() or str((site / name).stat().st_size) not in sizes[name]:
                return name
        return None if sizes else "its packages"

    def remove(self, lock: Lock, *, damaged: bool = False) -> None:
        files.discard(_folder(lock))
        if damaged:  # its files are links to the downloads, so those are damaged too
            run_uv(
                ["cache", "clean", *lock.packages], cwd=paths.cache(), doing="emptying the cache"
            )

    def start(self, lock: Lock, launch: Launch) -> "LocalProcess":
        return LocalProcess(lock, launch)


class LocalProcess:
    def __init__(self, lock: Lock, launch: Launch) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="tfmatrix-"))
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            (self._home / "home").mkdir()
            for name, source in launch.files.items():
                _place(source, self._home, name)
            env = variables.for_worker(launch, str(self._home), str(paths.cache() / "ptx"))
            self._process = subprocess.Popen(
                [_folder(lock) / "bin/python", "-m", "tfmatrix.worker", self._home],
                cwd=self._home,
                env=_variables(lock) | env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=0,
                start_new_session=True,  # Ctrl-C goes to the host alone, which then hangs up
            )
        except BaseException:
            self._tidy()
            raise

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)

    def output(self) -> Iterator[bytes]:
        assert self._process.stdout
        with self._process.stdout as stream:
            yield from iter(lambda: stream.read(1 << 16), b"")

    def log(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), 8000, max(size - 8000, 0)).decode(errors="replace")

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.send_signal(number)
        self._process.wait()
        self._tidy()

    def _tidy(self) -> None:
        self._log.close()
        with contextlib.suppress(OSError):
            snapshot.remove(str(self._home))


@functools.cache
def _why_no_overlays() -> str | None:
    folder = tempfile.mkdtemp(prefix="tfmatrix-")
    command = [sys.executable, "-I", "-S", str(paths.WORKER / "overlay.py"), folder]
    tried = subprocess.run(command, capture_output=True, text=True, cwd="/")
    snapshot.remove(folder)
    return last_line(tried.stderr) if tried.returncode else None


def _place(source: Path | bytes, home: Path, name: str) -> None:
    (home / name.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
    if name.endswith("/"):
        return
    if isinstance(source, bytes):
        (home / name).write_bytes(source)
    elif name.startswith("files/"):  # the worker makes the copies that samples use
        (home / name).symlink_to(source)
    else:
        shutil.copyfile(source, home / name)


def _folder(lock: Lock) -> Path:
    return paths.cache() / "environments" / assemble.name(lock)


def _cuda(lock: Lock) -> Path:
    return paths.cache() / "cuda" / lock.cuda_digest


def _variables(lock: Lock) -> dict[str, str]:
    """What the Dockerfile sets with ENV."""
    path = f"{_folder(lock)}/bin:/usr/local/bin:/usr/bin:/bin"
    if lock.device is Device.CPU:
        return {"PATH": path, "LD_LIBRARY_PATH": f"{_folder(lock)}/libraries"}
    driver = os.environ.get("LD_LIBRARY_PATH")  # clusters keep the driver's libraries there
    libraries = [f"{_cuda(lock)}/lib", f"{_folder(lock)}/libraries", *([driver] if driver else [])]
    return {
        "PATH": f"{_cuda(lock)}/bin:{path}",
        "LD_LIBRARY_PATH": ":".join(libraries),
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir='{_cuda(lock)}'",
    }
