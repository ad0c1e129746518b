from tfmatrix.cli import inputs
from tfmatrix.cli.options import Naming
from tfmatrix.console import show
from tfmatrix.errors import UsageError
from tfmatrix.workloads import export, scenario, source


def run(options: Naming) -> int:
    path = inputs.path_of(options.name)
    if scenario.table_of(source.read(path), path) is None:
        raise UsageError(f"{path} is not a scenario: it has no [tool.tfmatrix] table")
    show(export.script(path), end="")
    return 0
