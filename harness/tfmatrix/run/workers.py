"""The workers of a run: started on demand, and kept while the next cells may need them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tfmatrix import paths
from tfmatrix.backends import builder
from tfmatrix.backends.backend import Backend, Files, Launch
from tfmatrix.backends.session import Session
from tfmatrix.console import say
from tfmatrix.errors import Failure
from tfmatrix.model.digests import digest
from tfmatrix.model.machine import Card
from tfmatrix.model.states import Device, Kind
from tfmatrix.releases.locks import Lock
from tfmatrix.releases.targets import Target
from tfmatrix.worker.protocol import Isolation, Reply, Request, Setting
from tfmatrix.workloads.workload import Workload

KEPT = 3  # the two ends of a comparison, and the release between them
DEFAULT_MEMORY = 8 * 10**9


class Workers:
    def __init__(self, backend: Backend, card: Card | None, cores: tuple[int, ...]) -> None:
        self.backend = backend
        self.card = card
        self.cores = cores
        self._scenarios: dict[str, Path | bytes] = {}
        self._open: dict[str, Session] = {}  # the one used longest ago comes first
        self._failed: dict[str, Failure] = {}  # by lock, or by worker
        self._new: set[str] = set()

    def include(self, workloads: Iterable[Workload]) -> None:
        """Give every worker all of these scenarios, so that one import serves them all."""
        for workload in workloads:
            if workload.description.kind is Kind.SCENARIO:
                self._scenarios |= workload.files

    def conditions(self, workload: Workload) -> list[object]:
        """What shapes a user's samples here besides the environment. It may refuse the workload."""
        if not workload.is_users:
            return []
        withheld = [
            name
            for name in workload.private
            if self.backend.is_remote or name not in workload.files
        ]
        return [self.backend.isolation(needed=True), bool(withheld)]

    def build(self, locks: Iterable[Lock]) -> None:
        wanted = [x for x in locks if x.digest not in self._failed and not self.backend.has(x)]
        self._new |= {lock.digest for lock in wanted}
        self._failed |= builder.build_missing(self.backend, wanted)

    def start(
        self, workload: Workload, target: Target, lock: Lock, extra: Files | None = None
    ) -> str:
        """Have a worker ready, and give its key."""
        launch = self._launch(workload, target, extra or {})
        own = workload.description.kind is Kind.SCRIPT and workload.code
        key = digest(lock.digest, launch.variables, sorted(launch.files), own, repr(launch.setting))
        session = self._open.pop(key, None) or self._start(key, lock, launch)
        self._open[key] = session
        return key

    def ask(
        self, workload: Workload, target: Target, lock: Lock, request: Request, extra: Files | None
    ) -> Reply:
        key = self.start(workload, target, lock, extra)
        # A container holds only what it was sent, all of which is in the workload's digest.
        sees_all = self.backend.isolation(needed=False) is not Isolation.CONTAINER
        try:
            return self._open[key].ask(replace(request, note_reads=workload.is_users and sees_all))
        except Failure:
            self._open.pop(key).close()
            raise

    def remove(self, lock: Lock) -> None:
        """Drop an environment that this run made for a passing purpose."""
        if lock.digest in self._new:
            self.close()
            self.backend.remove(lock)

    def close(self, keep: int = 0) -> None:
        while len(self._open) > keep:
            self._open.pop(next(iter(self._open))).close()

    def _launch(self, workload: Workload, target: Target, extra: Files) -> Launch:
        sent = workload.for_another_machine() if self.backend.is_remote else workload
        is_scenario = workload.description.kind is Kind.SCENARIO
        files = {**(self._scenarios if is_scenario else {}), **sent.files, **extra}
        if target.swaps_keras:
            files["code/keras.py"] = paths.WORKER / "legacy_keras.py"
        if workload.network:
            from tfmatrix.releases.indexes import settings

            if bundle := settings().ca_bundle:
                files["ca-bundle"] = Path(bundle)
        card = self.card if target.device is Device.GPU else None
        setting = Setting(
            tensorflow=str(target.release),
            legacy_keras=target.swaps_keras,
            # Importing Keras may touch CUDA, and such a process must never be forked.
            preload=workload.preload and not card,
            card=card.uuid if card else None,
            cores=list(self.cores),
            memory_limit=workload.memory or DEFAULT_MEMORY,
            isolation=self.backend.isolation(needed=workload.is_users),
            copied=list(workload.copied),
        )
        return Launch(setting, files, target.environment_variables, workload.network)

    def _start(self, key: str, lock: Lock, launch: Launch) -> Session:
        self.build([lock])
        if failure := self._failed.get(lock.digest) or self._failed.get(key):
            raise failure
        self.close(keep=KEPT - 1)
        try:
            return Session(self.backend, lock, launch)
        except Failure as failure:
            if lock.digest not in self._new and (file := self.backend.damaged_file(lock)):
                say(f"the environment of {lock.tensorflow} has lost {file}: rebuilding it")
                self.backend.remove(lock, damaged=True)
                self._new.add(lock.digest)
                return self._start(key, lock, launch)
            self._failed[key] = failure
            raise
