"""The command-line behaviour that the `python -m gcnpt_lib.experiment.*` commands share."""

import logging
import signal
import sys
from collections.abc import Callable

import typer


class PipelineError(Exception):
    """A chapter, the book or publishing failed, or a run is unfinished or out of date."""


def run_command(function: Callable[..., None], arguments: list[str] | None = None) -> None:
    """Call `function` with the parsed command line, and exit.

    A `PipelineError`, `ValueError` or `OSError` is reported in one line, with exit code 1.

    Args:
        function: A function whose signature Typer turns into the command's options.
        arguments: The command line. The default is `sys.argv[1:]`.
    """
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(function)
    # SIGTERM then raises KeyboardInterrupt too, so that a publication is rolled back.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments)
    except (PipelineError, ValueError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        logging.getLogger("asyncio").disabled = True  # it would print an interrupted cell at exit
