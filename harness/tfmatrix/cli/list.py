import json

from tabulate import tabulate

from tfmatrix.cli.options import Naming
from tfmatrix.console import show
from tfmatrix.model.states import Device
from tfmatrix.releases import catalogue, spec
from tfmatrix.workloads import scenario


def run(options: Naming) -> int:
    rows = _scenarios() if options.name == "scenarios" else _releases()
    if options.json:
        show(json.dumps(rows, indent=1))
    else:
        widths = [None] * (len(rows[0]) - 1) + [30 if options.name == "scenarios" else 50]
        show(tabulate(rows, "keys", disable_numparse=True, maxcolwidths=widths))
    return 0


def _scenarios() -> list[dict[str, str]]:
    tables = {
        name: scenario.metadata_of(scenario.packaged()[name]) for name in scenario.suite_ids("all")
    }
    return [
        {"scenario": name, "suite": table.suite, "metric": table.metric, "title": table.title}
        for name, table in tables.items()
    ]


def _releases() -> list[dict[str, str]]:
    finals = [release for release in catalogue.known() if not release.version.is_prerelease]
    return [
        {
            "minor": "{}.{}".format(*last.minor),
            "python": wheels.default_python,
            "versions": " ".join(str(release) for release in finals if release.minor == last.minor),
        }
        for last in spec.last_patches(finals)
        if (wheels := last.wheels("x86_64", Device.CPU))
    ]
