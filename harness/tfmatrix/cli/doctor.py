import json

from tfmatrix import paths
from tfmatrix.backends import choose, machine
from tfmatrix.cli.options import Placing
from tfmatrix.console import show
from tfmatrix.errors import Failure, UsageError
from tfmatrix.model.machine import Card
from tfmatrix.model.states import Device
from tfmatrix.releases import catalogue, cuda, spec
from tfmatrix.releases.resolve import lock_for
from tfmatrix.releases.targets import Target
from tfmatrix.report import words


def run(options: Placing) -> int:
    backend = choose.backend(choose.Where(backend=options.backend))
    described = machine.describe(backend.shell)
    minors = spec.last_patches(catalogue.snapshot())
    facts = {
        "back end": backend.name,
        "machine": f"{described}, {described.memory_gb} GB, {described.arch}",
        "free disk": f"{backend.free_disk() / 1e9:.0f} GB",
        "cache": str(paths.cache()),
        "results": str(paths.default_results()),
        "CPU releases": words.releases(
            str(r) for r in minors if r.wheels(described.arch, Device.CPU)
        ),
    }
    for device in Device if described.arch == "x86_64" else ():
        built = [str(r) for r in minors if backend.has(lock_for(Target(r, described.arch, device)))]
        facts[f"built for {device.upper()}"] = words.releases(built) or "none"
    try:
        facts |= {f"GPU {card.index}": describe(card) for card in choose.cards(backend)}
    except Failure as failure:
        if options.device is Device.GPU:
            raise UsageError(f"no usable GPU: {failure}") from failure
        facts["GPU"] = f"none: {failure}"
    lines = (f"{name:<14} {value}" for name, value in facts.items())
    show(json.dumps(facts, indent=1) if options.json else "\n".join(lines))
    return 0


def describe(card: Card) -> str:
    gpu = card.gpu
    groups: dict[str, list[str]] = {"runs": [], "compiles PTX first on": [], "cannot run": []}
    for release in spec.last_patches(catalogue.snapshot()):
        if cuda.cannot_drive(release.version, gpu):
            groups["cannot run"].append(str(release))
            continue
        groups["runs"].append(str(release))
        if gpu.capability > cuda.generation_of(release.version).native:
            groups["compiles PTX first on"].append(str(release))
    said = (f"{verb} {words.releases(versions)}" for verb, versions in groups.items() if versions)
    return "; ".join([f"{gpu.name}, capability {gpu.capability}, driver {gpu.driver}", *said])
