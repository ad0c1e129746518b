"""Every command and option."""

import argparse
import math
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NoReturn

from tfmatrix.cli.options import BY_COMMAND, Options
from tfmatrix.errors import UsageError
from tfmatrix.model.states import BackendName, Device, MetricName

SPEC = "releases, as a comma list of 2.9, 2.9.1, 2.4..2.15, latest, nightly or all"
FORMATS = ("table", "md", "csv", "json", "html", "svg")
SCRIPT_METRICS = (MetricName.TIME, MetricName.MEMORY_GROWTH, MetricName.PEAK_MEMORY)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def positive(text: str) -> float:
    try:
        value = float(text.removesuffix("x"))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return value


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([MG])i?B?", text, re.IGNORECASE)
    value = float(found[1]) * {"M": 1e6, "G": 1e9}[found[2].upper()] if found else 0
    if value < 2e8:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 200M or more, such as 4G")
    return int(value)


def whole(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,5}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def shard(text: str) -> tuple[int, int]:
    found = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shard such as 1/4, counted from 1")
    return int(found[1]), int(found[2])


def one_of(states: Iterable[StrEnum], *, auto: bool = False) -> dict[str, Any]:
    """The arguments for an option that takes one of these. `auto` gives None."""
    choices = dict.fromkeys(["auto"] * auto) | {state.value: state for state in states}

    def choose(text: str) -> StrEnum | None:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return choices[text]

    return {"type": choose, "metavar": "{" + ",".join(choices) + "}"}


def _where(parser: Parser) -> None:
    add = parser.add_argument_group("where to run").add_argument
    add("--backend", **one_of(BackendName, auto=True))
    add("--device", **one_of(Device, auto=True))
    add("--gpu", metavar="CARD", help="the card's index or UUID (default: the first)")


def _axes(parser: Parser) -> None:
    add = parser.add_argument_group(
        "environment", "In a matrix, two values for one thing give a column each."
    ).add_argument
    add("--with", dest="packages", action="append", default=[], metavar="REQUIREMENT")
    add("--python", dest="pythons", action="append", default=[], metavar="X.Y")
    add("--env", dest="variables", action="append", default=[], metavar="NAME=VALUE")
    add("--legacy-keras", action="store_true", help="Keras 2 on 2.16 and later")


def _output(parser: Parser, *, formats: bool = False) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--results", type=Path, metavar="DIR", help="where results are kept")
    add("--json", action="store_true", help="print JSON alone")
    add("--output", type=Path, metavar="PATH", help="write to a file")
    if formats:
        add(
            "--format",
            choices=FORMATS,
            help="default: by --output's ending",
        )


def _measuring(parser: Parser, *, formats: bool = False) -> None:
    add = parser.add_argument_group(
        "measuring", "Whatever follows -- goes to the script as its arguments."
    ).add_argument
    add("--metric", **one_of(SCRIPT_METRICS), help="for a script")
    add("--timeout", type=positive, metavar="SECONDS", help="for one sample")
    add("--memory", type=size, metavar="SIZE", help="limit for one sample (default: 8G)")
    add(
        "--data",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="for a script to read",
    )
    add("--network", action="store_true", help="let a script in a container download")
    add("--no-isolation", action="store_true", help="let a local script's writes reach your files")
    add("--fresh", action="store_true", help="reuse no stored result")
    _axes(parser)
    _where(parser)
    _output(parser, formats=formats)


