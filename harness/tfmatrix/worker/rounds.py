"""A round: one sample of each variant, each in a new process."""

from __future__ import annotations

import functools
import tempfile
import time

from . import memory, nvml, processes, script, snapshot, turns, variants
from .child import Child
from .isolation import SampleFiles
from .link import Link
from .protocol import Meter, Reply, Request, Result, Setting
from .reads import Reads
from .supervisor import Supervisor

MEMORY_POLL = 0.02
READY_POLL = 0.05
MOST_READINGS = 400
NEGLIGIBLE = 0.01  # of a sample's time
MEMORY_METERS = (Meter.MEMORY_GROWTH, Meter.PEAK_MEMORY)


class Rounds:
    def __init__(self, supervisor: Supervisor, setting: Setting, files: SampleFiles) -> None:
        self._supervisor = supervisor
        self._setting = setting
        self._files = files
        # By variant of a workload, what its first sample read.
        self._read: dict[str, dict[str, str] | None] = {}
        self._apart: set[str] = set()  # scenarios whose variants leave files in each other's way

    def take(self, request: Request) -> Reply:
        results: dict[str, Result] = {}
        while len(results) < len(request.variants):
            waiting = [name for name in request.variants if name not in results]
            results.update(
                self._sample(request, waiting if self._together(request) else waiting[:1])
            )
        states = [self._read[_key(request, name)] for name in request.variants]
        read = {path: state for found in states for path, state in (found or {}).items()}
        return Reply(results, None if None in states else read)

    def _together(self, request: Request) -> bool:
        if not request.scenario or request.scenario.file in self._apart or self._setting.card:
            return False
        return request.meter not in (Meter.START_UP, Meter.PROFILE)

    def _sample(self, request: Request, names: list[str]) -> dict[str, Result]:
        """Gives nothing if the samples were not as later ones will be, and must be taken again."""
        first = [name for name in names if _key(request, name) not in self._read]
        reads = {name: Reads(self._files.is_copy) for name in first if request.note_reads}
        downloads, scratch = self._files.count_downloads(), self._files.new_scratch()
        children = {
            name: Child(
                functools.partial(self._live, request, name, scratch, reads.get(name)),
                request.watch,
            )
            for name in names
        }
        self._supervisor.reads = list(reads.values())
        if request.scenario:
            self._follow_variants(children, request)
        else:
            self._follow_script(children[names[0]], request)
        processes.kill_descendants()
        results = {name: child.collect() for name, child in children.items()}
        snapshot.remove(scratch)
        shared = self._files.restore() and len(names) > 1
        if shared and request.scenario:
            self._apart.add(request.scenario.file)
        for name in first:
            self._read[_key(request, name)] = reads[name].states if name in reads else {}
        for each in reads.values():
            each.close()
        downloaded = first and self._files.count_downloads() > downloads
        held_up = request.meter in (Meter.TIME, Meter.PROFILE) and any(
            each.cost > NEGLIGIBLE * (results[name].seconds or 0)
            for name, each in reads.items()
            if not results[name].failure and not results[name].timed_out
        )
        return {} if shared or downloaded or held_up else results

    def _live(
        self, request: Request, name: str, scratch: str, reads: Reads | None, link: Link
    ) -> Result:
        self._files.enter(scratch, request)
        own = tempfile.mkdtemp(dir=scratch)
        if reads:
            reads.install()
        if request.scenario:
            return variants.run(link, self._setting, request, name, own)
        return script.run(link, self._setting, request, name, own, self._files.locate)

    def _follow_variants(self, named: dict[str, Child], request: Request) -> None:
        children = list(named.values())

        def hold_the_ready() -> None:
            """Left idle, tf.data's threads sleep ever longer, and the next step waits for them."""
            for child in children:
                if not child.busy and not child.ended:
                    child.hold()

        # Set-up is not timed, so all do it at once.
        self._supervisor.wait(children, request.timeout, hold_the_ready, READY_POLL)
        with nvml.watching(self._setting.card, children[0].result) as card:
            if request.meter in (Meter.TIME, Meter.TIME_GROWTH):
                turns.take(self._supervisor, named, request, card.look, bool(self._setting.card))
            elif request.meter in MEMORY_METERS:
                highest = dict.fromkeys(children, 0)

                def look() -> None:  # the kernel's mark does not cover child processes
                    card.look()
                    for child in children:
                        highest[child] = max(highest[child], memory.resident(child.pid))

                for child in children:
                    if not child.ended:
                        child.resume()
                self._supervisor.wait(children, request.timeout, look, MEMORY_POLL)
                for child in children:
                    _peak_above_level(child.result, highest[child])

    def _follow_script(self, child: Child, request: Request) -> None:
        self._supervisor.wait([child], script.LONGEST_START)
        if child.ended:
            return
        readings: list[list[float]] = []
        wants_memory = request.meter in MEMORY_METERS
        peak = 0
        with nvml.watching(self._setting.card, child.result) as card:

            def look() -> None:
                nonlocal peak
                card.look()
                held = memory.resident(child.pid) if wants_memory and child.busy else 0
                if held:
                    readings.append([time.monotonic() - child.busy_since, held, held])
                    peak = max(peak, held, memory.peak(child.pid))

            child.resume()
            self._supervisor.wait(
                [child], request.timeout, look, MEMORY_POLL if wants_memory else 0.1
            )
        if request.meter is Meter.MEMORY_GROWTH:
            child.result.memory = readings[:: len(readings) // MOST_READINGS + 1]
        _peak_above_level(child.result, peak)


def _key(request: Request, variant: str) -> str:
    return repr((request.scenario, request.scripts, request.arguments, variant))


def _peak_above_level(result: Result, seen_from_outside: int) -> None:
    if result.level is not None:
        result.peak = max(max(result.peak or 0, seen_from_outside) - result.level, 0)
