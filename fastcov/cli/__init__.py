"""The `fastcov` command. Results go to standard output, and messages to standard error."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Group, Parameter

from fastcov import __version__
from fastcov.cli.check import check
from fastcov.cli.coloc import coloc
from fastcov.cli.export import export
from fastcov.cli.flags import list_flag_names, replace_parameters
from fastcov.cli.locus import demo, locus
from fastcov.cli.options import GENERAL_GROUP
from fastcov.cli.plot import plot
from fastcov.cli.qtl import qtl
from fastcov.cli.run import merge, run
from fastcov.cli.study import study
from fastcov.errors import InputError, escape_control_codes
from fastcov.kernels.allocator import retain_freed_memory

_PURPOSE = "Fine-mapping for GWAS, with credible sets whose probability can be believed."
_NO_MEMORY = "There is not enough memory. Narrow the region, use fewer jobs or people, or give it more."
_CLOSED_PIPE = 141  # what a shell reports for any program that a closed pipe stops
_COMMANDS = (demo, locus, run, qtl, merge, coloc, plot, check, export, study)


def _format_default(default: object) -> str | None:
    """`--help` shows a default only if there is a value to show."""
    return str(default) if isinstance(default, str | int | float) and default is not False else None


app = App(
    name="fastcov",
    help=_PURPOSE,
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=_format_default),
    group_arguments=Group("Arguments", sort_key=-1),
    group_parameters=GENERAL_GROUP,
)
for command in _COMMANDS:
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit: 0 on success, 1 for input that cannot be used or work that failed."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Collecting garbage among the libraries' objects, while importing and at exit, is a fifth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        retain_freed_memory()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal may lack ², − or the letters of an id
            stream.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("fastcov")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_MessageFormatter(arguments))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        try:
            _run_command(arguments)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would flush again at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_CLOSED_PIPE)
    except (InputError, OSError, MemoryError) as error:
        message = _NO_MEMORY if isinstance(error, MemoryError) else _format_message(str(error), arguments)
        print(f"fastcov: error: {message}", file=sys.stderr)
        sys.exit(1)
    finally:
        logger.removeHandler(handler)


def _run_command(arguments: Sequence[str]) -> None:
    if list(arguments) in ([], ["--help"], ["-h"]):
        print(_format_overview())
        sys.exit(0)
    app(arguments)


def _format_message(message: str, arguments: Sequence[str]) -> str:
    """Spell parameters as the flags of the command that the `arguments` invoke."""
    commands = [command for command in _COMMANDS if command.__name__ in arguments[:1]]
    return escape_control_codes(replace_parameters(message, list_flag_names(commands)))


class _MessageFormatter(logging.Formatter):
    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__()
        self._arguments = arguments

    def format(self, record: logging.LogRecord) -> str:
        return _format_message(super().format(record), self._arguments)


def _format_overview() -> str:
    """Plain text, because drawing boxes around it would double the time."""
    commands = [f"  {command.__name__:<7}{str(command.__doc__).splitlines()[0]}" for command in _COMMANDS]
    usage = "Usage: fastcov COMMAND [OPTIONS]    (or fastcov COMMAND --help, fastcov --version)"
    return "\n".join([usage, "", _PURPOSE, "", *commands])
