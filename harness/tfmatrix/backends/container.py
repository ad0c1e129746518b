"""One worker in one container: no root, no network, a memory limit, and gone when it ends."""

import contextlib
import io
import re
import socket
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any

import docker
import docker.errors
from docker.types import DeviceRequest, LogConfig
from docker.utils.socket import STDOUT, frames_iter

from tfmatrix.backends import engine, variables
from tfmatrix.backends.backend import Launch
from tfmatrix.worker import locking

HOME = "/tfmatrix"
NOBODY = 65534
# Folders that the image needs as they are. The others on the way to a user's files become theirs.
SYSTEM = re.compile(
    r"/(tmp|var|var/tmp|opt|usr|usr/local)?"
    r"|/(proc|sys|dev|etc|(var/)?(run|lock)|(usr/)?(s?bin|lib\w*)|opt/(env|python|cuda)|tfmatrix)(/.*)?"
)
HEADROOM = 2  # the worker holds each sample to the limit; several are alive at once


class Container:
    def __init__(
        self, api: docker.APIClient, image: str, launch: Launch, gpu: DeviceRequest | None
    ) -> None:
        self._api = api
        self._log = b""
        self._socket: Any = None
        memory, parts = (
            launch.setting.memory_limit,
            locking.parts(launch.setting.cores, launch.setting.card),
        )
        locks = map(locking.folder_of, ("queue", "machine", *parts))
        config = api.create_host_config(
            auto_remove=True,  # the engine tidies up even if the host is killed
            network_mode=_network(api) if launch.network else "none",
            mem_limit=memory * HEADROOM,
            memswap_limit=memory * HEADROOM,
            shm_size=memory,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="none"),
            device_requests=[gpu] if gpu else None,
            binds=[f"{lock}:{lock}:ro" for lock in locks] + (["tfmatrix-ptx:/ptx"] if gpu else []),
        )
        self._id = api.create_container(
            image,
            ["-m", "tfmatrix.worker", HOME],
            entrypoint=["python"],
            stdin_open=True,  # and it closes when we disconnect, which ends the worker
            working_dir=HOME,
            environment=variables.for_worker(launch, HOME, "/ptx/cache"),
            host_config=config,
            labels={engine.LABEL: "worker"},
            use_config_proxy=launch.network,
        )["Id"]
        try:
            with tempfile.TemporaryFile() as archive:
                _pack(launch, archive)
                api.put_archive(self._id, "/", archive)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._socket = api.attach_socket(self._id, streams)
            api.start(self._id)
        except BaseException:
            self.close()
            raise

    def write(self, data: bytes) -> None:
        getattr(self._socket, "_sock", self._socket).sendall(data)

    def output(self) -> Iterator[bytes]:
        for stream, data in frames_iter(self._socket, tty=False):
            if stream == STDOUT:
                yield data
            else:
                self._log = (self._log + data)[-8000:]

    def log(self) -> str:
        return self._log.decode(errors="replace")

    def close(self) -> None:
        with contextlib.suppress(docker.errors.DockerException, OSError):
            try:
                self._api.remove_container(self._id, force=True)
            except docker.errors.APIError:  # the engine is already removing it
                self._api.wait(self._id, timeout=30, condition="removed")
        if self._socket:
            with contextlib.suppress(OSError, AttributeError):
                self._socket._sock.shutdown(socket.SHUT_RDWR)
            self._socket._response.close()
            self._socket.close()


def _network(api: docker.APIClient) -> str:
    """An engine that was started without a bridge can reach out only through its host."""
    return "bridge" if api.networks(names=["bridge"]) else "host"


def _pack(launch: Launch, archive: IO[bytes]) -> None:
    def entry(name: str, kind: bytes, mode: int, **more: Any) -> tarfile.TarInfo:
        info = tarfile.TarInfo(name.lstrip("/"))
        info.type = kind
        for key, value in {"mode": mode, "uid": NOBODY, "gid": NOBODY, **more}.items():
            setattr(info, key, value)
        return info

    ours = [f"{HOME}/{name}" for name in ("home", "work", "downloads")]
    ours += ["/ptx/cache"] if launch.setting.card else []
    for path in map(PurePosixPath, launch.setting.copied):
        way = [*reversed(path.parents), *([] if f"files{path}" in launch.files else [path])]
        ours += [str(folder) for folder in way if not SYSTEM.fullmatch(str(folder))]
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for folder in dict.fromkeys(ours):
            tar.addfile(entry(folder, tarfile.DIRTYPE, 0o755))
        # The rest is root's: a sample can read it, no more.
        for name, source in launch.files.items():
            if name.endswith("/"):
                tar.addfile(entry(f"{HOME}/{name}", tarfile.DIRTYPE, 0o755, uid=0))
                continue
            with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
                size = stream.seek(0, io.SEEK_END)
                stream.seek(0)
                tar.addfile(
                    entry(f"{HOME}/{name}", tarfile.REGTYPE, 0o644, size=size, uid=0), stream
                )
    archive.seek(0)
