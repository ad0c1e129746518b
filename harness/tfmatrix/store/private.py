"""What belongs to a record but never leaves this machine: its log, and the files that it read.

Both are kept in the cache. A results folder is made to be merged and published, and what a script
prints or opens may hold anything.
"""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path

from tfmatrix import paths
from tfmatrix.files import write_atomically
from tfmatrix.model.digests import digest
from tfmatrix.model.record import UNKNOWN_READS, Record
from tfmatrix.worker.reads import ABSENT, FOLDER, LISTED, state_of


def log_path(record: Record) -> Path:
    return _folder("logs") / f"{digest(record.key)}.log"


def keep_log(record: Record) -> None:
    if record.log:
        write_atomically(log_path(record), record.log)


def keep_reads(states: Mapping[str, str] | None) -> str | None:
    """Returns what a record names them by."""
    if not states:
        return UNKNOWN_READS if states is None else None
    name = uuid.uuid4().hex
    write_atomically(_folder("reads") / f"{name}.json", json.dumps(states))
    return name


def reads(name: str | None) -> dict[str, str] | None:
    """None if they are not known here."""
    if name is None:
        return {}
    path = paths.cache() / "reads" / f"{name}.json"
    return json.loads(path.read_text()) if name.isalnum() and path.exists() else None


def is_unchanged(name: str | None) -> bool:
    states = reads(name)
    return states is not None and not _changed(states)


def edited(states: Mapping[str, str] | None) -> list[str]:
    """The files that were read and have changed since. A new file beside them is no edit."""
    files = (states or {}).items()
    return _changed({p: s for p, s in files if not s.startswith((ABSENT, FOLDER, LISTED))})


def _changed(states: Mapping[str, str]) -> list[str]:
    return [p for p, state in states.items() if state_of(p, state.startswith(LISTED)) != state]


def _folder(name: str) -> Path:
    (paths.cache() / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    return paths.cache() / name
