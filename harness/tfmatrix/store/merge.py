"""Joining stores. The outcome does not depend on their order, nor on how often it is done."""

from collections.abc import Callable, Sequence
from datetime import datetime

from tfmatrix.errors import UsageError
from tfmatrix.model.record import Record
from tfmatrix.store import private
from tfmatrix.store.store import PACK, Entry, Store


def merge(
    sources: Sequence[Store], into: Store, is_error: Callable[[Record], bool], *, pack: bool = False
) -> tuple[int, int]:
    """Reads everything before it writes anything. Returns how many were new, and the total."""
    best: dict[str, Entry] = {}

    def rank(entry: Entry) -> tuple[bool, datetime, bytes]:
        """Of two measurements of one cell, the later stands, unless it is an error."""
        return not is_error(entry.record), entry.record.created, entry.text

    def offer(entries: Sequence[Entry]) -> None:
        for entry in entries:
            rival = best.get(entry.record.key)
            best[entry.record.key] = max(entry, rival, key=rank) if rival else entry

    offer(own := list(into.entries()))
    had = {key: entry.text for key, entry in best.items()}
    for source in sources:
        entries = list(source.entries())
        if not entries and not source.unreadable:
            raise UsageError(f"{source.folder} holds no results")
        offer(entries)
    new = [entry for key, entry in best.items() if had.get(key) != entry.text]
    for entry in best.values():
        private.keep_log(entry.record)  # of a migrated one
    if pack:
        into.pack(best.values(), (line for store in (into, *sources) for line in store.unreadable))
        for path in {entry.path for entry in own if entry.path.name != PACK}:
            path.unlink(missing_ok=True)
    else:
        for entry in new:
            into.put(entry.record, entry.text, error=is_error(entry.record))
    return len(new), len(best)
