from tfmatrix.cli import inputs
from tfmatrix.cli.options import Merge
from tfmatrix.console import count, show
from tfmatrix.errors import UsageError
from tfmatrix.judge import verdicts
from tfmatrix.store.merge import merge
from tfmatrix.store.store import Store


def run(options: Merge) -> int:
    for folder in options.folders:
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder}")
    into = inputs.store(options)
    new, total = merge(
        [Store(folder) for folder in options.folders], into, verdicts.is_error, pack=options.pack
    )
    show(f"added {count(new, 'record')}; {into.folder} now holds {total}")
    return 0
