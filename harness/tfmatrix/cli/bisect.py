import json
from dataclasses import replace

from tfmatrix.bisect import findings
from tfmatrix.bisect.comparisons import Comparer
from tfmatrix.cli import inputs, output
from tfmatrix.cli.options import Bisect
from tfmatrix.console import show
from tfmatrix.errors import UsageError
from tfmatrix.model.digests import digest
from tfmatrix.model.states import SearchStatus
from tfmatrix.releases import spec
from tfmatrix.releases.catalogue import Release
from tfmatrix.report import bisects
from tfmatrix.run import jobs
from tfmatrix.run.matrix import place_together


def run(options: Bisect) -> int:
    workload = inputs.workload(options.workload, options)
    threshold = inputs.ratio(options.threshold, "--threshold")
    releases, shape = _releases(options), inputs.one_column(options)
    with inputs.runner(options) as runner:
        if not options.tf:  # inside a range, a release with no wheel is stepped around
            inputs.targets(releases, [shape], runner.arch, options.device, asked=True)
        targets = [replace(shape, release=release, arch=runner.arch) for release in releases]
        targets = place_together(runner.gpu, workload, targets, options.device)
        comparer = Comparer(runner, inputs.results(options), workload, threshold)
        found = findings.bisect(
            comparer, targets, scan=bool(options.tf), with_blame=not options.no_blame
        )
        ends = (
            ["--tf", options.tf]
            if options.tf
            else ["--good", str(releases[0]), "--bad", str(releases[1])]
        )
        ends += [f"--threshold={threshold:g}"]
        command = jobs.command("bisect", workload, targets[0], runner.backend.name, *ends)
        data = bisects.as_data(found, comparer, command)
    show(json.dumps(data, indent=1) if options.json else bisects.terminal(found, comparer, command))
    if found.changes or options.output:
        kept = inputs.store(options).folder / "bisects" / f"{digest(command, workload.code)}.md"
        wants_json = options.output and options.output.suffix == ".json"
        output.emit(
            json.dumps(data, indent=1) if wants_json else data["bug_report"],
            options.output or kept,
            "the bug report",
        )
    output.name_logs(comparer.logs if found.skipped else [])
    return 1 if found.status is SearchStatus.UNDECIDED else 0


def _releases(options: Bisect) -> list[Release]:
    if bool(options.tf) == bool(options.good or options.bad) or bool(options.good) != bool(
        options.bad
    ):
        raise UsageError("bisect needs either --good V --bad V, or --tf A..B")
    chosen = (
        spec.resolve(options.tf)
        if options.tf
        else [spec.resolve_one(end) for end in (options.good, options.bad) if end]
    )
    releases = sorted(set(chosen), key=lambda release: release.version)
    if len(releases) < 2:
        raise UsageError(f"bisect needs two releases, and this names only {releases[0]}")
    return releases
