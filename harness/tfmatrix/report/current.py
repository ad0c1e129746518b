"""Of all that a store holds, the record to show for each cell, and whether it is outdated."""

from collections.abc import Iterable

from tfmatrix.judge import verdicts
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.model.description import Description
from tfmatrix.model.experiment import CONTROL
from tfmatrix.model.record import Record
from tfmatrix.releases import locks
from tfmatrix.store import private
from tfmatrix.workloads import scenario


def latest(records: Iterable[Record]) -> tuple[list[Record], list[str]]:
    """Returns the records, and the keys of the outdated ones among them.

    The current ones are given today's words and thresholds, so that a row is judged as one.
    """
    by_age = sorted(records, key=lambda record: record.asked or record.created)
    # Of a user's own file, today's form is the one that was run last.
    run_last = {r.experiment.invocation: (r.experiment.code, r.workload) for r in by_age}
    packaged = {w.id: (w.code, w.description) for w in scenario.suite("all")}

    def today(record: Record) -> tuple[str, Description]:
        return packaged.get(record.workload.id) or run_last[record.experiment.invocation]

    outdated = {record.key for record in by_age if _is_outdated(record, *today(record))}

    def worth(record: Record) -> tuple[bool, bool, bool]:
        """Of several for one cell the latest is shown, unless it is outdated or says less."""
        compared = CONTROL in record.experiment.variants
        return record.key not in outdated, not verdicts.is_error(record), compared

    shown = {
        (record.experiment.row, record.experiment.environment.version): record
        for record in sorted(by_age, key=worth)
    }
    names = dict.fromkeys([*packaged, *(invocation.name for invocation in run_last)])
    order = {name: place for place, name in enumerate(names)}
    chosen = sorted(shown.values(), key=lambda record: order[record.experiment.invocation.name])
    return (
        [
            r if r.key in outdated else r.model_copy(update={"workload": today(r)[1]})
            for r in chosen
        ],
        [record.key for record in chosen if record.key in outdated],
    )


def _is_outdated(record: Record, code: str, described: Description) -> bool:
    experiment, used = record.experiment, record.experiment.environment
    base = locks.base(used.version, used.python, experiment.machine.arch, experiment.device)
    if experiment.is_outdated(code, sampled_as(described).method, base):
        return True
    return bool(record.read and private.edited(private.reads(record.read)))
