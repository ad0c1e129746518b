"""Environments as images, run as containers. Nothing relies on the engine being on this machine."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker.errors
from filelock import FileLock

from tfmatrix import paths
from tfmatrix.backends import assemble, engine
from tfmatrix.backends.backend import Launch
from tfmatrix.backends.container import Container
from tfmatrix.errors import Failure, last_line
from tfmatrix.files import file_digest
from tfmatrix.interrupts import check_interrupted
from tfmatrix.model.digests import digest
from tfmatrix.model.states import BackendName, Device
from tfmatrix.releases import interpreter
from tfmatrix.releases.locks import Lock
from tfmatrix.worker.protocol import Isolation


class DockerBackend:
    name = BackendName.DOCKER

    def __init__(self) -> None:
        self.api = engine.connect()
        self.is_remote = engine.socket_of(self.api) is None
        try:
            self._base = engine.base_image(self.api)
        except Failure:
            self.api.close()
            raise

    def identity(self) -> str:
        return digest(self._base, file_digest(assemble.DOCKERFILE))

    def isolation(self, *, needed: bool) -> Isolation:
        return Isolation.CONTAINER

    def where(self, lock: Lock) -> str:
        return f"tfmatrix:{assemble.name(lock, self.identity())}"

    def shell(self, command: str, *, gpu: bool = False) -> str:
        with engine.doing("starting a container"):
            config = self.api.create_host_config(
                network_mode="none", device_requests=[self._gpu_request(None)] if gpu else None
            )
            container = self.api.create_container(
                self._base, ["-c", command], entrypoint=["sh"], user="65534",
                host_config=config, labels={engine.LABEL: "probe"},
            )  # fmt: skip
            try:
                self.api.start(container)
                failed = self.api.wait(container)["StatusCode"]
                output = self.api.logs(container).decode(errors="replace")
            finally:
                self.api.remove_container(container, force=True)
        if failed:
            raise Failure(last_line(output))
        return output

    def free_disk(self) -> int:
        return int(self.shell("df -Pk /").split()[-3]) * 1024

    def has(self, lock: Lock) -> bool:
        return self._exists(self.where(lock))

    def build(self, lock: Lock) -> None:
        """Each stage is kept as an image, so that what releases share is fetched and sent once."""
        cuda = digest(lock.cuda_digest, assemble.LAYOUT, self.identity())
        python = digest(cuda, interpreter.pins(lock.python, lock.arch))
        stages = {"cuda": f"tfmatrix-cuda:{cuda}"} if lock.device is Device.GPU else {}
        stages |= {"python": f"tfmatrix-python:{python}", "env": self.where(lock)}
        base = self._base
        for stage, tag in stages.items():
            with _staging() as folder, FileLock(folder.with_name(f"{digest(tag)}.lock")):
                if not self._exists(tag):
                    assemble.context(lock, folder, [stage])
                    self._build(folder, tag, base, stage)
            base = tag

    def damaged_file(self, lock: Lock) -> str | None:
        return None  # an image cannot change

    def remove(self, lock: Lock, *, damaged: bool = False) -> None:
        with contextlib.suppress(docker.errors.DockerException, OSError):
            self.api.remove_image(self.where(lock))

    def start(self, lock: Lock, launch: Launch) -> Container:
        with engine.doing("starting a container"):
            gpu = self._gpu_request(launch.setting.card) if launch.setting.card else None
            return Container(self.api, self.where(lock), launch, gpu)

    def _gpu_request(self, uuid: str | None) -> Any:
        return engine.gpu_request(self.api.version(), self.api.info(), uuid)

    def _exists(self, tag: str) -> bool:
        with engine.doing("listing images"):
            return bool(self.api.images(tag, quiet=True))

    def _build(self, folder: Path, tag: str, base: str, target: str) -> None:
        log = ""
        try:
            with engine.doing("building the image"), _archive(folder) as context:
                events = self.api.build(
                    fileobj=context, custom_context=True, tag=tag, target=target, decode=True,
                    buildargs={"BASE": base}, labels={engine.LABEL: "environment"},
                    network_mode="none", forcerm=True, rm=True, use_config_proxy=False,
                )  # fmt: skip
                with contextlib.closing(events):
                    for event in events:
                        log += re.sub(r"\x1b\[\d+m", "", event.get("stream", ""))
                        check_interrupted()
                        if "error" in event and "selfcheck" in event["error"]:
                            said = re.sub(r"Removing intermediate container.*", "", log)
                            raise Failure(f"the self-check failed: {last_line(said)}", log)
                        if "error" in event:
                            raise Failure(f"building the image failed: {event['error']}", log)
            if not self._exists(tag):
                raise Failure("the engine stopped before the image was built", log)
        except BaseException:
            self._remove_unfinished(log)
            raise

    def _remove_unfinished(self, log: str) -> None:
        for container in re.findall(r"Running in (\w+)", log):
            with contextlib.suppress(docker.errors.DockerException, OSError):
                self.api.remove_container(container, force=True)
        for image in re.findall(r"^ ---> ([0-9a-f]{12})$", log, re.MULTILINE)[1:][-1:]:
            with contextlib.suppress(docker.errors.DockerException, OSError):
                if not self.api.inspect_image(image)["RepoTags"]:
                    self.api.remove_image(image)  # its unused parents go with it


def clean(api: docker.APIClient) -> int:
    """Needs no base image, and takes the images made from earlier ones too."""
    ours: dict[str, Any] = {"label": engine.LABEL}
    with engine.doing("removing images"):
        api.prune_containers(ours)
        tags = [tag for image in api.images(filters=ours) for tag in image["RepoTags"] or []]
        tags = [tag for tag in tags if re.match(r"tfmatrix(-cuda|-python)?:", tag)]
        for tag in sorted(tags, reverse=True):
            api.remove_image(tag)
        api.prune_images({**ours, "dangling": True})
        with contextlib.suppress(docker.errors.NotFound):
            api.remove_volume("tfmatrix-ptx")
    return sum(tag.startswith("tfmatrix:") for tag in tags)


@contextlib.contextmanager
def _staging() -> Iterator[Path]:
    """Beside uv's cache, so that files are linked and not copied."""
    (paths.cache() / "staging").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=paths.cache() / "staging") as folder:
        yield Path(folder)


@contextlib.contextmanager
def _archive(folder: Path) -> Iterator[Any]:
    env = os.environ | {"COPYFILE_DISABLE": "1"}  # or macOS adds a ._ file for each file
    quiet = subprocess.DEVNULL  # it takes another build's link to a file for a change to it
    with subprocess.Popen(
        ["tar", "-cf", "-", "."], cwd=folder, env=env, stdout=subprocess.PIPE, stderr=quiet
    ) as tar:
        assert tar.stdout
        descriptor = tar.stdout.fileno()

        def chunks() -> Iterator[bytes]:
            yield from iter(lambda: os.read(descriptor, 1 << 20), b"")
            if tar.wait() not in (0, 1):
                raise Failure("the build context could not be read")

        yield chunks()
