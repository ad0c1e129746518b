from collections.abc import Sequence
from pathlib import Path

from tfmatrix import paths
from tfmatrix.cli import inputs, output
from tfmatrix.cli.options import Report
from tfmatrix.console import say
from tfmatrix.errors import UsageError, suggestion
from tfmatrix.model.record import Record
from tfmatrix.releases import catalogue, spec
from tfmatrix.report import current, upgrades
from tfmatrix.report.cells import cells_of
from tfmatrix.store.store import Store
from tfmatrix.workloads import scenario


def run(options: Report) -> int:
    ends = [end for end in (options.before, options.after) if end]
    output.check_outputs(options)
    if len(ends) == 1:
        raise UsageError("--from and --to go together")
    if options.reference and options.results:
        raise UsageError("choose either --reference or --results")
    store = Store(paths.REFERENCE) if options.reference else inputs.store(options)
    stored = list(store.records())
    if not stored and not options.results:
        say("nothing has been measured here yet, so these are the published results")
        stored = list(Store(paths.REFERENCE).records())
    records, outdated = current.latest(stored)
    records = _chosen(records, options)
    if not records:
        raise UsageError(f"{store.folder} has no such results; `tfmatrix matrix` makes them")
    if ends:
        _show_upgrade(records, outdated, ends, options)
    else:
        output.show_cells(records, options, outdated)
    return 0


def _chosen(records: list[Record], options: Report) -> list[Record]:
    stored = {record.workload.id for record in records}
    names = set()
    for path in map(Path, options.workloads):
        if not (found := stored & {path.name, scenario.id_of(path)}):
            raise UsageError(f"there are no results of {path}{suggestion(path.name, stored)}")
        names |= found
    records = [record for record in records if record.workload.id in (names or stored)]
    if options.tf:
        versions = _versions(options.tf, records)
        records = [
            record for record in records if record.experiment.environment.version in versions
        ]
    return records


def _versions(chosen: str, records: Sequence[Record]) -> list[str]:
    """Results from elsewhere may be of releases that were never looked up here."""
    listing = {record.experiment.environment.version: dict[str, str]() for record in records}
    known = sorted({*catalogue.known(), *catalogue.releases_of(listing)}, key=lambda r: r.version)
    return [str(release) for release in spec.select(chosen, known)]


def _show_upgrade(
    records: Sequence[Record], outdated: Sequence[str], ends: Sequence[str], options: Report
) -> None:
    before, after = (_versions(end, records) for end in ends)
    if len(before + after) != 2:
        raise UsageError("--from and --to each take one release")
    records = [
        record for record in records if record.experiment.environment.version in before + after
    ]
    shifts = upgrades.shifts(cells_of(records, outdated), before[0], after[0])
    if not shifts:
        raise UsageError(f"nothing has been measured on both {before[0]} and {after[0]}")

    def render(chosen: str) -> str:
        if chosen in output.TEMPLATES:
            raise UsageError("an upgrade is shown as table, md, csv or json")
        return upgrades.render(shifts, before[0], after[0], chosen)

    output.in_format(render, options)
