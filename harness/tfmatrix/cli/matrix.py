import contextlib

from tfmatrix.cli import inputs, output
from tfmatrix.cli.options import Matrix
from tfmatrix.console import say, show
from tfmatrix.errors import UsageError
from tfmatrix.judge import verdicts
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.releases import spec
from tfmatrix.run import matrix
from tfmatrix.store import private
from tfmatrix.workloads import scenario
from tfmatrix.workloads.workload import Workload


def run(options: Matrix) -> int:
    workloads = _workloads(options)
    releases, columns = inputs.releases(options.tf), inputs.columns(options)
    baselines = [spec.resolve_one(options.baseline)] if options.baseline else []
    with contextlib.closing(inputs.pool(options)) as pool:
        where = pool.arch, options.device
        targets = inputs.targets(releases, columns, *where, asked=options.tf is not None)
        baseline = inputs.targets(baselines, columns, *where, asked=True)[0] if baselines else None
        records = matrix.run(
            pool, workloads, targets, options.device, baseline, options.threshold, options.shard
        )
    if not records:
        say("this shard has no release")
        show("[]" * options.json, end="")
        return 0
    order = [workload.id for workload in workloads]
    output.show_cells(sorted(records, key=lambda r: order.index(r.workload.id)), options)
    failed = list(filter(verdicts.is_error, records))
    output.name_logs([private.log_path(record) for record in failed if record.log])
    say(f"results are kept in {inputs.store(options).folder}")
    return 1 if failed else 0


def _workloads(options: Matrix) -> list[Workload]:
    if options.control and options.baseline:
        raise UsageError("--baseline is for a script with no --control")
    names = list(options.workloads)
    if options.suite or not names:
        names += scenario.suite_ids(options.suite or "founding")
    workloads = [inputs.workload(name, options) for name in dict.fromkeys(names)]
    if len({workload.id for workload in workloads}) < len(workloads):
        raise UsageError("two of those files have the same name; rename one")
    for described in (workload.description for workload in workloads):
        if options.threshold and described.threshold and not sampled_as(described).is_growth:
            inputs.ratio(options.threshold, "--threshold")
    return workloads
