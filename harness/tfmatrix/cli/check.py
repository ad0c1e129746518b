import json
from dataclasses import replace
from pathlib import Path

from tfmatrix.bisect import findings
from tfmatrix.bisect.comparisons import Comparer
from tfmatrix.cli import inputs, output
from tfmatrix.cli.options import Check
from tfmatrix.console import show
from tfmatrix.errors import UsageError
from tfmatrix.judge.sampling import SMALLEST_LIMIT
from tfmatrix.model.states import CheckResult
from tfmatrix.releases import requirements, spec
from tfmatrix.releases.catalogue import Release
from tfmatrix.releases.targets import Target
from tfmatrix.report import bisects
from tfmatrix.run.matrix import place_together


def run(options: Check) -> int:
    workload = inputs.workload(options.workload, options)
    limit = inputs.ratio(options.max_slowdown, "--max-slowdown")
    if limit < SMALLEST_LIMIT:
        raise UsageError(
            f"--max-slowdown {limit:g} could never pass: two runs of the same thing differ by "
            f"more. The smallest limit that can be shown to hold is {SMALLEST_LIMIT:g}"
        )
    named = [_release_or_file(side) for side in (options.before, options.after)]
    output.check_outputs(options, (side for side in named if isinstance(side, Path)))
    pythons = options.before_python, options.after_python
    with inputs.runner(options) as runner:
        sides = [_target(*side, options, runner.arch) for side in zip(named, pythons, strict=True)]
        before, after = place_together(runner.gpu, workload, sides, options.device)
        comparer = Comparer(runner, inputs.results(options), workload, limit)
        checked = findings.check(comparer, before, after, with_blame=not options.no_blame)
    data = json.dumps(bisects.check_data(checked, limit), indent=1)
    text = data if options.json else "\n".join(bisects.check_lines(checked, limit))
    show(text)
    if options.output:
        output.emit(data if options.output.suffix == ".json" else text, options.output)
    if checked.result is CheckResult.PASS:
        return 0
    output.name_logs(comparer.logs[:1])
    return 1


def _release_or_file(text: str) -> Release | Path:
    if Path(text).is_file():
        return Path(text)
    if "/" in text or Path(text).suffix in (".txt", ".in", ".toml"):
        raise UsageError(f"there is no file {text}")
    return spec.resolve_one(text)


def _target(what: Release | Path, python: str | None, options: Check, arch: str) -> Target:
    shape = replace(inputs.one_column(options), arch=arch)
    if python:
        shape = replace(shape, python=inputs.python(python))
    if isinstance(what, Path):
        shape = requirements.target_of(what, shape)
        what = shape.release
    return inputs.targets([what], [shape], arch, options.device, asked=True)[0]
