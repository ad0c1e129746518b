"""From options to workloads, targets and a runner. Bad input is refused before any build."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfmatrix import paths, privacy
from tfmatrix.backends import choose, machine
from tfmatrix.cli import output
from tfmatrix.cli.options import Building, Matrix, Measuring, Placing, Writing
from tfmatrix.console import say
from tfmatrix.errors import UsageError, suggestion
from tfmatrix.judge.metrics import METRICS
from tfmatrix.model.states import Device, Kind, MetricName
from tfmatrix.releases import spec
from tfmatrix.releases.catalogue import Release
from tfmatrix.releases.resolve import name_of
from tfmatrix.releases.targets import Target
from tfmatrix.run.cluster import Cluster
from tfmatrix.run.pool import LocalPool, Pool
from tfmatrix.run.results import Results
from tfmatrix.run.runner import Runner
from tfmatrix.store.store import Store
from tfmatrix.workloads import imports, metadata, scenario, script, source
from tfmatrix.workloads.workload import Workload


def path_of(name: str) -> Path:
    if name in scenario.packaged():
        return scenario.packaged()[name]
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix or "/" in name:
        raise UsageError(f"there is no file {name}")
    hint = suggestion(name, scenario.packaged()) or "; `tfmatrix list` shows them"
    raise UsageError(f"there is no scenario {name}{hint}")


def workload(name: str, options: Measuring) -> Workload:
    given = " ".join(
        map(str, (*options.arguments, *options.variables, *options.data, options.control))
    )
    if gap := privacy.GAP.search(given):
        raise UsageError(
            f"{gap[0]} stands for a value that was not published; put yours in its place"
        )
    path = path_of(name)
    if scenario.table_of(source.read(path), path) is None:
        metric = METRICS[Kind.SCRIPT][options.metric or MetricName.TIME]
        chosen = script.ScriptOptions(
            metric.name,
            metric.default_threshold,
            options.control,
            options.arguments,
            options.data,
            options.outputs,
        )
        loaded = script.load(path, chosen)
    else:
        for value, option in (
            (options.control, "--control"), (options.metric, "--metric"), (options.data, "--data"),
            (options.arguments, "an argument after --"), (options.baseline, "--baseline"),
        ):  # fmt: skip
            if value:
                raise UsageError(f"{option} is for scripts, and {name} is a scenario")
        loaded = scenario.load(path)
    output.check_outputs(options, loaded.sources)
    loaded = replace(loaded, timeout=options.timeout, memory=options.memory)
    return loaded.with_network() if options.network else loaded


def ratio(value: float, option: str) -> float:
    if value <= 1:
        raise UsageError(f"{option} is a ratio, and must be above 1")
    return value


def releases(tf: str | None) -> list[Release]:
    return spec.default() if tf is None else spec.resolve(tf)


def python(text: str) -> str:
    if not (found := re.fullmatch(r"(3\.\d+)(\.\d+)?", text)):
        raise UsageError(f"{text!r} is not a Python version such as 3.10")
    return found[1]


def columns(options: Building) -> list[Target]:
    """One target for each combination of the axes, with the release still to be filled in."""
    packages: dict[str, list[str]] = defaultdict(list)
    for requirement in (metadata.requirement(text, "--with") for text in options.packages):
        if name_of(requirement) in imports.UNDER_TEST:
            raise UsageError(
                f"--with {requirement}: it would replace TensorFlow; choose TensorFlow with --tf"
            )
        packages[name_of(requirement)].append(requirement)
    variables: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for setting in options.variables:
        name, equals, value = setting.partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UsageError("write each --env as NAME=VALUE")
        variables[name].append((name, value))
    for name, settings in variables.items():
        shown = [privacy.shown_variable(*setting) for setting in settings]
        if len(shown) > 1 and privacy.GAP.search("".join(shown)):
            say(f"the values of {name} are shown, in their order, as {', '.join(shown)}")
    pythons: list[str | None] = [python(text) for text in options.pythons]
    combinations = itertools.product(
        pythons or [None],
        itertools.product(*packages.values()),
        itertools.product(*variables.values()),
    )
    anyone = spec.default()[-1]
    found = (
        Target(anyone, "x86_64", Device.CPU, *axes, options.legacy_keras) for axes in combinations
    )
    return list(dict.fromkeys(found))


def one_column(options: Building) -> Target:
    first, *more = columns(options)
    if more:
        raise UsageError(
            f"{options.command} takes one value for each of --with, --python and --env"
        )
    return first


def targets(
    chosen: Sequence[Release],
    shapes: Sequence[Target],
    arch: str,
    device: Device | None,
    *,
    asked: bool,
) -> list[Target]:
    """A release with no wheel is refused if it was asked for, and otherwise left out."""
    found = []
    for release, shape in itertools.product(chosen, shapes):
        target = replace(shape, release=release, arch=arch, device=device or Device.CPU)
        try:
            _ = target.wheels
            found.append(target)
        except UsageError as reason:
            if asked:
                raise
            say(f"{reason}; it is left out")
    if not found:
        raise UsageError("none of the default releases has a wheel for this")
    return found


def store(options: Writing) -> Store:
    return Store(options.results or paths.default_results())


def results(options: Measuring) -> Results:
    found = Results(store(options), fresh=options.fresh)
    found.store.prepare()
    return found


def where(options: Placing) -> choose.Where:
    return choose.Where(
        backend=options.backend,
        device=options.device,
        gpu=options.gpu,
        no_isolation=options.no_isolation,
    )


def runner(options: Placing) -> Runner:
    backend = choose.backend(where(options))
    return Runner(backend, choose.card(backend, where(options)))


def pool(options: Matrix) -> Pool:
    if options.scheduler:
        if options.jobs > 1:
            raise UsageError("--jobs is for one machine; a cluster measures a cell on each worker")
        return Cluster(options.scheduler, results(options), where(options))
    runners = [whole := runner(options)]
    if options.jobs > 1:
        cores = machine.core_sets(whole.backend.shell(machine.LIST_CORES), options.jobs)
        cards = choose.cards_like(whole.backend, whole.card, options.jobs)
        runners = [Runner(whole.backend, *own) for own in zip(cards, cores, strict=True)]
    return LocalPool(runners, results(options))
