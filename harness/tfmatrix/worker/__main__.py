"""Answers the host's requests until the host hangs up. Its argument is its own scratch folder."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import traceback

from . import endings, identity, locking, nvml, processes, snapshot
from .child import Child
from .isolation import SampleFiles
from .link import Link
from .protocol import Request, Result, Setting
from .rounds import Rounds
from .supervisor import Supervisor

PROOF_TIMEOUT = 1800  # an old release on a new card compiles all its PTX first


def serve(host: Link, folder: str) -> None:
    setting = host.receive(Setting)
    if setting.cores:  # before the import: TensorFlow sizes its thread pools from this
        os.sched_setaffinity(0, setting.cores)
    supervisor = Supervisor(host, setting.memory_limit, locking.parts(setting.cores, setting.card))
    with supervisor.machine():
        files = SampleFiles(folder, setting)
        started = start(supervisor, setting)
        files.freeze()
    host.send(started)
    rounds = Rounds(supervisor, setting, files)
    while True:
        request = host.receive(Request)
        with supervisor.machine():
            reply = rounds.take(request)
        host.send(reply)


def start(supervisor: Supervisor, setting: Setting) -> Result:
    nvml.open_card(setting.card)
    if setting.preload:
        try:
            identity.load(setting)
        except Exception as error:
            return Result(failure=endings.one_line(error), log=traceback.format_exc())
    child = Child(lambda link: identity.prepare(setting))
    supervisor.wait([child], PROOF_TIMEOUT)
    if child.result.timed_out:
        child.fail("TensorFlow did not start in time")
    processes.kill_descendants()
    return child.collect()


def main(folder: str) -> None:
    # The host's channel moves out of the way of anything that prints or reads.
    host = Link(os.dup(0), os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.register_at_fork(after_in_child=lambda: _disown(host))
    processes.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        with contextlib.suppress(EOFError, BrokenPipeError):
            serve(host, folder)
    finally:
        processes.kill_descendants()
        with contextlib.suppress(OSError):  # in a container it is not ours, and goes with it
            snapshot.remove(folder)
    os._exit(0)  # unloading TensorFlow tidily takes half a second


def _disown(host: Link) -> None:
    """A sample must not keep the host's channel open, nor be able to write to it."""
    if host.reading >= 0:
        os.close(host.reading)
        os.close(host.writing)
        host.reading = host.writing = -1


main(sys.argv[1])
