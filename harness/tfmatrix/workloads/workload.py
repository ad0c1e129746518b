"""What the measurement needs to know of a scenario or a script."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tfmatrix.console import say_once
from tfmatrix.model.description import Description
from tfmatrix.model.experiment import CONTROL, Invocation
from tfmatrix.model.states import Kind
from tfmatrix.releases.catalogue import Release
from tfmatrix.worker.protocol import Request


@dataclass(frozen=True)
class Workload:
    description: Description
    invocation: Invocation
    code: str  # a digest of all that it consists of
    files: Mapping[str, Path | bytes]  # by their path below the worker's folder; folders end in /
    request: Request  # what the worker is told of it
    sources: tuple[Path, ...] = ()  # the user's own files and folders that it was made from
    copied: tuple[str, ...] = ()  # where a script finds its files
    private: frozenset[str] = frozenset()  # those of `files` that never leave this machine
    timeout: float | None = None  # None for the default
    memory: int | None = None
    requirements: tuple[str, ...] = ()
    imports_keras: bool = False
    preload: bool = True  # whether samples may be forked from a process that imported TensorFlow
    network: bool = False
    needs_gpu: bool = False

    @property
    def id(self) -> str:
        return self.description.id

    @property
    def is_users(self) -> bool:
        return bool(self.sources)

    @property
    def has_control(self) -> bool:
        return self.description.kind is Kind.SCENARIO or CONTROL in self.request.scripts

    def requirements_on(self, release: Release) -> tuple[str, ...]:
        """From 2.5 TensorFlow brings `keras` itself. Keras 2.4 refuses to import before 2.2."""
        if not self.imports_keras or release.minor >= (2, 5):
            return self.requirements
        return (*self.requirements, "keras<2.4" if release.minor < (2, 2) else "keras<2.5")

    def with_network(self) -> "Workload":
        options = (*self.invocation.options, "--network")
        invocation = self.invocation.model_copy(update={"options": options})
        return replace(self, network=True, invocation=invocation)

    def for_another_machine(self) -> "Workload":
        if kept := sorted({posixpath.basename(name) for name in self.private & set(self.files)}):
            say_once(
                f"not sent to other machines: {', '.join(kept[:5])}; "
                "pass the variables that the script needs with --env"
            )
        files = {name: file for name, file in self.files.items() if name not in self.private}
        return replace(self, files=files)
