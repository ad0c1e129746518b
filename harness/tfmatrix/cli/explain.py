import json

from tfmatrix.bisect.candidates import on_one_python
from tfmatrix.cli import inputs, output
from tfmatrix.cli.options import Explain
from tfmatrix.console import say, show
from tfmatrix.errors import Failure, UsageError, suggestion
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.model.experiment import CONTROL
from tfmatrix.model.states import Kind
from tfmatrix.report import explanations, flames
from tfmatrix.run import jobs, profiles
from tfmatrix.run.matrix import place_together
from tfmatrix.workloads.workload import Workload


def run(options: Explain) -> int:
    workload = inputs.workload(options.workload, options)
    releases, shape = inputs.releases(options.tf), inputs.one_column(options)
    _check(workload, options.variant, list(jobs.as_written(workload, shape)), len(releases))
    with inputs.runner(options) as runner:
        targets = inputs.targets(releases, [shape], runner.arch, options.device, asked=True)
        targets = place_together(runner.gpu, workload, targets, options.device)
        if len(targets) == 2:
            wanted = {str(target): (target, options.variant) for target in on_one_python(*targets)}
        else:
            variants = [options.variant, *([CONTROL] if workload.has_control else [])]
            wanted = {variant: (targets[0], variant) for variant in variants}
        try:
            sides = {name: profiles.take(runner, workload, *what) for name, what in wanted.items()}
        except Failure as failure:
            say(str(failure))
            return 1
    sides = dict(sorted(sides.items(), key=lambda side: -sum(side[1].values())))
    unit = "s" if workload.description.kind is Kind.SCRIPT else "s/step"
    data = explanations.as_data(sides, unit)
    text = json.dumps(data, indent=1) if options.json else explanations.terminal(data)
    show(text)
    if options.output:
        output.emit(text, options.output)
    if options.flame:
        profile, other = [*sides.values(), {}][:2]
        title = (
            f"{workload.id} on {targets[-1].release}: " if len(targets) == 1 else f"{workload.id}: "
        )
        output.emit(
            flames.svg(profile, other, title + " against ".join(sides), unit), options.flame
        )
    return 0


def _check(workload: Workload, variant: str, variants: list[str], releases: int) -> None:
    if variant not in variants:
        raise UsageError(f"{workload.id} has no variant {variant}{suggestion(variant, variants)}")
    if releases > 2:
        raise UsageError(f"explain takes one release or two, and this names {releases}")
    if not sampled_as(workload.description).is_time:
        say(f"a profile shows time, and {workload.id} is about memory")
