"""The command line. A command's module, and all that it needs, is imported only to run it."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from tfmatrix.cli.parser import parse
from tfmatrix.console import say
from tfmatrix.errors import Failure, UsageError


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # or a fifth of a large report goes on collecting nothing
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass  # a closed stdout or stderr is now filled, so that no file of ours takes its number
    os.close(spare)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        status: int = importlib.import_module(f"tfmatrix.cli.{options.command}").run(options)
    except (UsageError, Failure) as error:
        say(f"tfmatrix: {' '.join(str(error).split())}")
        return 2
    except KeyboardInterrupt:
        say("tfmatrix: interrupted; the finished cells are kept")
        return 130
    except OSError as error:
        say(
            f"tfmatrix: {error.strerror or error}"
            + (f": {error.filename}" if error.filename else "")
        )
        return 2
    return status
