"""Releases and evidence, as people say them."""

import functools
import itertools
import re
import textwrap
from collections.abc import Iterable, Mapping

from packaging.version import Version

from tfmatrix.model.experiment import CONTROL, SUSPECT
from tfmatrix.model.figures import figure
from tfmatrix.releases import catalogue, spec

COUNTED = {
    "graphs_traced": "graphs traced",
    "graph_growth": "operations added to live graphs",
    "iterators_made": "iterators made",
    "operations_placed": "operations run",
}


@functools.cache
def _minors() -> dict[str, int]:
    return {str(r): place for place, r in enumerate(spec.last_patches(catalogue.snapshot()))}


def short(version: str) -> str:
    """A minor's name stands for its last patch, and for no other."""
    return version.rpartition(".")[0] if version in _minors() else version


def in_order(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=Version)


def listed(found: Mapping[str, object]) -> str:
    shown = {
        k: figure(v)
        if isinstance(v, float)
        else " ".join(map(gist, v))
        if isinstance(v, list)
        else v
        for k, v in found.items()
    }
    return ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in shown.items() if value != ""
    )


def releases(versions: Iterable[str]) -> str:
    """A range is written only where every minor in it is among the versions."""
    ordered = in_order(versions)

    def run_of(entry: tuple[int, str]) -> int | str:
        position, version = entry
        return _minors()[version] - position if version in _minors() else version

    runs = ([short(v) for _, v in run] for _, run in itertools.groupby(enumerate(ordered), run_of))
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def gist(line: str) -> str:
    """A line of TensorFlow's log, without its time, its place and its dump of a node."""
    line = re.sub(r"^[\d\-:. ]+[IWE] \S+\] |^WARNING:tensorflow:", "", line)
    line = re.sub(r"<function \S*?(\w+) at 0x\w+>", r"\1", line)
    line = re.sub(r"'\{name:('[^']*').*\}' was", r"\1 was", line)
    line = re.split(r"\. (This mutation|Tracing is expensive)", line)[0]
    return textwrap.shorten(line, 200, placeholder=" ...")


def evidence(found: Mapping[str, Mapping[str, object]], on_gpu: bool) -> list[str]:
    """What sets the suspect's steps apart from the control's."""
    suspect, control = found.get(SUSPECT, {}), found.get(CONTROL, {})
    said = []
    if "execution" in suspect and suspect["execution"] != control.get(
        "execution", suspect["execution"]
    ):
        said.append(f"runs {suspect['execution']}, the control {control['execution']}")
    for name, words in COUNTED.items():
        ours, theirs = suspect.get(name), control.get(name)
        if isinstance(ours, float) and isinstance(theirs, float) and ours > theirs * 1.25 + 0.5:
            said.append(f"{words} a step: {figure(ours)} against {figure(theirs)}")
    for name in (
        ("gpu_share", "cudnn_rnn", "xla", "gpu_utilisation", "gpu_memory_mb") if on_gpu else ()
    ):
        if name in suspect:
            pair = (side.get(name, "unknown") for side in (suspect, control))
            shown = (figure(value) if isinstance(value, float) else value for value in pair)
            said.append("{} {} against {}".format(name.replace("_", " "), *shown))
    warnings = suspect.get("warnings")
    return said + [
        f"warns: {gist(line)}" for line in (warnings if isinstance(warnings, list) else [])
    ]
