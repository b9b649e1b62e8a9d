"""The ``phm`` command. Each command imports what it needs when it runs, so help appears at once."""

import atexit
import functools
import gc
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer
lazy from tqdm import tqdm

import phm_dask
from phm_dask.cli import applying, inspecting, learning
from phm_dask.errors import PhmError
lazy from phm_dask.files.paths import redact


def _interruptible(command: Callable[..., None]) -> Callable[..., None]:
    """Answer Ctrl-C with one line. Typer gives the exit status."""

    @functools.wraps(command)
    def guarded(**options: object) -> None:
        try:
            command(**options)
        except KeyboardInterrupt as interrupt:
            notes = getattr(interrupt, "__notes__", ())
            logging.getLogger("phm_dask").error(" ".join(["Interrupted.", *notes]))
            raise

    return guarded


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help: rich takes longer to import than all the rest
    pretty_exceptions_enable=False,  # they can print local variables, and so credentials
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    learning.demo,
    learning.train,
    applying.detect,
    applying.count,
    applying.classify,
    inspecting.evaluate,
    inspecting.explain,
    applying.convert,
    inspecting.info,
    inspecting.settings,
):
    app.command()(_interruptible(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"phm_dask {phm_dask.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find objects at any rotation and scale. Start with `phm demo`."""


class _Console(logging.Handler):
    """Says things above the progress bars, and never with credentials."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(redact(record.getMessage()), sys.stderr)


_console = _Console()


def main() -> None:
    """Set the process up for one command, and run it."""
    for pool in ("OMP", "OPENBLAS", "MKL"):  # Dask supplies the threads
        os.environ.setdefault(f"{pool}_NUM_THREADS", "1")
    # Combing the imported modules for garbage, at the start and the end, slows a short run a lot.
    gc.set_threshold(2000, 10, 100)
    atexit.register(gc.freeze)
    # It logs a lost connection with a traceback. We say that ourselves, in one line.
    logging.getLogger("distributed.client").disabled = True
    run(sys.argv[1:])


def run(arguments: list[str]) -> None:
    """Run a command, and exit. A problem that the user can fix is one line, with no traceback."""
    log = logging.getLogger("phm_dask")
    log.setLevel(logging.INFO)
    log.addHandler(_console)
    try:
        app(arguments, prog_name="phm")
    except (PhmError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory: use fewer --workers, or a smaller tiles.size")
    finally:
        log.removeHandler(_console)


def _fail(message: str) -> NoReturn:
    logging.getLogger("phm_dask").error("Error: %s", " ".join(message.splitlines()))
    sys.exit(1)
