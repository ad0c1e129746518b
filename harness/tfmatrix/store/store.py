"""A folder of records: one file each, or many packed into one."""

import functools
import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfmatrix.console import say
from tfmatrix.errors import UsageError
from tfmatrix.files import write_atomically
from tfmatrix.model.record import FORMAT, Record
from tfmatrix.model.states import Purpose
from tfmatrix.store import migration

MARK = ".tfmatrix-results"
PACK = "cells.jsonl.gz"


class Entry(NamedTuple):
    record: Record
    text: bytes  # it may hold fields that a later version added
    path: Path


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unreadable: list[bytes] = []  # lines of the pack, once that has been opened

    def prepare(self) -> None:
        """Find out now, and not after the first measurement, whether results can be kept."""
        try:
            write_atomically(self.folder / Purpose.MATRIX / MARK, "")
        except OSError as error:
            raise UsageError(f"cannot write results to {self.folder}: {error.strerror}") from None

    def path_of(self, record: Record, *, error: bool = False) -> Path:
        """An error has a file of its own, so that it never takes the place of good samples."""
        name = f"{_prefix(record)}-{_plain(record.key)}{'.error' * error}.json"
        return self.folder / record.experiment.purpose / name

    def put(self, record: Record, text: bytes | None = None, *, error: bool = False) -> None:
        if text is None:
            fields = record.model_dump(mode="json", exclude_defaults=True, exclude={"log"})
            text = _compact({"format": FORMAT} | fields)
        path = self.path_of(record, error=error)
        write_atomically(path, text + b"\n")
        (path.parent / MARK).touch()
        if not error:
            self.path_of(record, error=True).unlink(missing_ok=True)

    def latest(self, planned: Record) -> Record | None:
        """The last record of this experiment, which may be an error, or one from format 1."""
        paths = {self.path_of(planned), self.path_of(planned, error=True)}
        if not any(path.exists() for path in paths):  # a migrated record is under its old key
            paths = set(self._files[_prefix(planned)])
        entries = [_entry(path.read_bytes(), path) for path in paths if path.exists()]
        same = planned.experiment, planned.experiment.as_in_format_1()
        found = (e.record for e in (*entries, *self._packed[_prefix(planned)]) if e)
        return max(
            (r for r in found if r.experiment in same), key=lambda r: r.created, default=None
        )

    def records(self) -> Iterator[Record]:
        return (entry.record for entry in self.entries([Purpose.MATRIX]))

    def entries(self, purposes: Iterable[Purpose] = Purpose) -> Iterator[Entry]:
        for purpose in purposes:
            packed = (entry for entries in self._packed.values() for entry in entries)
            yield from (entry for entry in packed if entry.record.experiment.purpose is purpose)
            for path in sorted(self.folder.glob(f"{purpose}/[!.]*.json")):
                if entry := _entry(path.read_bytes(), path):
                    yield entry

    def pack(self, entries: Iterable[Entry], unreadable: Iterable[bytes]) -> None:
        """What this version cannot read is kept as it is: a later one may."""
        ordered = sorted(entries, key=lambda entry: self.path_of(entry.record))
        texts = [*(entry.text for entry in ordered), *sorted(set(unreadable))]
        lines = b"".join(re.sub(rb"[\r\n]", b"", text) + b"\n" for text in texts)
        write_atomically(self.folder / PACK, gzip.compress(lines, mtime=0))

    @functools.cached_property
    def _files(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.folder.glob(f"{Purpose.MATRIX}/[!.]*.json"):
            found[path.name.rpartition("-")[0]].append(path)
        return found

    @functools.cached_property
    def _packed(self) -> dict[str, list[Entry]]:
        path, found = self.folder / PACK, defaultdict(list)
        try:
            lines = gzip.decompress(path.read_bytes()).splitlines() if path.exists() else []
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise UsageError(f"{path} is damaged; restore it, or move it away") from None
        for line in filter(bytes.strip, lines):
            if entry := _entry(line, path):
                found[_prefix(entry.record)].append(entry)
            else:
                self.unreadable.append(line)
        return found


def _prefix(record: Record) -> str:
    name = f"{record.workload.id[:80]}-{record.experiment.environment.version}"
    return _plain(re.sub(r"^\.", "_", name))


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)


def _compact(fields: object) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def _entry(text: bytes, path: Path) -> Entry | None:
    """None for one that cannot be read: its cell is simply measured again."""
    found = re.search(rb'"format":\s*(\d+)', text)
    stored_format = int(found[1]) if found else FORMAT
    if stored_format > FORMAT:
        raise UsageError(f"{path} has format {stored_format}; upgrade tfmatrix to read it")
    try:
        if stored_format > 1:
            return Entry(Record.model_validate_json(text), text.strip(), path)
        fields = migration.from_format_1(json.loads(text))
        record = Record.model_validate(fields)
        fields.pop("log", None)  # format 2 keeps it outside the store
        return Entry(record, _compact(fields), path)
    except (ValueError, LookupError, TypeError, AttributeError):
        say(f"a cell in {path} is damaged or from a later tfmatrix, and is not shown")
        return None
