"""The command line. It parses, calls the Python API and prints; it decides nothing."""

import _thread
import atexit
import gc
import logging
import os
import sys
import threading

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import use_flag_names

#: The flag of each Python parameter whose flag is not `--` and its hyphenated name.
FLAG_OVERRIDES = {
    "allow_hosts": "--allow-host",
    "formats": "--format",
    "mapping": "--map",
    "methods": "--method",
    "outcomes": "--outcome",
    "protocols": "--protocol",
    "sample_rate": "--rate",
    "settings": "--set",
}


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar takes the stream over while it is drawn.
        print(escape_control_characters(record.getMessage()), file=sys.stderr)


def escape_control_characters(text: str) -> str:
    """Return `text` with escape sequences for all control characters except newline."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _resend_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, as it can during imports. Send it again."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


def main(arguments: list[str] | None = None) -> None:
    """Run a command.

    Args:
        arguments: The command line without the program's name. By default, `sys.argv[1:]`.

    Raises:
        SystemExit: Always. The status is 2 for invalid input, and 130 after an interrupt.
    """
    if arguments is None:
        # The process is ours. Its imports make many objects and no garbage, so looking for cycles
        # among them, as they load and once more at the end, would take a fifth of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    logger, handler = logging.getLogger("crossemo"), _StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    previous_hook, sys.unraisablehook = sys.unraisablehook, _resend_interrupt
    try:
        from crossemo.cli.commands import app

        with use_flag_names(FLAG_OVERRIDES):
            app(arguments, prog_name="crossemo")
    except CrossemoError as error:
        logger.error("Error: %s", error)
        sys.exit(2)
    except OSError as error:
        path_suffix = f": {os.fsdecode(error.filename)}" if error.filename else ""
        logger.error("Error: %s%s", error.strerror or error, path_suffix)
        sys.exit(2)
    except MemoryError:
        logger.error(
            "Error: out of memory. Use fewer segments or shorter vectors. Features are cached."
        )
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        sys.unraisablehook = previous_hook
        logger.removeHandler(handler)
