from tfmatrix import paths
from tfmatrix.cli.options import Lock
from tfmatrix.errors import UsageError
from tfmatrix.releases.relock import relock


def run(options: Lock) -> int:
    if not paths.IMAGES.is_symlink():
        raise UsageError("the locks can be regenerated only in a checkout: `nox -s lock`")
    relock(options.tf)
    return 0
