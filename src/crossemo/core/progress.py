"""Messages and progress bars. Both go to standard error, so that data can be piped."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

logger = logging.getLogger("crossemo")


class _WarningCollector(NamedTuple):
    messages: list[str]
    logs_messages: bool


_active_collector: ContextVar[_WarningCollector | None] = ContextVar("collector", default=None)
_collector_lock = threading.Lock()
_detail_callbacks: list[Callable[[str], None]] = []


def record_warning(message: str) -> None:
    """Log a warning about the user's data, and add it to the active collector's list.

    Args:
        message: Complete sentences. A message that the list already holds is ignored.
    """
    if (collector := _active_collector.get()) is not None:
        with _collector_lock:
            if message in collector.messages:
                return
            collector.messages.append(message)
        if not collector.logs_messages:
            return
    logger.warning(message)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Collect the messages of `record_warning`, including those from `map_unordered` tasks.

    Yields:
        The list of messages. A nested block shares the list of the block around it.
    """
    collector = _active_collector.get()
    if collector is None:
        collector = _WarningCollector([], logs_messages=True)
    with _active_collector.set(collector):
        yield collector.messages


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Divert the messages of `record_warning`, so that they can be stored with a result.

    Yields:
        A new list. Its messages are not logged, and do not reach an enclosing collector.
    """
    collector = _WarningCollector([], logs_messages=False)
    with _active_collector.set(collector):
        yield collector.messages


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, as in '1 clip' and '1,440 clips'.

    Args:
        count: The number of items.
        noun: A singular noun whose plural ends in 's'.
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_timestamp(seconds: float) -> str:
    """Return a time as in '4:07' and '1:04:07'.

    Args:
        seconds: A non-negative time, which is rounded to a whole second.
    """
    total_minutes, second = divmod(round(seconds), 60)
    hour, minute = divmod(total_minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def format_counts(counts: Mapping[Any, int], max_items: int = 8) -> str:
    """Return counts on one line, as in 'calm 192, surprise 192'.

    Args:
        counts: The count of each name, in display order.
        max_items: The number of names after which the line ends with '...'.
    """
    parts = [f"{name} {count:,}" for name, count in counts.items()]
    return ", ".join(parts[:max_items] + ["..."] * (len(parts) > max_items))


@contextmanager
def show_progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Draw a progress bar, if standard error is a terminal and no other bar is active.

    Args:
        description: The text before the bar.
        total: The number of steps.

    Yields:
        A function that advances the bar by a number of steps.
    """
    if _detail_callbacks or not (total and sys.stderr.isatty()):
        yield lambda step_count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    with Progress(
        description, *columns, console=Console(stderr=True), redirect_stdout=False
    ) as progress_bar:
        task_id = progress_bar.add_task("", total=total)
        _detail_callbacks.append(lambda text: progress_bar.update(task_id, description=text))
        try:
            yield lambda step_count: progress_bar.advance(task_id, step_count)
        finally:
            _detail_callbacks.pop()


def show_progress_detail(text: str) -> None:
    """Show the progress within one long step, beside the active bar if there is one.

    Args:
        text: The text after the bar.
    """
    for callback in _detail_callbacks[-1:]:
        callback(text)
