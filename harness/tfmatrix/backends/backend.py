"""What a back end does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tfmatrix.model.states import BackendName
from tfmatrix.releases.locks import Lock
from tfmatrix.worker.protocol import Isolation, Setting

Files = Mapping[str, Path | bytes]  # by their path below the worker's folder; folders end in /


@dataclass(frozen=True)
class Launch:
    """How to start a worker."""

    setting: Setting
    files: Files
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False


class Process(Protocol):
    """A running worker. It ends, and takes all it started with it, when its input closes."""

    def write(self, data: bytes) -> None: ...

    def output(self) -> Iterator[bytes]: ...

    def log(self) -> str: ...

    def close(self) -> None: ...


class Backend(Protocol):
    name: BackendName
    is_remote: bool  # whether what it is sent leaves this machine

    def identity(self) -> str:
        """Whatever, besides the lock, shapes its environments."""

    def isolation(self, *, needed: bool) -> Isolation:
        """How it keeps samples' writes apart. If that is `needed` and it cannot, it refuses."""

    def shell(self, command: str, *, gpu: bool = False) -> str:
        """Run a command where environments run. Raises `Failure`."""

    def free_disk(self) -> int:
        """Bytes free where environments are kept."""

    def where(self, lock: Lock) -> str:
        """The image's tag, or the environment's folder."""

    def has(self, lock: Lock) -> bool: ...

    def build(self, lock: Lock) -> None: ...

    def damaged_file(self, lock: Lock) -> str | None:
        """One of the environment's files that is no longer as it was installed."""

    def remove(self, lock: Lock, *, damaged: bool = False) -> None: ...

    def start(self, lock: Lock, launch: Launch) -> Process: ...
