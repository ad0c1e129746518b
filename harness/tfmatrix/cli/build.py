import json
import shutil
from pathlib import Path

from tfmatrix.backends import assemble, builder, choose, machine
from tfmatrix.cli import inputs
from tfmatrix.cli.options import Build
from tfmatrix.console import say, show
from tfmatrix.errors import UsageError
from tfmatrix.model.states import Device
from tfmatrix.releases.resolve import lock_for


def run(options: Build) -> int:
    releases, columns = inputs.releases(options.tf), inputs.columns(options)
    if options.context:
        return _write_context(options, options.context.absolute())
    backend = choose.backend(inputs.where(options))
    # Building for a GPU needs none, so only `auto` looks for one.
    has_card = options.device is None and choose.card(backend, inputs.where(options))
    device = Device.GPU if has_card else options.device
    arch = machine.describe(backend.shell).arch
    targets = inputs.targets(releases, columns, arch, device, asked=options.tf is not None)
    locks = [lock_for(target) for target in targets]
    failures = builder.build_missing(backend, locks)
    built = [
        {"tensorflow": lock.tensorflow, "label": target.label, "device": lock.device}
        | {"environment": None, "error": None}
        | (
            {"error": str(failures[lock.digest])}
            if lock.digest in failures
            else {"environment": backend.where(lock)}
        )
        for target, lock in zip(targets, locks, strict=True)
    ]
    lines = (
        f"{t}\t{row['environment'] or 'failed'}" for t, row in zip(targets, built, strict=True)
    )
    show(json.dumps(built, indent=1) if options.json else "\n".join(lines))
    return 1 if failures else 0


def _write_context(options: Build, folder: Path) -> int:
    releases = inputs.releases(options.tf)
    if len(releases) != 1:
        raise UsageError("--context is for one release; name it with --tf")
    if folder.exists():
        raise UsageError(f"{options.context} exists already")
    (target,) = inputs.targets(
        releases, [inputs.one_column(options)], "x86_64", options.device, asked=True
    )
    try:
        assemble.context(lock_for(target), folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    say(f"now run: docker build {options.context}")
    return 0