def _commands(root: Parser) -> dict[str, Parser]:
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str) -> Parser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    matrix = command("matrix", "run scenarios or your own files on many releases")
    matrix.add_argument("workloads", nargs="*", metavar="SCENARIO|FILE")
    matrix.add_argument("--suite", choices=["founding", "wider", "all"], help="default: founding")
    matrix.add_argument("--tf", metavar="SPEC", help=SPEC)
    matrix.add_argument("--control", type=Path, metavar="FILE", help="the script to compare with")
    matrix.add_argument("--baseline", metavar="V", help="for a script with no control")
    matrix.add_argument("--threshold", type=positive, help="a ratio; for memory growth, KB")
    _measuring(matrix, formats=True)
    add = matrix.add_argument_group("more at once").add_argument
    add("--jobs", type=whole, default=1, metavar="N", help="on disjoint cores or cards")
    add("--shard", type=shard, default=(1, 1), metavar="I/N", help="only this part of the releases")
    add("--scheduler", metavar="ADDRESS", help="on a Dask cluster")

    bisect = command("bisect", "find the release, then the package, at which a cost changed")
    bisect.add_argument("workload", metavar="SCENARIO|FILE")
    bisect.add_argument("--good", metavar="V")
    bisect.add_argument("--bad", metavar="V")
    bisect.add_argument("--tf", metavar="RANGE", help="measure every minor, and find every change")
    bisect.add_argument("--threshold", type=positive, default=1.5, help="a ratio (default: 1.5)")
    bisect.add_argument("--no-blame", action="store_true", help="stop at the release")
    _measuring(bisect)

    check = command("check", "pass only if an upgrade is shown not to slow a workload down")
    check.add_argument("workload", metavar="SCENARIO|FILE")
    for option, side in (("--from", "before"), ("--to", "after")):
        check.add_argument(option, dest=side, required=True, metavar="V|REQUIREMENTS")
        check.add_argument(f"{option}-python", dest=f"{side}_python", metavar="X.Y")
    check.add_argument("--max-slowdown", type=positive, default=1.2, metavar="RATIO")
    check.add_argument("--no-blame", action="store_true", help="do not look for the cause")
    _measuring(check)

    explain = command("explain", "list the functions that account for a slowdown")
    explain.add_argument("workload", metavar="SCENARIO|FILE")
    explain.add_argument("--tf", required=True, metavar="V[,V]", help="two compare the releases")
    explain.add_argument("--control", type=Path, metavar="FILE")
    explain.add_argument("--variant", default="suspect", help="in place of the suspect")
    explain.add_argument("--flame", type=Path, metavar="SVG", help="write a flame graph")
    _measuring(explain)

    report = command("report", "show the stored results")
    report.add_argument("workloads", nargs="*", metavar="SCENARIO|FILE")
    report.add_argument("--tf", metavar="SPEC", help=SPEC)
    report.add_argument(
        "--from", dest="before", metavar="V", help="with --to: what an upgrade changes"
    )
    report.add_argument("--to", dest="after", metavar="V")
    report.add_argument("--reference", action="store_true", help="the published results")
    _output(report, formats=True)

    merge = command("merge", "join result folders from other machines")
    merge.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    merge.add_argument("--results", type=Path, metavar="DIR", help="where to put them")
    merge.add_argument("--pack", action="store_true", help="keep them as one compressed file")

    build = command("build", "build images or local environments")
    build.add_argument("--tf", metavar="SPEC", help=SPEC)
    build.add_argument(
        "--context", type=Path, metavar="DIR", help="only write a context for `docker build`"
    )
    _axes(build)
    _where(build)

    listing = command("list", "list the scenarios, or the releases")
    listing.add_argument("name", nargs="?", choices=["scenarios", "releases"], default="scenarios")
    doctor = command("doctor", "say what this machine can run")
    _where(doctor)
    for parser in (build, listing, doctor):
        parser.add_argument("--json", action="store_true", help="print JSON alone")

    command("new", "write a scenario file to start from").add_argument("name", metavar="NAME")
    export = command("export", "print a scenario as one script that needs only TensorFlow")
    export.add_argument("name", metavar="SCENARIO|FILE")
    clean = command("clean", "remove environments, images and downloads; results stay")
    clean.add_argument("--backend", **one_of(BackendName, auto=True), help="default: both")
    lock = command("lock", "regenerate the locks of a checkout")
    lock.add_argument("--tf", default="all", metavar="SPEC", help=SPEC)
    return dict(commands.choices)


def parse(arguments: Sequence[str]) -> Options:
    root = Parser(prog="tfmatrix", description="Which TensorFlow releases have which slowdown.")
    commands = _commands(root)
    split = list(arguments).index("--") if "--" in arguments else len(arguments)
    ours, theirs = list(arguments[:split]), list(arguments[split + 1 :])
    if not ours or ours[0] not in commands:
        root.parse_args(ours)
    given = vars(commands[ours[0]].parse_intermixed_args(ours[1:]))
    return BY_COMMAND[ours[0]](command=ours[0], arguments=theirs, **given)
