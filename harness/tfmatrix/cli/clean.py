import contextlib
import shutil

from tfmatrix import files, paths
from tfmatrix.backends import docker, engine
from tfmatrix.cli.options import Placing
from tfmatrix.console import count, show
from tfmatrix.errors import Failure
from tfmatrix.model.states import BackendName


def run(options: Placing) -> int:
    if options.backend is not BackendName.LOCAL:
        try:
            api = engine.connect()
        except Failure:
            if options.backend is BackendName.DOCKER:
                raise
        else:
            with contextlib.closing(api):
                show(f"removed {count(docker.clean(api), 'image')}")
    if options.backend is not BackendName.DOCKER:
        built = list(paths.cache().glob(f"*/*/{files.READY}"))
        for mark in built:  # first, so that an interrupted clean leaves nothing that looks whole
            mark.unlink()
        shutil.rmtree(paths.cache(), ignore_errors=True)
        environments = [mark for mark in built if mark.parents[1].name == "environments"]
        show(f"removed {count(len(environments), 'local environment')} and the downloads")
    return 0
