"""Regenerating the committed files under images/."""

import json

from tfmatrix.console import Progress
from tfmatrix.files import write_atomically
from tfmatrix.model.states import Device
from tfmatrix.releases import catalogue, conda, cuda, interpreter, spec
from tfmatrix.releases.locks import committed_path
from tfmatrix.releases.resolve import resolve
from tfmatrix.releases.targets import Target

ARCH = "x86_64"


def relock(chosen: str) -> None:
    listing = {
        version: files for version, files in catalogue.fetch().items() if "dev" not in version
    }
    releases = spec.last_patches(spec.select(chosen, catalogue.releases_of(listing)))
    targets = [Target(release, ARCH, device) for release in releases for device in Device]
    runtimes = {interpreter.specs(target.python_version, conda.SUBDIRS[ARCH]) for target in targets}
    runtimes |= {tuple(cuda.generation_of(release.version).conda) for release in releases}
    for specs in filter(None, runtimes):
        path = conda.COMMITTED / conda.file_name(specs, conda.SUBDIRS[ARCH])
        if not path.exists():  # a new solution would outdate every stored result for no gain
            write_atomically(path, conda.solve(specs, conda.SUBDIRS[ARCH]))
    progress = Progress([target.device for target in targets])
    for target in targets:
        write_atomically(committed_path(target.release.minor, target.device), str(resolve(target)))
        progress.done(target.device, f"locked {target} for {target.device.upper()}")
    lines = (f"{json.dumps(version)}: {json.dumps(files)}" for version, files in listing.items())
    write_atomically(catalogue.SNAPSHOT, "{\n" + ",\n".join(lines) + "\n}\n")
