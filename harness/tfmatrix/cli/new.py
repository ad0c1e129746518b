import re
import shlex
from pathlib import Path

from tfmatrix.cli.options import Naming
from tfmatrix.console import show
from tfmatrix.errors import UsageError
from tfmatrix.workloads import scenario
from tfmatrix.workloads.template import TEMPLATE


def run(options: Naming) -> int:
    path = Path(options.name.removesuffix(".py") + ".py")
    if not re.fullmatch(r"\w[\w-]*", path.stem):
        raise UsageError(f"{path.stem!r} cannot name a scenario; use letters, digits and hyphens")
    if scenario.id_of(path) in scenario.packaged():
        raise UsageError(
            f"there is a packaged scenario {scenario.id_of(path)}; choose another name"
        )
    with path.open("x", encoding="utf-8") as stream:
        stream.write(TEMPLATE.replace("NAME", path.stem))
    show(f"wrote {path}; run it with: tfmatrix matrix {shlex.quote(str(path))} --tf 2.15,latest")
    return 0
