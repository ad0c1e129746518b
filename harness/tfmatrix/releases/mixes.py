"""Environments that hold one release, with the package versions of another where they fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from tfmatrix.model.states import Origin
from tfmatrix.releases import catalogue
from tfmatrix.releases.locks import Lock, Pin
from tfmatrix.releases.resolve import lock_for, name_of
from tfmatrix.releases.targets import Target

PASSES = 3
NAMED = 2  # packages in a label, before they are only counted


def differences(one: Lock, other: Lock) -> list[str]:
    """The packages, besides TensorFlow itself, that are not the same in both."""
    names = {name for name, _ in one.packages.items() ^ other.packages.items()}
    return sorted(names - set(catalogue.PACKAGES))


def mix(target: Target, own: Lock, needs: Sequence[str], wanted: Mapping[str, str]) -> Target:
    """`own` is the target's lock. Where a wanted version does not fit, its own one stays."""
    asked = tuple(map(name_of, target.packages)) if target.named else target.packages
    free = replace(target, packages=asked, origin=Origin.MIX, named="mix", lock=None)
    preferred = own.packages | dict(wanted)
    for _ in range(PASSES):
        pins = tuple(Pin(name, version, ()) for name, version in sorted(preferred.items()))
        lock = lock_for(free, needs, like=replace(own, pins=pins))
        # For a preference that does not fit, the resolver takes the newest version that does.
        strays = {
            name: own.packages[name]
            for name, version in lock.packages.items()
            if name in own.packages and version not in (own.packages[name], preferred[name])
        }
        if not strays:
            break
        preferred |= strays
    swapped = [name for name in differences(own, lock) if name in lock.packages]
    if not swapped:
        return target
    named = " ".join(f"{name}=={lock.packages[name]}" for name in swapped)
    label = named if len(swapped) <= NAMED else f"{len(swapped)} packages swapped"
    return replace(free, named=f"with {label}", lock=lock)


def versions_between(package: str, first: str, last: str) -> list[str]:
    """The published final versions from one to the other, both included, in that order."""
    found = set()
    for filename, _ in catalogue.published_files(package):
        parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
        try:
            found.add(parse(filename)[1])
        except ValueError:  # eggs and installers
            continue
    low, high = sorted((Version(first), Version(last)))
    inside = sorted(
        (v for v in found if low < v < high and not v.is_prerelease), reverse=Version(first) == high
    )
    return [first, *map(str, inside), last]
